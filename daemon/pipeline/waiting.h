/* Samples that await a file, each with its own copy of the stack. All zeros is an empty queue. */
#pragma once

#include "pipeline/interval.h"

/* A sample, with what was true when it was taken. */
struct placed_sample {
	const struct sample *sample;
	struct interval *interval;
	struct member *member;
	struct process_view view;
};

struct waiting_sample {
	struct waiting_sample *next;
	struct placed_sample placed;
	int64_t since_ns;
	size_t bytes;
};

struct waiting_queue {
	struct waiting_sample *first, *last;
	size_t bytes;
};

/* Copies the sample and takes the view. Returns -ENOBUFS if the queue would exceed `limit_bytes`. */
int waiting_add(struct waiting_queue *queue, struct placed_sample *placed, size_t limit_bytes);

/* Offers each sample, the oldest first, and frees those for which `settle` returns true. */
void waiting_offer(struct waiting_queue *queue, bool (*settle)(struct waiting_sample *waiting, void *context),
                   void *context);
