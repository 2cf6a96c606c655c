#include "address_space.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "base/file.h"
#include "base/text.h"

struct maps_line {
	uint64_t start, end, offset;
	char permissions[5], path[256];
};

static bool find_line(pid_t pid, uint64_t address, struct maps_line *ret)
{
	char text[512];

	snprintf(text, sizeof(text), "/proc/%d/maps", pid);
	scoped(fclose) FILE *maps = fopen(text, "re");
	while (maps && fgets(text, sizeof(text), maps)) {
		*ret = (struct maps_line){ 0 };
		sscanf(text, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %*s %255s", &ret->start, &ret->end,
		       ret->permissions, &ret->offset, ret->path);
		if (ret->start <= address && address < ret->end)
			return true;
	}
	return false;
}

uint64_t address_space_mapping_end(const struct address_space *space, uint64_t address)
{
	struct maps_line line;

	return find_line(space->pid, address, &line) ? line.end : 0;
}

size_t address_space_read(const struct address_space *space, uint64_t address, void *bytes, size_t size)
{
	ssize_t got = process_vm_readv(space->pid, &(struct iovec){ bytes, size }, 1,
	                               &(struct iovec){ (void *)address, size }, 1, 0);

	return got < 0 ? 0 : got;
}

static int open_mapped(const struct address_space *space, const struct maps_line *line)
{
	if (!text_equal(line->path, "[vdso]"))
		return open(line->path, O_RDONLY | O_CLOEXEC);

	char bytes[32768];
	int fd = memfd_create("vdso", MFD_CLOEXEC);
	size_t size = line->end - line->start < sizeof(bytes) ? line->end - line->start : sizeof(bytes);
	write_all(fd, bytes, address_space_read(space, line->start, bytes, size));
	return fd;
}

static void load(const struct address_space *space, const struct maps_line *line, struct mapped_code *mapped)
{
	scoped(close) int fd = open_mapped(space, line);
	struct code *code = &mapped->code;
	struct stat status;

	*code = (struct code){ line->path[0] ? CODE_UNREADABLE : CODE_GENERATED, .owner = mapped };
	if (fd < 0 || fstat(fd, &status) < 0 || object_new(fd, 0, &code->object, NULL) < 0 ||
	    object_bias(code->object, line->start, line->end - line->start, line->offset, &code->bias) < 0)
		return;
	void *bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (bytes == MAP_FAILED)
		return;
	mapped->memory = memory_source_of(bytes, status.st_size);
	code->kind = CODE_OBJECT;
	code->object_id = space->mapped.count;
	code->source = &mapped->memory.source;
}

struct code address_space_find_code(void *context, uint64_t address)
{
	struct address_space *space = context;
	struct maps_line line;

	array_each(mapped, &space->mapped)
		if ((*mapped)->start <= address && address < (*mapped)->end)
			return (*mapped)->code;
	if (!find_line(space->pid, address, &line) || line.permissions[2] != 'x')
		return (struct code){ CODE_NONE };

	struct mapped_code *mapped = calloc(1, sizeof(*mapped));
	if (!mapped || array_push(&space->mapped, mapped) < 0)
		abort();
	mapped->start = line.start;
	mapped->end = line.end;
	memcpy(mapped->path, line.path, sizeof(mapped->path));
	load(space, &line, mapped);
	return mapped->code;
}

void address_space_done(struct address_space *space)
{
	array_each(mapped, &space->mapped) {
		if ((*mapped)->memory.bytes)
			munmap((void *)(*mapped)->memory.bytes, (*mapped)->memory.source.size);
		object_free((*mapped)->code.object);
		free(*mapped);
	}
	array_done(&space->mapped);
}
