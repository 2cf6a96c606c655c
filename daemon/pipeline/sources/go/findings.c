#include "pipeline/sources/go/findings.h"

#include "base/arith.h"

#define MAX_STACK_BYTES (16 * MIB)
#define MAX_LABEL_BYTES (4 * MIB)

void go_findings_free(struct go_findings *findings)
{
	if (!findings)
		return;
	intern_done(&findings->stacks);
	intern_done(&findings->labels);
	intern_done(&findings->keys);
	array_done(&findings->tallies);
	free(findings);
}

static uint32_t add_within(struct intern *table, size_t limit_bytes, const void *bytes, size_t size)
{
	if (!size)
		return 0;
	return intern_memory_bytes(table) < limit_bytes ? intern_add(table, bytes, size)
	                                                : intern_find(table, bytes, size);
}

uint32_t go_findings_add_labels(struct go_findings *findings, const void *encoded, size_t size)
{
	return add_within(&findings->labels, MAX_LABEL_BYTES, encoded, size);
}

void go_findings_add(struct go_findings *findings, const struct go_stack_trace *trace, uint32_t labels,
                     enum thread_state state, const int64_t values[MAX_TYPE_VALUES])
{
	uint32_t stack = add_within(&findings->stacks, MAX_STACK_BYTES, trace->addresses,
	                            trace->count * sizeof(*trace->addresses));
	struct go_finding_key key = { stack, labels, trace->count && !stack ? UNWIND_TOO_COSTLY : trace->end,
		                      state };
	uint32_t id = array_reserve(&findings->tallies, findings->tallies.count + 1) == 0
	                      ? intern_add(&findings->keys, &key, sizeof(key))
	                      : 0;

	if (!id) {
		findings->dropped++;
		return;
	}
	if (id > findings->tallies.count)
		findings->tallies.items[findings->tallies.count++] = (struct tally){ .count = 1 };

	struct tally *sum = &findings->tallies.items[id - 1];
	for (size_t i = 0; i < MAX_TYPE_VALUES; i++)
		sum->values[i] = saturating_add(sum->values[i], values[i]);
}
