#include "pipeline/counts.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

void sample_counts_keep(struct sample_counts *counts, struct kept_counts more)
{
	counts->kept += more.kept;
	counts->whole += more.whole;
	counts->too_deep += more.too_deep;
	counts->named += more.named;
}

uint64_t sample_counts_dropped(const struct sample_counts *counts)
{
	return counts->dropped_ring_full + counts->dropped_in_kernel + counts->dropped_no_memory +
	       counts->dropped_by_rule + counts->dropped_undecided;
}

#define append(out, ...)                                                                                     \
	snprintf((out)->text + strlen((out)->text), sizeof((out)->text) - strlen((out)->text), __VA_ARGS__)

/* Rounds down, so that 100.0% means all. */
static void describe_share(struct counts_text *out, uint64_t part, uint64_t all, const char *what)
{
	uint64_t permille = part * 1000 / all;

	append(out, "%" PRIu64 ".%" PRIu64 "%% %s, ", permille / 10, permille % 10, what);
}

static void describe_count(struct counts_text *out, uint64_t count, const char *what)
{
	if (count)
		append(out, "; %" PRIu64 " %s", count, what);
}

struct counts_text sample_counts_describe(const struct sample_counts *counts)
{
	struct counts_text account = { "" }, *out = &account;

	append(out, "%" PRIu64 " samples taken: ", counts->taken);
	if (counts->kept) {
		describe_share(out, counts->whole, counts->kept, "whole");
		describe_share(out, counts->named, counts->kept, "named");
	}
	append(out, "%" PRIu64 " dropped", sample_counts_dropped(counts));
	describe_count(out, counts->dropped_ring_full, "found the ring full (lower --frequency)");
	describe_count(out, counts->dropped_in_kernel, "failed in the kernel");
	describe_count(out, counts->dropped_no_memory, "found no memory");
	describe_count(out, counts->dropped_by_rule, "were excluded");
	describe_count(out, counts->dropped_undecided, "lacked the pod labels that an exclusion needs");
	describe_count(out, counts->shortened, "were shortened to keep up");
	describe_count(out, counts->events_lost, "process events were lost");
	return account;
}
