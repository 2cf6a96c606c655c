#include "symbol/debug_search.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"

#define MAX_CHECKSUMMED_BYTES (4 * GIB)
#define CHECKSUM_NS SECOND_NS /* in one search */

enum {
	HOST = -1, /* in place of a root's descriptor */
	CHECKSUM_STEP_BYTES = 64 << 10,
};

/* The search for one file. */
struct hunt {
	const struct debug_search *search;
	struct debug_files *files;
	struct build_id build_id;
	bool has_crc;
	uint32_t crc;
	int64_t checksum_deadline_ns;
	const Elf64_Shdr *text; /* of the binary, or NULL */
	int found_fd;
	bool found_dwarf; /* until then, a file with nothing but symbols is only the best so far */
	struct file_stamp found_stamp;
	int found_root;
	char found_path[PATH_MAX];
};

static bool checksum_matches(const struct hunt *hunt, const struct elf_file *candidate)
{
	struct partial_checksum *sum = &hunt->files->checksum;
	uint8_t bytes[CHECKSUM_STEP_BYTES];

	if (hunt->files->is_unfinished || candidate->stamp.size > MAX_CHECKSUMMED_BYTES)
		return false;
	if (!file_stamp_equal(sum->file, candidate->stamp))
		*sum = (struct partial_checksum){ candidate->stamp };
	while (sum->done_bytes < sum->file.size) {
		size_t size = min(sum->file.size - sum->done_bytes, sizeof(bytes));

		hunt->files->is_unfinished = monotonic_ns() > hunt->checksum_deadline_ns;
		if (hunt->files->is_unfinished || elf_file_read(candidate, sum->done_bytes, bytes, size) < 0)
			return false;
		sum->crc = crc32(sum->crc, bytes, size);
		sum->done_bytes += size;
	}
	return sum->crc == hunt->crc;
}

/* Prelinking and post-link optimizers move code and may leave the build ID as it was. */
static bool layout_matches(const struct hunt *hunt, const struct elf_file *candidate)
{
	const Elf64_Shdr *text = elf_file_section(candidate, ".text");

	return !hunt->text || !text ||
	       (text->sh_addr == hunt->text->sh_addr && text->sh_size == hunt->text->sh_size);
}

static bool matches(const struct hunt *hunt, const struct elf_file *candidate)
{
	struct build_id id = elf_file_build_id(candidate);

	if (candidate->headers.sections_are_damaged || !layout_matches(hunt, candidate))
		return false;
	if (id.hex[0] && hunt->build_id.hex[0])
		return text_equal(id.hex, hunt->build_id.hex);
	return hunt->has_crc && checksum_matches(hunt, candidate);
}

static bool has_dwarf(const struct elf_file *elf)
{
	return elf_file_debug_section(elf, "info") || elf_file_debug_section(elf, "str");
}

PRINTF_LIKE(3) static void try_path(struct hunt *hunt, int root, const char *format, ...)
{
	scoped(close) int fd = -1;
	scoped_value(elf_file_done) struct elf_file candidate = { 0 };
	char path[PATH_MAX];
	va_list arguments;

	va_start(arguments, format);
	int length = vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	if (hunt->found_dwarf || length >= (int)sizeof(path))
		return;

	fd = root == HOST ? open_regular_at(AT_FDCWD, path) : open_regular_in_root(root, path);
	if (fd < 0 || file_stamp_equal(file_stamp_of(fd), file_stamp_of(hunt->search->fd)))
		return;
	errno = 0;
	if (elf_file_open(&candidate, fd, 0) < 0 || !matches(hunt, &candidate)) {
		if (errno == ENOMEM)
			hunt->files->is_unfinished = true;
		else
			snprintf(hunt->files->mismatched, sizeof(hunt->files->mismatched), "%s", path);
		return;
	}
	if (has_dwarf(&candidate) ||
	    (hunt->found_fd < 0 && elf_file_section_of_type(&candidate, SHT_SYMTAB))) {
		close_fd(&hunt->found_fd);
		hunt->found_fd = take_fd(&fd);
		hunt->found_dwarf = has_dwarf(&candidate);
		hunt->found_stamp = candidate.stamp;
		hunt->found_root = root;
		memcpy(hunt->found_path, path, length + 1);
	}
}

static bool is_usable_build_id(const char *hex)
{
	size_t length = strlen(hex);

	return length >= 4 && strspn(hex, "0123456789abcdef") == length;
}

static void try_build_id(struct hunt *hunt, int root, const char *debug_dir)
{
	const char *hex = hunt->build_id.hex;

	if (is_usable_build_id(hex))
		try_path(hunt, root, "%s/.build-id/%.2s/%s.debug", debug_dir, hex, hex + 2);
}

static void try_downloads(struct hunt *hunt)
{
	static const struct timespec used_now[] = { { .tv_nsec = UTIME_NOW }, { .tv_nsec = UTIME_OMIT } };

	if (hunt->found_dwarf || !hunt->search->cache_dir[0] || !is_usable_build_id(hunt->build_id.hex))
		return;
	try_path(hunt, HOST, "%s/%s.debug", hunt->search->cache_dir, hunt->build_id.hex);
	if (hunt->found_fd >= 0 && text_after(hunt->found_path, hunt->search->cache_dir))
		futimens(hunt->found_fd, used_now); /* the cache drops what was used least recently */
	else
		hunt->files->missing = hunt->build_id;
}

static int directory_length(const char *path)
{
	return path_base_name(path) - path;
}

/* The places that gdb tries. `link` may be "". */
static void try_debug_file_in(struct hunt *hunt, int root, const char *link)
{
	const char *path = hunt->search->path;

	try_build_id(hunt, root, SYSTEM_DEBUG_DIR);
	if (!link[0] || path[0] != '/')
		return;
	try_path(hunt, root, "%.*s%s", directory_length(path), path, link);
	try_path(hunt, root, "%.*s.debug/%s", directory_length(path), path, link);
	try_path(hunt, root, SYSTEM_DEBUG_DIR "%.*s%s", directory_length(path), path, link);
}

static void hunt_debug_file(struct hunt *hunt, const char *link)
{
	const struct debug_search *search = hunt->search;
	const char *path = search->path, *name = link[0] ? link : path_base_name(path);

	if (search->root_fd >= 0)
		try_debug_file_in(hunt, search->root_fd, link);
	try_debug_file_in(hunt, HOST, link);
	for (const char *dir = search->debug_dirs; *dir; dir += strlen(dir) + 1) {
		try_build_id(hunt, HOST, dir);
		try_path(hunt, HOST, "%s/%.*s%s", dir, directory_length(path), path, name);
		try_path(hunt, HOST, "%s/%s", dir, name);
		try_path(hunt, HOST, "%s/%s.debug", dir, path_base_name(path));
	}
	try_downloads(hunt);
}

/* `owner` is the file whose DWARF has the link. */
static void hunt_shared_file(struct hunt *hunt, const char *link, int owner_root, const char *owner_path)
{
	const struct debug_search *search = hunt->search;
	const char *in_debug_dir = text_after(link, SYSTEM_DEBUG_DIR "/");

	if (link[0] == '/')
		try_path(hunt, owner_root, "%s", link);
	else
		try_path(hunt, owner_root, "%.*s%s", directory_length(owner_path), owner_path, link);
	if (search->root_fd >= 0)
		try_build_id(hunt, search->root_fd, SYSTEM_DEBUG_DIR);
	try_build_id(hunt, HOST, SYSTEM_DEBUG_DIR);
	if (in_debug_dir)
		try_path(hunt, HOST, "%s", link);
	for (const char *dir = search->debug_dirs; *dir; dir += strlen(dir) + 1) {
		try_build_id(hunt, HOST, dir);
		try_path(hunt, HOST, "%s/%s", dir, in_debug_dir ?: path_base_name(link));
	}
	try_downloads(hunt);
}

/* The contents of a small section, or a cursor that has failed. */
static struct cursor load_link(const struct elf_file *elf, const char *name, char **ret_bytes)
{
	const Elf64_Shdr *section = elf_file_section(elf, name);

	if (!section || section->sh_type == SHT_NOBITS ||
	    elf_file_load(elf, section->sh_offset, section->sh_size, PATH_MAX, ret_bytes) < 0)
		return (struct cursor){ .overrun = true };
	return cursor_over(*ret_bytes, section->sh_size);
}

/* Returns "" unless there is a link and it is a plain file name. */
static const char *read_debug_link(struct cursor link, struct hunt *hunt)
{
	const char *name = cursor_text(&link);

	cursor_bytes(&link, 3 - strlen(name) % 4);
	hunt->crc = cursor_u32(&link);
	hunt->has_crc = !link.overrun;
	return link.overrun || strchr(name, '/') ? "" : name;
}

static void find_shared_file(const struct debug_search *search, struct debug_files *files,
                             const struct elf_file *owner, int owner_root, const char *owner_path)
{
	scoped(free) char *bytes = NULL;
	struct hunt hunt = { search, files, .found_fd = -1 };
	struct cursor link = load_link(owner, ".gnu_debugaltlink", &bytes);
	const char *path = cursor_text(&link);

	if (link.overrun || link.left > MAX_BUILD_ID_BYTES)
		return;
	text_from_bytes_hex(hunt.build_id.hex, link.next, link.left);
	hunt_shared_file(&hunt, path, owner_root, owner_path);
	files->shared_fd = hunt.found_fd;
	files->shared_stamp = hunt.found_stamp;
}

/* Reproducible builds all have one time, so copying one over another can leave the stamp as it was. */
static bool binary_has_changed(const struct debug_search *search, const struct elf_file *binary)
{
	if (file_has_changed(search->fd, search->stamp))
		return true;
	return binary->is_open && search->build_id.hex[0] &&
	       !text_equal(elf_file_build_id(binary).hex, search->build_id.hex);
}

void debug_search_run(const struct debug_search *search, struct debug_files *files)
{
	scoped_value(elf_file_done) struct elf_file binary = { 0 }, debug = { 0 };
	scoped(free) char *link_bytes = NULL;
	struct hunt hunt = { search, files, .found_fd = -1 };

	*files = (struct debug_files){ .debug_fd = -1, .shared_fd = -1, .checksum = files->checksum };
	if (search->fd >= 0)
		(void)elf_file_open(&binary, search->fd, search->base);

	struct cursor link = load_link(&binary, ".gnu_debuglink", &link_bytes);
	files->binary_has_changed = binary_has_changed(search, &binary);
	if (files->binary_has_changed) {
		elf_file_done(&binary);
		cursor_fail(&link);
	}
	if (search->binary_only)
		return;
	if (elf_file_debug_section(&binary, "info")) {
		find_shared_file(search, files, &binary, search->root_fd, search->path);
		return;
	}

	hunt.build_id = search->build_id;
	hunt.checksum_deadline_ns = monotonic_ns() + CHECKSUM_NS;
	hunt.text = elf_file_section(&binary, ".text");
	hunt_debug_file(&hunt, read_debug_link(link, &hunt));
	files->debug_fd = hunt.found_fd;
	files->debug_stamp = hunt.found_stamp;
	if (hunt.found_fd < 0)
		return;
	files->mismatched[0] = '\0';
	if (elf_file_open(&debug, hunt.found_fd, 0) == 0)
		find_shared_file(search, files, &debug, hunt.found_root, hunt.found_path);
}
