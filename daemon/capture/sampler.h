/* Chooses and starts the best sampler that this kernel and our privileges allow. */
#pragma once

#include "capture/bpf_sampler.h"
#include "capture/capture.h"
#include "capture/event_type.h"
#include "capture/perf_rates.h"
#include "capture/perf_set.h"

struct sampler {
	struct perf_set *events;
	struct bpf_sampler *bpf; /* NULL for the plain perf sampler */
	struct sampler_pace pace;
	struct perf_rates perf_rates;
	struct error no_bpf;       /* why the BPF sampler is not in use */
	struct error shortcomings; /* what it misses, why, and the remedy; empty for BPF */
};

/* The rings wake the epoll instance `wake_fd`. */
int sampler_start(struct sampler *sampler, const struct capture_options *options,
                  const struct event_type *event, int wake_fd, struct error *err);
void sampler_done(struct sampler *sampler);

/* As their namesakes in capture.h. */
void sampler_set_frequency(struct sampler *sampler, unsigned frequency_hz, unsigned timer_hz);
void sampler_set_rate(struct sampler *sampler, const struct sample *sample, unsigned frequency_hz);
void sampler_forget_rates(struct sampler *sampler);
