#include "pipeline/sources/go/filing.h"

#include "base/clock.h"
#include "process/code_finder.h"

static struct code_finder finder_of(const struct go_filing *filing, const struct process_view *view)
{
	struct collector *collector = filing->collector;

	return (struct code_finder){ collector->inspector, collector->modules, view,
		                     sample_origin_of(&collector->processes, view->process,
		                                      view->process->pid, monotonic_ns()) };
}

bool go_filing_is_ready(const struct go_filing *filing, uint64_t entry_address)
{
	scoped_value(process_view_done) struct process_view view = process_view_now(filing->process);
	struct code_finder finder = finder_of(filing, &view);

	return code_finder_find(&finder, entry_address).kind != CODE_PENDING;
}

/* Makes it the collector's unwound stack. */
static void place_stack(struct collector *collector, struct code_finder *finder,
                        const struct go_findings *findings, const struct go_finding_key *key)
{
	struct unwind_result *stack = &collector->unwound;
	const uint64_t *addresses = key->stack ? intern_bytes(&findings->stacks, key->stack) : NULL;

	stack->end = key->end;
	stack->count = addresses ? intern_size(&findings->stacks, key->stack) / sizeof(*addresses) : 0;
	for (size_t i = 0; i < stack->count; i++) {
		if (addresses[i] == GO_RUNNING_FRAME) {
			stack->frames[i] = (struct unwind_frame){
				.named = names_placeholder(collector->names, FRAME_MARKER, "[running]")
			};
			continue;
		}
		struct code code = code_finder_find(finder, addresses[i]);
		stack->frames[i] =
			(struct unwind_frame){ addresses[i], .kind = code.kind, .owner = code.owner };
	}
}

static uint32_t keep_labels(struct interval *interval, const struct go_findings *findings, uint32_t labels)
{
	return labels ? intern_add(&interval->go_labels, intern_bytes(&findings->labels, labels),
	                           intern_size(&findings->labels, labels))
	              : 0;
}

static void add_one(const struct go_filing *filing, struct code_finder *finder,
                    const struct go_findings *findings, uint32_t number, struct reading reading)
{
	struct collector *collector = filing->collector;
	const struct go_finding_key *found = intern_bytes(&findings->keys, number);
	struct sample_key key = { .end = found->end,
		                  .go_labels = keep_labels(collector->open, findings, found->labels) };

	memcpy(key.comm, filing->comm, strnlen(filing->comm, COMM_BYTES - 1));
	place_stack(collector, finder, findings, found);
	size_t count = frames_of_sample(collector->names, &(struct sample){ .has_user_stack = true },
	                                &collector->unwound, collector->placed);
	scoped(kept_stack_unref) struct kept_stack *stack =
		count ? kept_stack_new(filing->process, 0, key, collector->placed, count) : NULL;

	reading.state = found->state;
	if (stack)
		collector_add(collector, collector->open, stack, &reading);
	else
		collector_count_loss(collector, &collector->dropped_no_memory, 1);
}

/* Returns whether any value is left. */
static bool keep_columns(struct tally *tally, unsigned columns)
{
	bool any = false;

	for (unsigned i = 0; i < MAX_TYPE_VALUES; i++) {
		tally->values[i] = columns & 1U << i ? tally->values[i] : 0;
		any |= tally->values[i] != 0;
	}
	return any;
}

void go_filing_add(const struct go_filing *filing, const struct go_findings *findings, enum profile_type type,
                   unsigned columns)
{
	scoped_value(process_view_done) struct process_view view = process_view_now(filing->process);
	struct code_finder finder = finder_of(filing, &view);
	struct reading reading = { type, .time_ns = monotonic_ns() };
	struct member *member =
		findings->period ? interval_member(filing->collector->open, filing->process) : NULL;

	if (member)
		member->go_heap_period = findings->period;
	for (uint32_t i = 0; i < findings->tallies.count; i++) {
		reading.tally = findings->tallies.items[i];
		if (keep_columns(&reading.tally, columns))
			add_one(filing, &finder, findings, i + 1, reading);
	}
}
