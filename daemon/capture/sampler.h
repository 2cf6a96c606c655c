/* Chooses and starts the best sampler that this kernel and our privileges allow. */
#pragma once

#include "capture/bpf_sampler.h"
#include "capture/capture.h"
#include "capture/event_type.h"
#include "capture/perf_set.h"

struct sampler {
	struct perf_set *events;
	struct bpf_sampler *bpf;   /* NULL for the plain perf sampler */
	struct error shortcomings; /* what it misses, why, and the remedy; empty for BPF */
};

/* The rings wake the epoll instance `wake_fd`. */
int sampler_start(struct sampler *sampler, const struct capture_options *options,
                  const struct event_type *event, int wake_fd, struct error *err);
void sampler_done(struct sampler *sampler);
