/* Finds an ELF image inside an archive. To be mapped from there, it must start on a page boundary. */
#include <string.h>
#include <sys/stat.h>

#include "base/arith.h"
#include "base/file.h"
#include "object/machine.h"
#include "object/object.h"
#include "object/segments.h"

enum {
	MAX_BYTES_BEFORE_CODE = 256 * MIB
};

/* Returns 1 if an image starts at `base` that has code in the page at `mapping_offset`, else 0 or an error.
 */
static int image_has_code_at(int fd, uint64_t file_size, uint64_t base, uint64_t mapping_offset)
{
	struct file_source file = file_source_of(fd, base, file_size - base);
	scoped_value(elf_headers_done) struct elf_headers headers = { 0 };
	scoped_value(segments_done) struct segments segments = { 0 };
	int r = elf_headers_read(&headers, &file.source, NULL);

	if (r == 0)
		r = segments_init(&segments, &headers, file.source.size);
	if (r < 0)
		return r == -ENOEXEC || r == -EBADMSG ? 0 : r;
	return segments_choose(&segments, (struct file_range){ mapping_offset - base, MACHINE_PAGE_BYTES }) !=
	       NULL;
}

int object_locate(int fd, uint64_t mapping_offset, uint64_t *ret_base)
{
	struct stat status;
	char magic[SELFMAG];

	if (fstat(fd, &status) < 0)
		return negative_errno();
	int r = read_exactly_at(fd, magic, sizeof(magic), 0);
	if (r < 0)
		return r == -ERANGE ? -ENOEXEC : r;
	if (memcmp(magic, ELFMAG, SELFMAG) == 0) {
		*ret_base = 0;
		return 0;
	}
	if (mapping_offset >= (uint64_t)status.st_size)
		return -ENOEXEC;

	for (uint64_t base = align_down(mapping_offset, MACHINE_PAGE_BYTES);
	     base > 0 && mapping_offset - base <= MAX_BYTES_BEFORE_CODE; base -= MACHINE_PAGE_BYTES) {
		r = image_has_code_at(fd, status.st_size, base, mapping_offset);
		if (r < 0)
			return r;
		if (r > 0) {
			*ret_base = base;
			return 0;
		}
	}
	return -ENOEXEC;
}
