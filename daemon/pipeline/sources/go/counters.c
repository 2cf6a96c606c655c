#include "pipeline/sources/go/counters.h"

#include <math.h>

#include "base/arith.h"

/* What begins a stack whose inlined calls are listed one by one, from Go 1.23. */
#define LOGICAL_STACK_MARK UINT64_MAX

enum {
	WORD = sizeof(uint64_t),
	HEAP_CYCLES = 4,
	LOWEST_FRAME_LIMIT = 32, /* of the runtime's stacks */
};

struct pass {
	struct go_counters *counters;
	struct go_program *program;
	struct go_findings *findings;
	double tick_ns;
	struct go_stack_trace trace;
};

/* A heap profile begins at the allocator's caller, if that is not the runtime itself. */
static struct cursor without_allocator(struct go_program *program, struct cursor stack)
{
	for (struct cursor rest = stack; rest.left;) {
		struct cursor from_here = rest;

		if (!go_program_place(program, cursor_u64(&rest) - 1).is_runtime)
			return from_here;
	}
	return stack;
}

/* The runtime gives an inlined call an address of its own, where our frames have one for all. */
static void trace_stack(struct pass *pass, struct cursor stack)
{
	struct go_stack_trace *trace = &pass->trace;
	bool may_be_cut = stack.left >= (size_t)LOWEST_FRAME_LIMIT * WORD;
	struct go_place place = { 0 };

	if (pass->counters->list.kind == GO_HEAP_BUCKET)
		stack = without_allocator(pass->program, stack);
	for (trace->count = 0; stack.left && trace->count < UNWIND_MAX_FRAMES;) {
		uint64_t word = cursor_u64(&stack);

		if (word == LOGICAL_STACK_MARK || word <= 1)
			continue;

		bool is_named_already = word - 1 == place.call_site;
		place = go_program_place(pass->program, word - 1);
		if (!is_named_already && !place.is_wrapper)
			trace->addresses[trace->count++] = word - 1;
	}
	trace->end = may_be_cut && !place.is_outermost ? UNWIND_TOO_DEEP : UNWIND_WHOLE;
}

static void report(struct pass *pass, struct cursor stack, const int64_t values[MAX_TYPE_VALUES])
{
	if (!(values[0] | values[1] | values[2] | values[3]))
		return;
	trace_stack(pass, stack);
	go_findings_add(pass->findings, &pass->trace, 0, THREAD_NO_STATE, values);
}

static int64_t whole(double amount)
{
	return amount > 0 ? amount < 0x1p62 ? (int64_t)amount : INT64_C(1) << 62 : 0;
}

/* Both ends are rounded, and not the difference, so that the parts add up to Go's own figure. */
static int64_t growth(const struct pass *pass, double paid, double now, double scale)
{
	return pass->counters->has_baseline && now > paid ? whole(now * scale) - whole(paid * scale) : 0;
}

struct heap_counts {
	double allocated, freed;
};

/* The first cycle is what the last collection has published. The others have been counted since. */
static struct heap_counts sum_cycles(struct cursor counters, int cycles)
{
	struct heap_counts sum = { 0 };

	for (int i = 0; i < cycles; i++) {
		sum.allocated += (double)cursor_u64(&counters);
		sum.freed += (double)cursor_u64(&counters);
		cursor_bytes(&counters, UINT64_C(2) * WORD);
	}
	return sum;
}

static void note_collection(void *context, struct go_bucket *bucket, struct go_bucket_contents contents)
{
	((struct go_counters *)context)->has_collected |= sum_cycles(contents.counters, 1).allocated > 0;
}

/* Allocations count at once. What is live is known only as of a collection, or before the first. */
static void take_heap_bucket(void *context, struct go_bucket *bucket, struct go_bucket_contents contents)
{
	struct pass *pass = context;
	struct heap_counts all = sum_cycles(contents.counters, HEAP_CYCLES);
	struct heap_counts settled = pass->counters->has_collected ? sum_cycles(contents.counters, 1) : all;
	double size = (double)contents.object_bytes, rate = (double)pass->counters->rate;
	double scale = rate > 1 && size > 0 ? 1 / (1 - exp(-size / rate)) : 1;
	double live = settled.allocated - settled.freed;

	report(pass, contents.stack,
	       (int64_t[]){ growth(pass, bucket->paid[0], all.allocated, scale),
	                    growth(pass, bucket->paid[0] * size, all.allocated * size, scale),
	                    whole(live * scale), whole(live * size * scale) });
	bucket->paid[0] = fmax(bucket->paid[0], all.allocated);
}

static void take_wait_bucket(void *context, struct go_bucket *bucket, struct go_bucket_contents contents)
{
	struct pass *pass = context;
	bool needs_rate =
		pass->counters->list.kind == GO_MUTEX_BUCKET && pass->program->layout.scales_mutex_late;
	double scale = needs_rate && pass->counters->rate ? (double)pass->counters->rate : 1;
	double count;

	cursor_copy(&contents.counters, &count, sizeof(count));
	double ticks = (double)(int64_t)cursor_u64(&contents.counters);
	report(pass, contents.stack,
	       (int64_t[MAX_TYPE_VALUES]){ growth(pass, bucket->paid[0], count, scale),
	                                   growth(pass, bucket->paid[1], ticks, scale * pass->tick_ns) });
	bucket->paid[0] = fmax(bucket->paid[0], count);
	bucket->paid[1] = fmax(bucket->paid[1], ticks);
}

static uint64_t rate_variable(const struct go_variables *variables, enum go_bucket_kind kind)
{
	if (!variables->list_heads.count)
		return 0;
	return kind == GO_HEAP_BUCKET    ? variables->heap_rate
	       : kind == GO_MUTEX_BUCKET ? variables->mutex_rate
	                                 : variables->block_rate;
}

static int visit_heap(struct pass *pass)
{
	struct go_counters *counters = pass->counters;

	pass->findings->period = counters->rate;
	int r = counters->has_collected
	                ? 0
	                : go_bucket_list_visit(&counters->list, pass->program, note_collection, counters);
	return r ?: go_bucket_list_visit(&counters->list, pass->program, take_heap_bucket, pass);
}

/* The rate is read after the list, so that a bucket is never scaled by a rate that is older than itself. */
int go_counters_read(struct go_counters *counters, struct go_program *program, double tick_ns,
                     struct go_findings *findings)
{
	struct go_bucket_list *list = &counters->list;
	struct pass pass = { counters, program, findings, tick_ns };
	uint64_t variable = rate_variable(&program->variables, list->kind), rate = 0;

	if (!variable) {
		findings->rate_state = GO_RATE_NOT_FOUND;
		return 0;
	}
	int r = go_bucket_list_extend(list, program) ?: go_program_variable(program, variable, &rate);
	if (r < 0)
		return r;
	if ((int64_t)rate > 0)
		counters->rate = (int64_t)rate;
	else if (list->kind == GO_HEAP_BUCKET || !list->buckets.count)
		findings->rate_state = GO_RATE_OFF;
	findings->is_over_limit = list->is_over_limit;

	r = list->kind == GO_HEAP_BUCKET ? visit_heap(&pass)
	                                 : go_bucket_list_visit(list, program, take_wait_bucket, &pass);
	counters->has_baseline |= r == 0;
	return r;
}
