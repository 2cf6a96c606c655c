/* An ELF file, as the daemon itself reads it: headers, notes, exports, unwind tables and allocators. */
#include "fuzz.h"
#include "object/object.h"
#include "pipeline/sources/heap/allocator.h"

static void look_around(const struct object *object, const struct source *source, uint64_t address)
{
	struct function_extent extent;
	struct frame_rule rule;
	uint8_t bytes[16];

	for (int i = 0; i < 8; i++) {
		if (object_find_rule(object, source, address, &extent, &rule) < 0) {
			address += 16;
			continue;
		}
		require(extent.start <= address && address < extent.end);
		object_read(object, source, address, bytes, sizeof(bytes));
		address = extent.end;
	}
}

static void examine(const struct object *object, const struct source *source)
{
	static const char *const names[] = { "malloc", "outer", "absent" };
	struct file_range ranges[OBJECT_MAX_UNWIND_RANGES];
	struct object_symbol symbol;
	uint64_t bias;

	require(!object_build_id(object)[strspn(object_build_id(object), "0123456789abcdef")]);
	require(text_is_utf8(object_version(object)) && text_is_utf8(object_damage(object) ?: ""));
	require(object_unwind_ranges(object, ranges) <= COUNT_OF(ranges));
	object_bias(object, 0x7f0000000000, 0x2000, 0, &bias);
	look_around(object, source, object_entry(object));
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (object_find_symbol(object, source, names[i], &symbol) == 0)
			look_around(object, source, symbol.elf_address);
}

static void run(const struct input *input)
{
	scoped_value(allocator_done) struct allocator allocator = { 0 };
	scoped(object_free) struct object *object = NULL;
	struct cursor file = input->parts[0];
	scoped(close) int fd = part_as_file(file);
	uint64_t base;

	(void)succeeds(allocator_find(&allocator, fd, &err));
	if (object_locate(fd, align_down(file.left / 2, 4096), &base) < 0 ||
	    !succeeds(object_new(fd, base, &object, &err)))
		return;
	require(base < file.left);

	struct memory_source memory = memory_source_of(file.next + base, file.left - base);
	examine(object, &memory.source);
}

const struct fuzz_target elf_target = { "elf", run };
