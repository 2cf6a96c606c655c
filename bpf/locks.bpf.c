/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Times waits on futexes, for `mutex`. Whether one is for a lock shows only in the unwound stack. It runs at
 * each context switch, where interrupts are off; a tracepoint of the system call would tax every other too.
 */
#include "open_waits.h"
#include "scope.h"
#include "sending.h"
#include "unwanted.h"

char licence[] SEC("license") = "Dual BSD/GPL";

enum {
	FUTEX_SLOTS = 256,
	WINDOW_SHIFT = 30, /* nanoseconds to about a second */
	MAX_DOUBLINGS = 12,
};

struct task_struct___stated {
	unsigned int __state;
} RELOCATED;

struct window_count {
	__u32 window, count;
};

struct recent_waits {
	struct window_count taken, by_futex[FUTEX_SLOTS];
	struct lock_wait_open beginning; /* here, as the stack has no room */
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct recent_waits);
} recent_waits SEC(".maps");

static __always_inline struct recent_waits *current_recent_waits(void)
{
	return bpf_map_lookup_elem(&recent_waits, &(__u32){ 0 });
}

static __always_inline __u32 count_in(struct window_count *counter, __u32 window)
{
	if (counter->window != window)
		*counter = (struct window_count){ window };
	return counter->count;
}

/*
 * Returns how many waits this one stands for, or 0 if it is skipped. The odds fall as waits pile up, and
 * are fixed before the wait's length is known, so the sums are fair.
 */
__noinline __u32 weigh_wait(__u64 futex)
{
	struct recent_waits *recent = current_recent_waits();
	__u32 window = bpf_ktime_get_ns() >> WINDOW_SHIFT;

	if (!recent)
		return 0;
	struct window_count *slot = &recent->by_futex[seen_mix(0, futex) % FUTEX_SLOTS];
	__u32 odds =
		(1 + count_in(slot, window) / lock_settings.waits_per_futex)
		<< at_most(count_in(&recent->taken, window) / lock_settings.waits_per_cpu, MAX_DOUBLINGS);

	slot->count++;
	if (!odds || bpf_get_prandom_u32() % odds)
		return 0;
	recent->taken.count++;
	return odds;
}

/* Starts the draft and opens the wait, if the current task's is to be taken. */
__noinline int begin_wait(__u64 futex)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct recent_waits *recent = current_recent_waits();
	struct draft *draft = current_draft();
	struct task_ids ids = {};
	__u32 kernel_tid = task->pid;

	if (!recent || !draft || !is_in_scope(task, &ids))
		return false;
	__u64 rate_key = settings.wants_labels ? current_rate_key() : 0;
	__u32 weight = is_unwanted(rate_key) ? 0 : weigh_wait(futex + ids.pid);
	if (!weight)
		return false;

	recent->beginning = wait_from(bpf_ktime_get_ns(), kernel_tid);
	if (bpf_map_update_elem(&open_waits, &kernel_tid, &recent->beginning, BPF_ANY)) {
		__sync_fetch_and_add(&dropped_waits, 1);
		return false;
	}
	draft_begin(draft);
	draft->record = (struct sample_record){
		.weight = weight,
		.rate_key = rate_key,
		.source_types = lock_settings.source_types,
		.details = { [LOCK_WAIT_ID] = recent->beginning.id, [LOCK_WAIT_KERNEL_TID] = kernel_tid },
		.pid = ids.pid,
		.tid = ids.tid,
	};
	return true;
}

SEC("tp_btf/sched_switch")
int time_futex_waits(__u64 *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	bool is_preempted = arguments[0];

	end_wait(((struct task_struct *)arguments[2])->pid);
	if (is_preempted || !(((struct task_struct___stated *)task)->__state & TASK_INTERRUPTIBLE) ||
	    task->flags & PF_KTHREAD)
		return 0;

	const struct pt_regs *registers = (const void *)bpf_task_pt_regs(task);
	struct draft *draft = NULL;
	if (!may_wait_on_futex(registers) || !begin_wait(system_call_argument(registers)) ||
	    !(draft = current_draft()))
		return 0;
	if (!complete_and_send(task, draft)) {
		bpf_map_delete_elem(&open_waits, &(__u32){ task->pid });
		__sync_fetch_and_add(&dropped_waits, 1);
	}
	return 0;
}
