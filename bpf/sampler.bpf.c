/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Runs at each overflow of a per-CPU perf event, and sends one record for a task that is in scope. */
#include "describe.h"
#include "draft.h"
#include "kernel.h"
#include "labels.h"
#include "managed_frames.h"
#include "rates.h"
#include "scope.h"
#include "seen.h"
#include "stack_copy.h"
#include "x86_64.h"

char licence[] SEC("license") = "Dual BSD/GPL";

/* The daemon sets the size. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct sampler_counts);
} counts SEC(".maps");

struct seen_set seen_executables, seen_programs, seen_cgroups;

/* The keys of what a sample is the first to show, else 0. They count as seen once it is in the ring. */
struct first_sights {
	__u64 executable, program, cgroup;
	bool is_urgent; /* a runtime has seen what may not last */
};

static __always_inline __u64 unless_seen(struct seen_set *set, __u64 key)
{
	return seen_contains(set, key) ? 0 : key;
}

static inline __u64 executable_key(struct task_struct *task, const struct sample_record *record)
{
	struct inode *inode = task->mm->exe_file->f_inode;
	__u64 key = seen_mix(seen_mix(0, record->mount_namespace), inode->i_ino);

	return seen_mix(seen_mix(key, inode->i_size), inode_change_stamp(inode));
}

static inline __u64 program_key(const struct sample_record *record)
{
	return program_key_of(record->pid, record->start_time_ns, record->exec_count);
}

/* Interrupts and softirqs run on a stack of their own. The saved registers top the task's. */
static inline bool is_serving_interrupt(struct bpf_perf_event_data *context, struct task_struct *task)
{
	__u64 bottom = (__u64)BPF_CORE_READ(task, stack);
	__u64 sp = interrupted_sp(context);

	return sp < bottom || sp > (__u64)bpf_task_pt_regs(task);
}

/* Not inlined, as the registers would count against the 512 bytes of stack of every chain of calls. */
__noinline int describe_program(void)
{
	struct draft *draft = current_draft();

	return draft && describe_program_of(bpf_get_current_task_btf(), &draft->record);
}

static inline void add_kernel_stack(struct bpf_perf_event_data *context, struct draft *draft)
{
	struct section *section = draft_next_section(draft);

	if (!section || interrupted_user_code(context))
		return;
	long size = bpf_get_stack(context, section + 1, MAX_KERNEL_FRAMES * sizeof(__u64), 0);
	if (size > 0)
		draft_add_section(draft, section, SECTION_KERNEL_STACK, 0, size);
}

/* Adds all that a task's sample holds beyond its kernel stack. */
static __always_inline void add_task(struct task_struct *task, struct draft *draft, __u64 ring_used_bytes,
                                     struct first_sights *first)
{
	struct sample_record *record = &draft->record;

	describe_task(task, record);
	if (describe_program()) {
		first->executable = unless_seen(&seen_executables, executable_key(task, record));
		if (settings.wants_labels &&
		    (first->program = unless_seen(&seen_programs, program_key(record))))
			add_startup();
		first->is_urgent = add_managed_frames(program_key(record));
		copy_user_stack(ring_used_bytes);
	}
	if (settings.wants_labels && (first->cgroup = unless_seen(&seen_cgroups, record->cgroup_id)))
		add_cgroup_path();
}

/* Returns whether the record went into the ring. */
__noinline int send_draft(int wake)
{
	struct draft *draft = current_draft();

	if (!draft)
		return false;
	__u64 size = draft->size;
	if (size > settings.max_record_bytes)
		return false;
	/* Read last, so that a sample which relies on another's first sight is also later than it. */
	draft->record.time_ns = bpf_ktime_get_ns();
	return bpf_ringbuf_output(&ring, &draft->record, size,
	                          wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP) == 0;
}

__noinline int remember_first_sights(__u64 executable, __u64 program, __u64 cgroup)
{
	if (executable)
		seen_add(&seen_executables, executable);
	if (program)
		seen_add(&seen_programs, program);
	if (cgroup)
		seen_add(&seen_cgroups, cgroup);
	return 0;
}

SEC("perf_event")
int take_sample(struct bpf_perf_event_data *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_ids ids = {};
	bool is_idle = task->pid == 0;

	if (is_idle ? !settings.wants_idle_interrupts || !is_serving_interrupt(context, task)
	            : !is_in_scope(task, &ids))
		return 0;

	struct sampler_counts *count = bpf_map_lookup_elem(&counts, &(__u32){ 0 });
	__u64 rate_key = settings.wants_labels ? current_rate_key() : 0;
	__u64 weight = count ? weigh_tick(context, count, rate_key) : 0;
	if (!count || !weight)
		return 0;
	__u64 start_ns = bpf_ktime_get_ns();
	count->taken++;
	struct draft *draft = current_draft();
	if (!draft) {
		count->dropped_otherwise++;
		return 0;
	}
	draft_begin(draft);
	draft->record = (struct sample_record){
		.weight = weight, .rate_key = rate_key, .pid = ids.pid, .tid = ids.tid
	};

	struct first_sights first = {};
	__u64 ring_used_bytes = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
	add_kernel_stack(context, draft);
	if (ids.pid)
		add_task(task, draft, ring_used_bytes, &first);

	/* At a new executable the daemon is woken to open the files while the process lives. */
	bool is_sent = send_draft(first.executable || first.is_urgent ||
	                          ring_used_bytes + draft->size >= settings.wake_bytes);
	count->busy_ns += bpf_ktime_get_ns() - start_ns;
	if (!is_sent) {
		count->dropped_ring_full++;
		return 0;
	}
	count->shortened += draft->copy.is_shortened;
	remember_first_sights(first.executable, first.program, first.cgroup);
	return 0;
}

/* The next two are loaded only for SAMPLE_FAMILIES. */

SEC("tp_btf/sched_process_fork")
int follow_fork(__u64 *arguments)
{
	struct task_ids ids;

	if (is_in_family((struct task_struct *)arguments[0], &ids))
		mark_task((struct task_struct *)arguments[1]);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int follow_exit(__u64 *arguments)
{
	struct task_struct *task = (struct task_struct *)arguments[0];
	struct task_ids ids;

	if (!read_task_ids(task, &ids) || !bpf_map_lookup_elem(&roots, &ids.pid))
		return 0;
	/* The mark keeps the rest of the exit in scope, where the memory is freed. */
	mark_task(task);
	if (task->signal->live.counter == 0)
		bpf_map_delete_elem(&roots, &ids.pid);
	return 0;
}
