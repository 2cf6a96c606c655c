/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Whether the rules let this tick become a sample. Nothing of the task's memory is read before that. */
#pragma once

#include "kernel.h"
#include "seen.h"
#include "settings.h"

/* An entry that is pushed out costs one sample, at which the daemon puts it back. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, struct rate);
} rates SEC(".maps");

/* Changes with all that the task's labels follow from. */
static __always_inline __u64 rate_key_of(struct task_struct *task)
{
	struct task_struct *leader = task->group_leader;
	__u64 comm[RECORD_COMM_BYTES / sizeof(__u64)];

	bpf_probe_read_kernel(comm, sizeof(comm), leader->comm);
	__u64 key = seen_mix(seen_mix(pace.generation, task->tgid), leader->start_boottime);
	key = seen_mix(seen_mix(key, task->self_exec_id), task->cgroups->dfl_cgrp->kn->id);
	return seen_mix(seen_mix(key, comm[0]), comm[1]);
}

__noinline __u64 current_rate_key(void)
{
	return rate_key_of(bpf_get_current_task_btf());
}

/* Returns 0 if no sample is to be taken. */
static inline __u64 weigh_tick(struct bpf_perf_event_data *context, struct sampler_counts *count, __u64 key)
{
	if (!pace.tick_ns)
		return context->sample_period;

	struct rate *rate = key ? bpf_map_lookup_elem(&rates, &key) : NULL;
	return rate ? rate_tick(&rate->elapsed_ns, rate->period_ns, pace.tick_ns)
	            : rate_tick(&count->elapsed_ns, pace.period_ns, pace.tick_ns);
}
