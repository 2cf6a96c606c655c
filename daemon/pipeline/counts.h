/* Where every sample went. Once the pipeline has finished, taken = kept + the dropped_ counts. */
#pragma once

#include <stdint.h>

/* What the probes of `heap` have cost. */
struct heap_counts {
	uint64_t calls; /* of allocators' functions */
	uint64_t processes;
	uint64_t pauses; /* for going over the budget */
};

struct sample_counts {
	uint64_t taken;
	uint64_t kept;     /* in a sealed profile */
	uint64_t whole;    /* of those kept: the stack reaches its thread's first frame */
	uint64_t too_deep; /* of those kept: cut at our limit on frames, or at that of Go's runtime */
	uint64_t named;    /* of those kept: the innermost user frame, or else the leaf, has a name */
	uint64_t dropped_ring_full;
	uint64_t dropped_in_kernel;
	uint64_t dropped_no_memory;
	uint64_t dropped_by_rule;   /* of excluded processes, taken before the kernel knew */
	uint64_t dropped_undecided; /* held back for too long for the labels that an exclusion needs */
	uint64_t shortened;         /* less of the stack was copied, to stay within the budget */
	uint64_t events_lost;
	uint64_t kernel_ns; /* that the BPF sampler has spent */
	struct heap_counts heap;
	uint64_t call_pauses; /* of `calls`, for going over the budget */
};

/* Of one profile. */
struct kept_counts {
	uint64_t kept, whole, too_deep, named;
};

void sample_counts_keep(struct sample_counts *counts, struct kept_counts more);
uint64_t sample_counts_dropped(const struct sample_counts *counts);

/* Of a fixed size, so that it can be given when memory has run out. */
struct counts_text {
	char text[512];
};

/* "4985 samples taken: 99.9% whole, 97.2% named, 0 dropped", with the reasons for any drops. */
struct counts_text sample_counts_describe(const struct sample_counts *counts);
