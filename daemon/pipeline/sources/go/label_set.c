#include "pipeline/sources/go/label_set.h"

#include "base/arith.h"

/* A map[string]string before Go 1.24. */
enum {
	MAP_SLOTS = 8,
	LEAST_LIVE_HASH = 5,
	MAX_MAP_BITS = 3,
	MAX_MAP_CHAIN = 4,
};

struct string {
	uint64_t address, size;
};

struct map_header {
	uint64_t count;
	uint8_t flags, bits;
	uint16_t overflow_count;
	uint32_t seed;
	uint64_t buckets;
	uint64_t old_buckets; /* half as many; they hold what growth has not yet moved */
};

struct map_bucket {
	uint8_t hashes[MAP_SLOTS];
	struct string keys[MAP_SLOTS], values[MAP_SLOTS];
	uint64_t overflow;
};

static void add_label(struct process_memory *memory, struct string key, struct string value,
                      struct go_label_set *set)
{
	uint8_t *label = set->encoded + set->size;

	value.size = min(value.size, (uint64_t)GO_MAX_LABEL_TEXT_BYTES);
	if (set->count == GO_MAX_LABELS || key.size > GO_MAX_LABEL_TEXT_BYTES ||
	    set->size + 2 + key.size + value.size > sizeof(set->encoded) ||
	    process_memory_read(memory, key.address, label + 2, key.size) < 0 ||
	    process_memory_read(memory, value.address, label + 2 + key.size, value.size) < 0)
		return;
	label[0] = key.size;
	label[1] = value.size;
	set->size += 2 + key.size + value.size;
	set->count++;
}

static void add_chain(struct process_memory *memory, uint64_t address, struct go_label_set *set)
{
	struct map_bucket bucket;

	for (int link = 0; link < MAX_MAP_CHAIN && address; link++, address = bucket.overflow) {
		if (process_memory_read(memory, address, &bucket, sizeof(bucket)) < 0)
			return;
		for (int slot = 0; slot < MAP_SLOTS; slot++)
			if (bucket.hashes[slot] >= LEAST_LIVE_HASH)
				add_label(memory, bucket.keys[slot], bucket.values[slot], set);
	}
}

static void add_map(struct process_memory *memory, uint64_t address, struct go_label_set *set)
{
	struct map_header map;

	if (process_memory_read(memory, address, &address, sizeof(address)) < 0 ||
	    process_memory_read(memory, address, &map, sizeof(map)) < 0 || !map.count)
		return;

	uint64_t count = UINT64_C(1) << min(map.bits, (uint8_t)MAX_MAP_BITS);
	for (uint64_t i = 0; i < count; i++)
		add_chain(memory, map.buckets + i * sizeof(struct map_bucket), set);
	for (uint64_t i = 0; map.old_buckets && i < count / 2; i++)
		add_chain(memory, map.old_buckets + i * sizeof(struct map_bucket), set);
}

static void add_slice(struct process_memory *memory, uint64_t address, struct go_label_set *set)
{
	struct string slice, pairs[GO_MAX_LABELS][2];

	if (process_memory_read(memory, address, &slice, sizeof(slice)) < 0)
		return;

	size_t count = min(slice.size, (uint64_t)GO_MAX_LABELS);
	if (process_memory_read(memory, slice.address, pairs, count * sizeof(*pairs)) < 0)
		return;
	for (size_t i = 0; i < count; i++)
		add_label(memory, pairs[i][0], pairs[i][1], set);
}

void go_label_set_read(const struct go_program *program, uint64_t address, struct go_label_set *ret)
{
	ret->count = ret->size = 0;
	if (program->layout.label_form == GO_LABELS_IN_MAP)
		add_map(program->memory, address, ret);
	else
		add_slice(program->memory, address, ret);
}
