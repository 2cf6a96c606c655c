#include "runtime/python/eval_parts.h"

#include "base/arith.h"
#include "base/array.h"
#include "object/machine.h"
#include "unwind/instruction.h"

enum {
	MAX_FUNCTION_BYTES = 512 * 1024,
	/* A tail call leads to one place in a function, and bytes that only look like a jump to few. */
	LEAST_TARGETS = 4,
};

struct targets {
	uint64_t *items;
	size_t count, capacity;
};

static int compare_addresses(const void *a, const void *b)
{
	return compare(*(const uint64_t *)a, *(const uint64_t *)b);
}

static int list_targets(const struct code *code, struct object_symbol function, struct targets *targets)
{
	size_t size = min(function.size, (uint64_t)MAX_FUNCTION_BYTES);
	scoped(free) uint8_t *bytes = malloc(size + 1);
	int r = bytes ? object_read(code->object, code->source, function.elf_address, bytes, size) : -ENOMEM;

	for (size_t at = 0; r == 0 && at < size; at += MACHINE_INSTRUCTION_ALIGNMENT) {
		int64_t distance;

		if (!instruction_may_jump_far(cursor_over(bytes + at, size - at), &distance))
			continue;
		uint64_t target = function.elf_address + at + distance;
		if (target - function.elf_address >= function.size &&
		    object_code_segment(code->object, target))
			r = array_push(targets, target);
	}
	return r;
}

int python_find_split_parts(const struct code *code, struct object_symbol function, uint64_t *starts,
                            size_t capacity)
{
	scoped(array) struct targets targets = { 0 };
	struct function_extent extent = { 0 };
	size_t found = 0, hits = 0;

	int result = list_targets(code, function, &targets);
	if (result < 0)
		return result;
	array_sort(&targets, compare_addresses);
	for (size_t i = 0; i < targets.count && found < capacity; i++) {
		if (i && targets.items[i] == targets.items[i - 1])
			continue;
		if (targets.items[i] >= extent.end) {
			int r = object_find_function(code->object, code->source, targets.items[i], &extent);

			hits = 0;
			result = r == -EAGAIN ? r : result;
			if (r < 0)
				extent = (struct function_extent){ 0 };
		}
		if (extent.end && ++hits == LEAST_TARGETS)
			starts[found++] = extent.start;
	}
	return result;
}
