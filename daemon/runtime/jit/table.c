#include "runtime/jit/table.h"

#include <search.h>

#include "base/arith.h"
#include "base/text.h"

enum {
	PLACEMENT_OVERHEAD_BYTES = 96, /* itself, its node and malloc's headers */
	MAX_JUMP_BYTES = 16,
};

/* Those that overlap are equal. */
static int compare_ranges(const void *left, const void *right)
{
	const struct jit_placement *a = left, *b = right;

	return (a->start >= b->end) - (a->end <= b->start);
}

static struct jit_placement *find_overlap(const struct jit_table *table, uint64_t start, uint64_t end)
{
	struct jit_placement **node =
		tfind(&(struct jit_placement){ start, end }, &table->live, compare_ranges);

	return node ? *node : NULL;
}

static size_t cost_bytes(const struct jit_code *code)
{
	return code->memory_bytes + PLACEMENT_OVERHEAD_BYTES;
}

static void release(struct jit_table *table, struct jit_code *code)
{
	table->memory_bytes -= cost_bytes(code);
	*table->bytes_of_all -= cost_bytes(code);
	jit_code_unref(code);
}

static void forget_oldest(struct jit_table *table, size_t count)
{
	struct jit_retired *items = table->retired.items;

	if (!count)
		return;
	for (size_t i = 0; i < count; i++) {
		table->forgotten_ns = max(table->forgotten_ns, items[i].end.latest_ns);
		release(table, items[i].placement.code);
	}
	table->retired.count -= count;
	memmove(items, items + count, table->retired.count * sizeof(*items));
}

void jit_table_forget_retired(struct jit_table *table, int64_t before_ns)
{
	size_t count = 0;

	while (count < table->retired.count && table->retired.items[count].end.latest_ns < before_ns)
		count++;
	forget_oldest(table, count);
	if (!table->retired.count)
		array_done(&table->retired);
}

static void retire(struct jit_table *table, struct jit_placement *placement, struct jit_moment end)
{
	tdelete(placement, &table->live, compare_ranges);
	if (table->retired.count == JIT_MAX_RETIRED)
		forget_oldest(table, JIT_MAX_RETIRED / 4);
	if (array_push(&table->retired, (struct jit_retired){ *placement, end }) < 0) {
		table->forgotten_ns = max(table->forgotten_ns, end.latest_ns);
		release(table, placement->code);
	}
	table->changed_ns = max(table->changed_ns, end.latest_ns);
	free(placement);
}

static void retire_range(struct jit_table *table, uint64_t start, uint64_t end, struct jit_moment moment)
{
	for (struct jit_placement *placement; (placement = find_overlap(table, start, end));)
		retire(table, placement, moment);
}

void jit_table_retire_all(struct jit_table *table, struct jit_moment end)
{
	retire_range(table, 0, UINT64_MAX, end);
	table->forgotten_ns = max(table->forgotten_ns, end.latest_ns);
}

void jit_table_done(struct jit_table *table)
{
	jit_table_retire_all(table, (struct jit_moment){ 0 });
	forget_oldest(table, table->retired.count);
	array_done(&table->retired);
	*table = (struct jit_table){ 0 };
}

static void place(struct jit_table *table, struct jit_placement wanted)
{
	size_t bytes = cost_bytes(wanted.code);

	if (table->memory_bytes + bytes > JIT_MAX_TABLE_BYTES ||
	    *table->bytes_of_all + bytes > (table->most_of_all ?: JIT_MAX_BYTES_OF_ALL_TABLES)) {
		table->is_full = true;
		return;
	}

	struct jit_placement *placement = malloc(sizeof(*placement));
	if (!placement)
		return;
	*placement = wanted;
	if (!tsearch(placement, &table->live, compare_ranges)) {
		free(placement);
		return;
	}
	jit_code_ref(wanted.code);
	table->memory_bytes += bytes;
	*table->bytes_of_all += bytes;
}

/* Saying the same again need not cast doubt on the samples around that time. */
static bool repeats(const struct jit_table *table, const struct jit_change *change)
{
	const struct jit_placement *old = find_overlap(table, change->start, change->start + 1);

	return old && change->code && !change->time_ns && !old->code->line_count &&
	       !old->code->eh_frame_bytes && old->start == change->start &&
	       old->end == change->start + change->size &&
	       old->code->name.start_line == change->code->name.start_line &&
	       text_equal(old->code->name.function, change->code->name.function) &&
	       text_equal(old->code->name.file, change->code->name.file);
}

/* YJIT starts a block over the jump at the end of the one before, which lives on. */
static void shorten_previous_block(struct jit_table *table, const struct jit_change *change)
{
	struct jit_placement *old = find_overlap(table, change->start, change->start + 1);

	if (old && old->code->name.language == LANGUAGE_RUBY && old->start < change->start &&
	    old->end - change->start <= MAX_JUMP_BYTES)
		old->end = change->start;
}

/* Returns a reference to the code that was there, or NULL. */
static struct jit_code *move_away(struct jit_table *table, uint64_t start, struct jit_moment moment)
{
	struct jit_placement *old = find_overlap(table, start, start + 1);

	if (!old || old->start != start)
		return NULL;

	struct jit_code *code = jit_code_ref(old->code);
	retire(table, old, moment);
	return code;
}

void jit_table_apply(struct jit_table *table, const struct jit_change *change, struct jit_moment written)
{
	struct jit_moment moment =
		change->time_ns ? (struct jit_moment){ change->time_ns, change->time_ns } : written;
	uint64_t end = change->start + change->size;

	if (repeats(table, change))
		return;

	struct jit_code *moved = change->moved_from ? move_away(table, change->moved_from, moment) : NULL;
	shorten_previous_block(table, change);
	retire_range(table, change->start, end, moment);
	if (moved || change->code)
		place(table,
		      (struct jit_placement){ change->start, end, moved ?: change->code, change->time_ns });
	jit_code_unref(moved);
}

static const struct jit_retired *find_retired(const struct jit_table *table, uint64_t address,
                                              int64_t time_ns)
{
	array_each(retired, &table->retired)
		if (retired->placement.start <= address && address < retired->placement.end &&
		    time_ns < retired->end.latest_ns)
			return retired;
	return NULL;
}

const struct jit_placement *jit_table_find(const struct jit_table *table, uint64_t address, int64_t time_ns)
{
	const struct jit_retired *retired =
		time_ns < table->changed_ns ? find_retired(table, address, time_ns) : NULL;
	const struct jit_placement *placement =
		retired ? &retired->placement : find_overlap(table, address, address + 1);

	if (!placement || (retired && time_ns >= retired->end.earliest_ns))
		return NULL;
	return time_ns >= (placement->since_ns ?: table->forgotten_ns) ? placement : NULL;
}
