#include "object/object.h"

#include <sys/stat.h>

#include "base/arith.h"
#include "object/cfi_program.h"
#include "object/cfi_table.h"
#include "object/dynamic_symbols.h"
#include "object/elf_headers.h"
#include "object/go_table.h"
#include "object/segments.h"

struct object {
	struct segments segments;
	uint64_t entry;
	struct cfi_table eh_frame, debug_frame;
	struct go_table *go_table;
	struct dynamic_symbols exports;
	const char *damage;
	char build_id[2 * MAX_BUILD_ID_BYTES + 1];
};

/* Damage is noted and passed over; other errors stand. */
static int tolerate_damage(struct object *object, int r, const char *damage)
{
	if (r != -EBADMSG)
		return r;
	if (!object->damage)
		object->damage = damage;
	return 0;
}

static int load_unwind_tables(struct object *object, const struct elf_headers *headers,
                              const struct source *source)
{
	int r = cfi_table_init_eh_frame(&object->eh_frame, headers, &object->segments, source);

	r = tolerate_damage(object, r, "its .eh_frame is damaged or too large");
	if (r < 0)
		return r;
	r = go_table_new(headers, source, &object->go_table);
	r = tolerate_damage(object, r == -ENOENT ? 0 : r, GO_TABLE_DAMAGE);
	if (r < 0)
		return r;
	r = cfi_table_init_debug_frame(&object->debug_frame, headers, &object->segments, source);
	return tolerate_damage(object, r, "its .debug_frame is damaged or too large");
}

static int load(struct object *object, const struct source *source, struct error *err)
{
	scoped_value(elf_headers_done) struct elf_headers headers = { 0 };
	int r = elf_headers_read(&headers, source, err);

	if (r < 0)
		return r;
	if (headers.segments.count == 0)
		return error_set(err, -ENOEXEC, "it has no program headers");
	if (segments_init(&object->segments, &headers, source->size) < 0)
		return error_no_memory(err);
	if (object->segments.are_cut_short)
		object->damage = "it is cut short";
	else if (headers.sections_are_damaged)
		object->damage = "its section headers are damaged";
	object->entry = headers.file.e_entry;
	elf_headers_build_id(&headers, source, object->build_id);
	dynamic_symbols_init(&object->exports, &headers, &object->segments, source);

	r = load_unwind_tables(object, &headers, source);
	return r < 0 ? error_code(err, r, "reading the unwind tables") : 0;
}

int object_new(int fd, uint64_t base, struct object **ret, struct error *err)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return error_errno(err, "finding the file's size");
	if (base > (uint64_t)status.st_size)
		return error_set(err, -ENOEXEC, "not an ELF file");
	scoped(object_free) struct object *object = calloc(1, sizeof(*object));
	if (!object)
		return error_no_memory(err);

	struct file_source file = file_source_of(fd, base, status.st_size - base);
	int r = load(object, &file.source, err);
	if (r < 0)
		return r;
	*ret = take(object);
	return 0;
}

void object_free(struct object *object)
{
	if (!object)
		return;
	segments_done(&object->segments);
	cfi_table_done(&object->eh_frame);
	cfi_table_done(&object->debug_frame);
	go_table_free(object->go_table);
	free(object);
}

const char *object_build_id(const struct object *object)
{
	return object->build_id;
}

const char *object_version(const struct object *object)
{
	return object->go_table ? go_table_build_info(object->go_table)->version : "";
}

const struct go_table *object_go_table(const struct object *object)
{
	return object->go_table;
}

const char *object_damage(const struct object *object)
{
	return object->damage;
}

uint64_t object_entry(const struct object *object)
{
	return object->entry;
}

int object_find_symbol(const struct object *object, const struct source *source, const char *name,
                       struct object_symbol *ret)
{
	return dynamic_symbols_find(&object->exports, source, name, ret);
}

int object_read(const struct object *object, const struct source *source, uint64_t elf_address, void *bytes,
                size_t size)
{
	struct file_range rest = segments_rest(&object->segments, elf_address);

	return size <= rest.size ? source_fetch(source, rest.offset, bytes, size) : -ENOENT;
}

int object_bias(const struct object *object, uint64_t start, uint64_t size, uint64_t file_offset,
                uint64_t *ret_bias)
{
	const struct object_segment *segment =
		segments_choose(&object->segments, (struct file_range){ file_offset, size });

	if (!segment)
		return -ENOENT;
	*ret_bias = start - file_offset + segment->file_offset - segment->elf_address;
	return 0;
}

const struct object_segment *object_code_segment(const struct object *object, uint64_t elf_address)
{
	return segments_find_code(&object->segments, elf_address);
}

static int find_fde(const struct object *object, const struct source *source, uint64_t elf_address,
                    struct fde *ret)
{
	int r = cfi_table_find(&object->eh_frame, &object->segments, source, elf_address, ret);

	return r == -ENOENT
	               ? cfi_table_find(&object->debug_frame, &object->segments, source, elf_address, ret)
	               : r;
}

int object_find_function(const struct object *object, const struct source *source, uint64_t elf_address,
                         struct function_extent *extent)
{
	struct fde fde;
	int r = find_fde(object, source, elf_address, &fde);

	if (r == 0)
		*extent = fde.extent;
	return r;
}

int object_find_rule(const struct object *object, const struct source *source, uint64_t elf_address,
                     struct function_extent *extent, struct frame_rule *ret)
{
	struct fde fde;
	int r = find_fde(object, source, elf_address, &fde);

	if (r < 0)
		return r;
	*extent = fde.extent;
	return cfi_rule_at(&fde, source, elf_address, ret);
}

size_t object_unwind_ranges(const struct object *object, struct file_range ranges[OBJECT_MAX_UNWIND_RANGES])
{
	const struct file_range all[] = {
		object->eh_frame.in_file,
		object->eh_frame.section.range,
		object->debug_frame.section.range,
		object->go_table ? go_table_unwind_range(object->go_table) : (struct file_range){ 0 },
	};
	size_t count = 0;

	for (size_t i = 0; i < COUNT_OF(all); i++)
		if (all[i].size)
			ranges[count++] = all[i];
	return count;
}
