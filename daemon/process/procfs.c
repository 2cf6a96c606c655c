#include "process/procfs.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/sysmacros.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "base/descriptors.h"
#include "base/file.h"
#include "base/text.h"

/* Field numbers of proc_pid_stat(5). */
enum {
	STAT_STATE = 3,
	STAT_PARENT = 4,
	STAT_FLAGS = 9,
	STAT_START_TIME = 22,
	STAT_START_CODE = 26,
	STAT_END_CODE = 27,
	STAT_START_STACK = 28,
};
enum {
	PF_EXITING = 0x4,
	PF_FORKNOEXEC = 0x40,
	PF_KTHREAD = 0x00200000,
	SMALLEST_PAGE_BYTES = 4096
};

int procfs_open(uint32_t tid)
{
	char path[32];

	if (!tid)
		return -ESRCH;
	snprintf(path, sizeof(path), "/proc/%u", tid);
	int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? open_failure() : fd;
}

int procfs_read_link(int dir_fd, const char *name, char *target, size_t size)
{
	ssize_t length = readlinkat(dir_fd, name, target, size - 1);

	if (length < 0)
		return negative_errno();
	target[length] = 0;
	target[undeleted_length(target)] = 0;
	return 0;
}

int procfs_read_memory(uint32_t tid, uint64_t address, void *bytes, size_t size)
{
	scoped(close) int process_fd = procfs_open(tid);

	if (process_fd < 0)
		return process_fd;

	scoped(close) int fd = openat(process_fd, "mem", O_RDONLY | O_CLOEXEC);
	return fd < 0 ? open_failure() : read_exactly_at(fd, bytes, size, address);
}

int procfs_parse_status(const char *text, struct procfs_status *ret)
{
	uint64_t fields[STAT_START_STACK + 1];
	const char *next = strrchr(text, ')'); /* the comm before it may hold anything */

	for (int field = STAT_STATE; field <= STAT_START_STACK; field++) {
		next = next ? strchr(next, ' ') : NULL;
		if (!next)
			return -EBADMSG;
		fields[field] = strtoull(++next, NULL, 10);
	}
	*ret = (struct procfs_status){
		.fingerprint = { fields[STAT_START_CODE], fields[STAT_END_CODE], fields[STAT_START_STACK] },
		.parent_pid = fields[STAT_PARENT],
		.start_time_ns = (int64_t)(fields[STAT_START_TIME] * (SECOND_NS / sysconf(_SC_CLK_TCK))),
		.is_kernel_thread = fields[STAT_FLAGS] & PF_KTHREAD,
		.is_exiting = fields[STAT_FLAGS] & PF_EXITING,
		.lacks_exec = fields[STAT_FLAGS] & PF_FORKNOEXEC,
	};
	return 0;
}

int procfs_read_status(int process_fd, struct procfs_status *ret)
{
	scoped_value(buffer_done) struct buffer text = { 0 };
	int r = read_file_at(process_fd, "stat", 4 * KIB, &text);

	return r < 0 ? r : procfs_parse_status(buffer_text(&text), ret);
}

struct maps_line {
	uint64_t start, end, offset;
	bool executable;
	struct file_identity identity;
	const char *path;
};

static uint64_t next_number(char **text, int base)
{
	uint64_t number = strtoull(*text, text, base);

	*text += **text != 0;
	return number;
}

/* START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH, in which a newline is written \012. */
static bool parse_maps_line(char *text, struct maps_line *line)
{
	line->start = next_number(&text, 16);
	line->end = next_number(&text, 16);
	if (strnlen(text, 5) < 5)
		return false;
	line->executable = text[2] == 'x';
	text += 5;
	line->offset = next_number(&text, 16);
	uint64_t device_major = next_number(&text, 16);
	uint64_t device = makedev(device_major, next_number(&text, 16));
	line->identity = (struct file_identity){ .device = device, .inode = next_number(&text, 10) };

	text += strspn(text, " ");
	text[strcspn(text, "\n")] = 0;
	line->path = text;
	while ((text = strstr(text, "\\012"))) {
		*text++ = '\n';
		memmove(text, text + 3, strlen(text + 3) + 1);
	}
	return line->start < line->end;
}

struct maps_reader {
	ARRAY(struct mapping) mappings;
	int64_t now_ns;

	/* The file whose segments have run without a gap up to `image_end`, or NULL. */
	struct mapped_file *image;
	uint64_t image_start, image_end;
};

static void maps_reader_done(struct maps_reader *reader)
{
	array_each(mapping, &reader->mappings)
		mapped_file_unref(mapping->file);
	array_done(&reader->mappings);
	mapped_file_unref(reader->image);
}

/* Where text is a file's first segment, its copy is known by the rest of the file that follows. */
static void adopt_copy_before(struct maps_reader *reader, const struct maps_line *line)
{
	struct mapping *last =
		reader->mappings.count ? &reader->mappings.items[reader->mappings.count - 1] : NULL;

	if (last && !last->file && last->end == line->start && reader->image)
		last->file = mapped_file_new_copy(reader->image, last->start);
}

static int add_maps_line(struct maps_reader *reader, const struct maps_line *line)
{
	struct mapping mapping = { line->start, line->end, line->offset, reader->now_ns };
	bool anonymous = mapping_is_anonymous(line->identity, line->path);
	bool continues_image = reader->image && reader->image_end == line->start;

	if (!anonymous && (!reader->image || !line->offset ||
	                   memcmp(&reader->image->identity, &line->identity, sizeof(line->identity)) != 0)) {
		mapped_file_unref(reader->image);
		reader->image = mapped_file_new(line->identity, line->path);
		reader->image_start = line->start - line->offset;
		adopt_copy_before(reader, line);
	}
	if (!anonymous || continues_image)
		reader->image_end = line->end;
	if (!line->executable)
		return 0;
	if ((!anonymous && !reader->image) ||
	    array_reserve(&reader->mappings, reader->mappings.count + 1) < 0)
		return -ENOMEM;

	if (!anonymous)
		mapping.file = mapped_file_ref(reader->image);
	else if (continues_image && reader->image->identity.inode)
		mapping.file = mapped_file_new_copy(reader->image, reader->image_start);
	return array_push(&reader->mappings, mapping);
}

int procfs_parse_maps(FILE *maps, int64_t now_ns, struct space **ret, size_t *ret_line_count)
{
	scoped_value(maps_reader_done) struct maps_reader reader = { .now_ns = now_ns };
	scoped(free) char *text = NULL;
	struct space *space = NULL;
	size_t capacity = 0, line_count = 0;
	struct maps_line line;

	for (; getline(&text, &capacity, maps) > 0; line_count++)
		if (parse_maps_line(text, &line) && add_maps_line(&reader, &line) < 0)
			return -ENOMEM;
	if (ferror(maps) || !reader.mappings.count)
		return -ESRCH;

	for (size_t i = reader.mappings.count; i-- > 0;) {
		if (space_map(&space, &reader.mappings.items[i]) < 0) {
			space_unref(space);
			return -ENOMEM;
		}
	}
	*ret = space;
	*ret_line_count = line_count;
	return 0;
}

int procfs_read_maps(int process_fd, struct space **ret, size_t *ret_line_count)
{
	scoped(close) int fd = openat(process_fd, "maps", O_RDONLY | O_CLOEXEC);
	scoped(fclose) FILE *maps = fd >= 0 ? fdopen(fd, "r") : NULL;

	if (!maps)
		return open_failure();
	take_fd(&fd);
	return procfs_parse_maps(maps, monotonic_ns(), ret, ret_line_count);
}

int procfs_read_exec_name(int process_fd, uint32_t tid, char *name, size_t size)
{
	scoped_value(buffer_done) struct buffer vector = { 0 };
	int r = read_file_at(process_fd, "auxv", 4 * KIB, &vector);

	for (struct cursor entries = cursor_over(vector.bytes, vector.size); r == 0 && entries.left;) {
		uint64_t type = cursor_u64(&entries), address = cursor_u64(&entries);

		if (type != AT_EXECFN)
			continue;

		/* The name ends the stack: the page after its own may not exist. */
		size_t first = min(size - 1, align_up(address + 1, SMALLEST_PAGE_BYTES) - address);
		memset(name, 0, size);
		r = procfs_read_memory(tid, address, name, first);
		if (r == 0 && !memchr(name, 0, first))
			r = procfs_read_memory(tid, address + first, name + first, size - 1 - first);
		return r;
	}
	return r < 0 ? r : -ENOENT;
}
