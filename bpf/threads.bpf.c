/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A pass over all threads, for `wall` and `offcpu`. It reports those in scope that have run or woken since
 * the last pass, with all of a sample but the user memory, which the reader adds. For `mutex` it
 * reports only those whose wait it adopts; see lock_wait.h.
 */
#include "kernel.h"

/* One thread of the daemon makes the passes, so one draft serves every CPU. */
#define bpf_get_smp_processor_id() 0

#include "describe.h"
#include "labels.h"
#include "machine.h"
#include "managed_programs.h"
#include "open_waits.h"
#include "scope.h"
#include "sighting.h"
#include "unwanted.h"

char licence[] SEC("license") = "Dual BSD/GPL";

enum {
	TASK_UNINTERRUPTIBLE = 0x2,
	TASK_WAKING = 0x200,
	TASK_NOLOAD = 0x400,
	TASK_NEW = 0x800,
};

struct sched_entity {
	__u64 sum_exec_runtime;
} RELOCATED;

struct sched_info {
	unsigned long long run_delay, last_arrival, last_queued;
} RELOCATED;

typedef struct {
	unsigned int val;
} kuid_t, kgid_t;

struct cred {
	kuid_t uid;
	kgid_t gid;
} RELOCATED;

struct task_struct___scheduled {
	unsigned int __state;
	int on_cpu; /* a byte in later kernels */
	struct sched_entity se;
	struct sched_info sched_info;
	unsigned int in_iowait : 1;
	unsigned long nvcsw, nivcsw;
	__u64 start_time;
	const struct cred *real_cred;
} RELOCATED;

struct bpf_iter_meta {
	struct seq_file *seq;
} RELOCATED;

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
} RELOCATED;

struct last_sighting {
	__u64 switches, cgroups, exec_count;
	__u64 unmanaged_key; /* of its program, if no runtime was known for that; else 0 */
	__u32 epoch, state, tid;
	bool awaits_adoption;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct last_sighting);
} last_sightings SEC(".maps");

const volatile bool adopts_waits;

/* The daemon's. A new epoch has every thread reported anew, and a roll call lists the unchanged too. */
__u32 epoch, is_first_pass, is_roll_call, threads_present;

/* Of the latest sighting. */
__u64 sighted_task, sighted_switches;

static __always_inline struct task_struct___scheduled *scheduled(struct task_struct *task)
{
	return (void *)task;
}

/* A thread that this very pass took the CPU from would be running without us. */
static __always_inline bool is_displaced(struct task_struct___scheduled *task)
{
	return bpf_core_field_exists(task->sched_info) &&
	       task->sched_info.last_queued == scheduled(bpf_get_current_task_btf())->sched_info.last_arrival;
}

/* NOLINTBEGIN(clang-analyzer-core.uninitialized.Assign): libbpf's macro has no case for odd sizes */
static __always_inline enum sighted_state state_of(struct task_struct___scheduled *task)
{
	__u32 state = task->__state;

	if (BPF_CORE_READ_BITFIELD(task, on_cpu))
		return SIGHTED_RUNNING;
	if (!state || state & (TASK_WAKING | TASK_NEW))
		return is_displaced(task) ? SIGHTED_RUNNING : SIGHTED_RUNNABLE;
	if ((state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE ||
	    BPF_CORE_READ_BITFIELD(task, in_iowait))
		return SIGHTED_DISK;
	return SIGHTED_SLEEPING;
}
/* NOLINTEND(clang-analyzer-core.uninitialized.Assign) */

static __always_inline __u64 switches_of(struct task_struct *task)
{
	return scheduled(task)->nvcsw + scheduled(task)->nivcsw;
}

static __always_inline bool sleeps_on_futex(struct task_struct *task)
{
	return scheduled(task)->__state & TASK_INTERRUPTIBLE && !(task->flags & PF_KTHREAD) &&
	       state_of(scheduled(task)) == SIGHTED_SLEEPING &&
	       may_wait_on_futex((const void *)bpf_task_pt_regs(task));
}

/* Fails if there is no room, or the thread has woken meanwhile, when nothing would end the wait in time. */
static __always_inline bool adopt_wait(struct task_struct *task, struct sample_record *record)
{
	__u32 kernel_tid = task->pid;
	bool was_timed = end_wait(kernel_tid);
	struct lock_wait_open wait = wait_from(record->time_ns, kernel_tid);

	if (bpf_map_update_elem(&open_waits, &kernel_tid, &wait, BPF_NOEXIST))
		return false;
	if (!sleeps_on_futex(task) || switches_of(task) != sighted_switches) {
		const struct lock_wait_open *open = bpf_map_lookup_elem(&open_waits, &kernel_tid);

		if (open && open->id == wait.id)
			bpf_map_delete_elem(&open_waits, &kernel_tid);
		return false;
	}
	record->weight = 1;
	record->details[LOCK_WAIT_ID] = wait.id;
	record->details[LOCK_WAIT_KERNEL_TID] = kernel_tid;
	record->details[LOCK_WAIT_ORIGIN] =
		is_first_pass && !was_timed ? LOCK_WAIT_FOUND : LOCK_WAIT_CONTINUED;
	return true;
}

static __always_inline bool is_managed(__u64 program_key)
{
	return program_key && bpf_map_lookup_elem(&managed_programs, &program_key);
}

/* A stack that was copied before the program's runtime was known lacks that language's frames. */
static __always_inline bool is_still_true(const struct last_sighting *last, struct task_struct *task,
                                          __u64 switches, enum sighted_state state)
{
	return last->switches == switches && last->state == state && state != SIGHTED_RUNNING &&
	       last->epoch == epoch && (!settings.wants_labels || last->cgroups == (__u64)task->cgroups) &&
	       !is_managed(last->unmanaged_key) && !last->awaits_adoption;
}

static __always_inline void find_facts(struct task_struct *task, struct task_facts *facts)
{
	const struct cred *cred = scheduled(task)->real_cred;
	struct mm_struct *mm = task->mm;

	facts->thread_pointer = thread_pointer(task);
	facts->robust_list = robust_list_of(task);
	facts->signal_stack = task->sas_ss_sp;
	facts->signal_stack_bytes = task->sas_ss_size;
	facts->arg_start = mm->arg_start;
	facts->arg_end = mm->arg_end;
	facts->env_start = mm->env_start;
	facts->env_end = mm->env_end;
	facts->uid_gid = (__u64)cred->gid.val << 32 | cred->uid.val;
	facts->flags = task->flags;
	facts->is_in_vfork = task->vfork_done != NULL;
	bpf_probe_read_kernel_str(facts->executable_name, sizeof(facts->executable_name),
	                          mm->exe_file->f_path.dentry->d_name.name);
}

static __always_inline void add_kernel_stack_of(struct task_struct *task, struct draft *draft)
{
	struct section *section = draft_next_section(draft);
	long size = section ? bpf_get_task_stack(task, section + 1, MAX_KERNEL_FRAMES * sizeof(__u64), 0) : 0;

	if (size <= 0)
		return;
	/* The first is a return address too, where a sample has the PC. */
	*(__u64 *)(section + 1) -= 1;
	draft_add_section(draft, section, SECTION_KERNEL_STACK, 0, size);
}

static __always_inline void send_with_record(struct seq_file *out, struct task_struct *task,
                                             struct draft *draft, struct sighting *sighting)
{
	struct task_facts facts = {};
	__u64 size = draft->size;

	if (size > MAX_SIGHTING_RECORD_BYTES)
		return;
	if (draft->record.flags & SAMPLE_HAS_USER_STACK)
		find_facts(task, &facts);
	sighting->record_bytes = size;
	bpf_seq_write(out, sighting, sizeof(*sighting));
	bpf_seq_write(out, &facts, sizeof(facts));
	bpf_seq_write(out, &draft->record, size);
}

static __always_inline void report(struct seq_file *out, struct task_struct *task, struct task_ids ids,
                                   __u64 rate_key, struct last_sighting *last)
{
	struct task_struct___scheduled *counts = scheduled(task);
	struct draft *draft = current_draft();
	struct sighting sighting = {
		.time_ns = bpf_ktime_get_ns(),
		.born_ns = counts->start_time,
		.running_ns = counts->se.sum_exec_runtime,
		.runnable_ns = bpf_core_field_exists(counts->sched_info) ? counts->sched_info.run_delay : 0,
		.sleeps = counts->nvcsw,
		.tid = ids.tid,
		.state = last->state,
	};

	if (!draft || sighting.state == SIGHTED_RUNNING) {
		bpf_seq_write(out, &sighting, sizeof(sighting));
		return;
	}
	draft_begin(draft);
	draft->record = (struct sample_record){
		.time_ns = sighting.time_ns, .rate_key = rate_key, .pid = ids.pid, .tid = ids.tid
	};
	if (adopts_waits && (last->awaits_adoption = !adopt_wait(task, &draft->record)))
		return;
	describe_task(task, &draft->record);
	describe_program_of(task, &draft->record);
	if (!adopts_waits)
		add_kernel_stack_of(task, draft);
	if (settings.wants_labels && last->cgroups != (__u64)task->cgroups)
		add_cgroup_path_of(address_of(task));
	if (settings.wants_labels && ids.pid == ids.tid && last->exec_count != task->self_exec_id)
		sighting.flags = SIGHTING_WANTS_STARTUP;
	last->unmanaged_key = program_key_of(ids.pid, draft->record.start_time_ns, draft->record.exec_count);
	if (is_managed(last->unmanaged_key))
		last->unmanaged_key = 0;
	last->cgroups = (__u64)task->cgroups;
	last->exec_count = task->self_exec_id;
	send_with_record(out, task, draft, &sighting);
}

SEC("iter/task")
int visit_thread(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct seq_file *out = context->meta->seq;
	struct task_ids ids = {};

	if (!task || task->flags & PF_EXITING || (adopts_waits && !sleeps_on_futex(task)))
		return 0;
	struct last_sighting *last = bpf_task_storage_get(&last_sightings, task, 0, 0);
	__u64 switches = switches_of(task);
	enum sighted_state state = state_of(scheduled(task));

	if (last && is_still_true(last, task, switches, state)) {
		threads_present++;
		if (is_roll_call)
			bpf_seq_write(out,
			              &(struct sighting){ .tid = last->tid, .flags = SIGHTING_IS_UNCHANGED },
			              sizeof(struct sighting));
		return 0;
	}

	bool is_wanted = is_in_scope(task, &ids);
	__u64 rate_key = is_wanted && settings.wants_labels ? rate_key_of(task) : 0;
	if (!is_wanted || is_unwanted(rate_key)) {
		if (last)
			bpf_task_storage_delete(&last_sightings, task);
		return 0;
	}
	last = last ?: bpf_task_storage_get(&last_sightings, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (!last)
		return 0;
	threads_present++;
	last->awaits_adoption = adopts_waits && !is_first_pass && last->switches != switches;
	sighted_task = (__u64)task;
	sighted_switches = last->switches = switches;
	last->state = state;
	last->epoch = epoch;
	last->tid = ids.tid;
	if (!last->awaits_adoption)
		report(out, task, ids, rate_key, last);
	return 0;
}

/* Attached to nothing. The daemon runs it after it has copied a stack, which is torn if the thread has run.
 */
SEC("raw_tp")
int has_sighted_thread_run(void *context)
{
	struct task_struct___scheduled *task = (void *)sighted_task;

	return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu) ||
	       BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw) != sighted_switches;
}
