#include "process/suspects.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"
#include "process/procfs.h"

enum {
	MAX_SUSPECTS = 1024
};

enum rank {
	RANK_SAMPLED,
	RANK_FILE,
	RANK_ANONYMOUS,
	RANK_COUNT,
};

static enum rank rank_of(const struct mapping *mapping)
{
	return mapping->module ? RANK_SAMPLED : mapping->file ? RANK_FILE : RANK_ANONYMOUS;
}

static void choose_among(struct space **chosen, const struct space *space, const struct space *newer,
                         enum rank rank)
{
	for (size_t i = 0; space && i < space->mappings.count; i++) {
		const struct mapping *mapping = &space->mappings.items[i];

		if (*chosen && (*chosen)->mappings.count >= MAX_SUSPECTS)
			return;
		if (rank_of(mapping) == rank && !space_find_overlap(newer, mapping->start, mapping->end))
			(void)space_map(chosen, mapping);
	}
}

struct space *suspects_choose(const struct process *process)
{
	const struct snapshot *snapshot = process->snapshot;
	struct space *chosen = NULL;

	for (enum rank rank = 0; rank < RANK_COUNT; rank++) {
		choose_among(&chosen, process->space, NULL, rank);
		if (snapshot)
			choose_among(&chosen, snapshot->space ?: snapshot->suspects, process->space, rank);
	}
	return chosen;
}

struct space *suspects_copy(const struct space *suspects)
{
	struct space *copy = NULL;

	array_each(mapping, &suspects->mappings) {
		const struct mapped_file *original = mapping->file;
		scoped(mapped_file_unref) struct mapped_file *file =
			original ? mapped_file_new(original->identity, original->path) : NULL;

		if (file || !original)
			(void)space_map(&copy, &(struct mapping){ mapping->start, mapping->end,
			                                          mapping->file_offset, .file = file });
	}
	return copy;
}

/* Following the link takes a capability. Without it, the path has to do. */
static bool is_still_there(const struct mapping *mapping, int process_fd)
{
	const struct mapped_file *file = mapping->file;
	char name[64], path[PATH_MAX];
	struct statx status;

	if (file && !file->identity.inode)
		return true;
	snprintf(name, sizeof(name), "map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
	if (!file) /* all that can be seen is that no file has taken its very place */
		return procfs_read_link(process_fd, name, path, sizeof(path)) < 0;
	if (procfs_read_link(process_fd, name, path, sizeof(path)) < 0 || !text_equal(path, file->path))
		return false;
	if (statx(process_fd, name, AT_STATX_DONT_SYNC, STATX_INO, &status) < 0)
		return errno == EPERM;
	return status.stx_ino == file->identity.inode;
}

struct space *suspects_confirm(const struct space *suspects, int process_fd)
{
	struct space *confirmed = NULL;

	array_each(suspect, &suspects->mappings) {
		struct mapping mapping = *suspect;

		mapping.mapped_ns = monotonic_ns();
		if (is_still_there(&mapping, process_fd))
			(void)space_map(&confirmed, &mapping);
	}
	return confirmed;
}
