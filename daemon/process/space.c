#include "process/space.h"

#include <string.h>

#include "process/module.h"

/* Far above the kernel's default limit of 65,530 mappings of all kinds. */
enum {
	MAX_MAPPINGS = 1 << 20
};

static struct mapping mapping_ref(struct mapping mapping)
{
	mapped_file_ref(mapping.file);
	module_ref(mapping.module);
	return mapping;
}

static void mapping_unref(const struct mapping *mapping)
{
	mapped_file_unref(mapping->file);
	module_unref(mapping->module);
}

struct space *space_ref(struct space *space)
{
	if (space)
		space->references++;
	return space;
}

void space_unref(struct space *space)
{
	if (!space || --space->references)
		return;
	array_each(mapping, &space->mappings)
		mapping_unref(mapping);
	array_done(&space->mappings);
	free(space);
}

/* Makes the space the caller's alone, with room for a new mapping that splits an old one. */
static int prepare_change(struct space **space)
{
	struct space *old = *space;
	size_t wanted = (old ? old->mappings.count : 0) + 2;

	if (wanted > MAX_MAPPINGS)
		return -ENOMEM;
	if (old && old->references == 1)
		return array_reserve(&old->mappings, wanted);

	scoped(free) struct space *own = calloc(1, sizeof(*own));
	if (!own || array_reserve(&own->mappings, wanted) < 0)
		return -ENOMEM;
	own->references = 1;
	for (; own->mappings.count < wanted - 2; own->mappings.count++)
		own->mappings.items[own->mappings.count] =
			mapping_ref(old->mappings.items[own->mappings.count]);
	space_unref(old);
	*space = take(own);
	return 0;
}

static size_t first_starting_below(const struct space *space, uint64_t address)
{
	size_t low = 0, high = space->mappings.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (space->mappings.items[middle].start < address)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

/* Puts `replacement`, which may be NULL, in the place of all that lies in [start, end). */
static int replace_range(struct space **space, uint64_t start, uint64_t end,
                         const struct mapping *replacement)
{
	struct mapping pieces[3];
	size_t piece_count = 0;

	if (start >= end)
		return 0;
	if (prepare_change(space) < 0)
		return -ENOMEM;

	struct mapping *items = (*space)->mappings.items;
	size_t count = (*space)->mappings.count, first = first_starting_below(*space, end), past = first;
	while (past < count && items[past].end > start)
		past++;

	if (first < past && items[first].end > end) {
		pieces[0] = mapping_ref(items[first]);
		pieces[0].file_offset += end - pieces[0].start;
		pieces[piece_count++].start = end;
	}
	if (replacement)
		pieces[piece_count++] = mapping_ref(*replacement);
	if (first < past && items[past - 1].start < start) {
		pieces[piece_count] = mapping_ref(items[past - 1]);
		pieces[piece_count++].end = start;
	}

	for (size_t i = first; i < past; i++)
		mapping_unref(&items[i]);
	memmove(items + first + piece_count, items + past, (count - past) * sizeof(*items));
	memcpy(items + first, pieces, piece_count * sizeof(*items));
	(*space)->mappings.count = first + piece_count + (count - past);
	return 0;
}

int space_map(struct space **space, const struct mapping *mapping)
{
	return replace_range(space, mapping->start, mapping->end, mapping);
}

int space_unmap(struct space **space, uint64_t start, uint64_t end)
{
	return space_find_overlap(*space, start, end) ? replace_range(space, start, end, NULL) : 0;
}

struct mapping *space_find_overlap(const struct space *space, uint64_t start, uint64_t end)
{
	if (!space)
		return NULL;

	size_t at = first_starting_below(space, end);
	return at < space->mappings.count && space->mappings.items[at].end > start
	               ? &space->mappings.items[at]
	               : NULL;
}
