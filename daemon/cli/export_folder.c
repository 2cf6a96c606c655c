#include "cli/export_folder.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>

#include "base/file.h"
#include "base/output_file.h"
#include "base/text.h"
#include "profile/pprof.h"
#include "store/listing.h"

#define METADATA_NAME "metadata.csv"
#define TITLES "File,Name,ProfileType,Target,Duration,Labels\n"

static const char *separator(const struct export_folder *folder)
{
	return text_ends_with(folder->path, "/") ? "" : "/";
}

static int cannot_write(const struct export_folder *folder, int code, struct error *err)
{
	return error_code(err, code, "cannot write %s%s" METADATA_NAME, folder->path, separator(folder));
}

static int not_ours(const char *path, struct error *err)
{
	return error_set(err, -EEXIST, "%s is not from an export; choose another folder with -o", path);
}

static int note_line(struct export_folder *folder, const char *line, int64_t after)
{
	const char *digits = text_after(line, "profile");
	char *end = NULL;
	uint64_t number = digits ? strtoull(digits, &end, 10) : 0;
	const char *name = number ? text_after(end, ".pb.gz,") : NULL;

	if (!name || number > INT64_MAX)
		return -EBADMSG;
	folder->last_number = max(folder->last_number, number);
	folder->last_sequence = strtoll(name, NULL, 10);
	return folder->last_sequence > after ? map_put(&folder->exported, folder->last_sequence, folder) : 0;
}

/* Returns the size of the whole lines. */
static off_t read_metadata(struct export_folder *folder, const char *path, int64_t after, struct error *err)
{
	scoped(close) int fd = open_regular_at(AT_FDCWD, path);
	scoped(fclose) FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
	scoped(free) char *line = NULL;
	size_t capacity = 0;
	off_t size = 0;

	if (!file)
		return error_code(err, fd < 0 ? fd : -ENOMEM, "cannot read %s", path);
	take_fd(&fd);
	for (ssize_t length; (length = getline(&line, &capacity, file)) > 0; size += length) {
		if (!size && strncmp(line, TITLES, length) != 0)
			return not_ours(path, err);
		if (line[length - 1] != '\n')
			break;

		int r = size ? note_line(folder, line, after) : 0;
		if (r < 0)
			return r == -ENOMEM ? error_no_memory(err) : not_ours(path, err);
	}
	return feof(file) ? size : error_errno(err, "cannot read %s", path);
}

int export_folder_open(struct export_folder *folder, const char *path, int64_t after, struct error *err)
{
	scoped_value(buffer_done) struct buffer metadata = { 0 };
	int r = output_directory_make(path, err);

	folder->path = path;
	buffer_printf(&metadata, "%s%s" METADATA_NAME, path, separator(folder));
	if (r < 0 || metadata.failed)
		return r < 0 ? r : error_no_memory(err);
	if ((folder->metadata_fd = output_file_open_append(buffer_text(&metadata), err)) < 0)
		return folder->metadata_fd;
	if (flock(folder->metadata_fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
		return error_set(err, -EBUSY,
		                 "another export is writing to %s; wait for it, or choose another folder",
		                 path);

	off_t size = read_metadata(folder, buffer_text(&metadata), after, err);
	if (size < 0)
		return size;
	if (ftruncate(folder->metadata_fd, size) < 0)
		return cannot_write(folder, negative_errno(), err);
	r = size ? 0 : write_all(folder->metadata_fd, TITLES, strlen(TITLES));
	return r < 0 ? cannot_write(folder, r, err) : 0;
}

void export_folder_done(struct export_folder *folder)
{
	close_fd(&folder->metadata_fd);
	map_done(&folder->exported);
}

/*
 * Appends a comma and the text, and empties the text. A cell stays on one line, and gets an
 * apostrophe in front if a spreadsheet would run it as a formula.
 */
static void move_to_cell(struct buffer *text, struct buffer *line)
{
	if (text->size)
		text_make_printable((char *)text->bytes);

	const char *next = buffer_text(text);
	char first = next[strspn(next, " ")];
	const char *quote = strpbrk(next, ",;\"") ? "\"" : "";

	buffer_printf(line, ",%s%s", quote, first && strchr("=+-@", first) ? "'" : "");
	for (; *next; next++)
		buffer_append(line, *next == '"' ? "\"\"" : next, *next == '"' ? 2 : 1);
	buffer_append_text(line, quote);
	line->failed |= text->failed;
	buffer_truncate(text, 0);
}

static void append_line(const char *file, const struct store_entry *entry, struct buffer *line)
{
	scoped_value(buffer_done) struct buffer text = { 0 };

	buffer_printf(line, "%s,%" PRId64, file, entry->sequence);
	listing_append_type(entry->type, &text);
	move_to_cell(&text, line);
	buffer_append_text(&text, labels_get(&entry->labels, "service_name") ?: "");
	move_to_cell(&text, line);
	listing_append_duration(entry->duration_ns, &text);
	move_to_cell(&text, line);
	listing_append_labels(entry, &text);
	move_to_cell(&text, line);
	buffer_append_text(line, "\n");
}

int export_folder_add(struct export_folder *folder, const struct store_entry *entry,
                      const struct profile *profile, struct error *err)
{
	scoped_value(buffer_done) struct buffer pprof = { 0 }, path = { 0 }, line = { 0 };

	buffer_printf(&path, "%s%sprofile%06" PRIu64 ".pb.gz", folder->path, separator(folder),
	              folder->last_number + 1);
	append_line(path_base_name(buffer_text(&path)), entry, &line);
	if (path.failed || line.failed)
		return error_no_memory(err);

	int r = pprof_encode(profile, PPROF_GZIP, &pprof, err);
	if (r < 0 ||
	    (r = output_file_write(buffer_text(&path), pprof.bytes, pprof.size, OUTPUT_NO_SYNC, err)) < 0)
		return r;
	if ((r = write_all(folder->metadata_fd, line.bytes, line.size)) < 0)
		return cannot_write(folder, r, err);
	folder->last_number++;
	folder->last_sequence = entry->sequence;
	return 0;
}
