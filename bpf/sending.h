/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Completes the draft of a sample of the current task, and sends it through the ring. */
#pragma once

#include "describe.h"
#include "draft.h"
#include "labels.h"
#include "managed_frames.h"
#include "seen.h"
#include "stack_copy.h"

/* The daemon sets the size. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

struct seen_set seen_executables, seen_programs, seen_cgroups;

/*
 * Most programs are plain: their executable has been seen, and no runtime lays claim to them. Finding that
 * out takes a dozen cache misses, so each CPU remembers a few. The daemon counts this up whenever it tells of
 * a runtime. While it is 0, nothing is remembered.
 */
__u64 managed_generation;

/* The keys of what a sample is the first to show, else 0. They count as seen once it is in the ring. */
struct first_sights {
	__u64 executable, program, cgroup, plain_program;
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

/* Not inlined, as the registers would count against the 512 bytes of stack of every chain of calls. */
__noinline int describe_program(void)
{
	struct draft *draft = current_draft();

	return draft && describe_program_of(bpf_get_current_task_btf(), &draft->record);
}

static __always_inline __u64 *plain_program_slot(struct draft *draft, __u64 key)
{
	return &draft->plain_programs[key % PLAIN_PROGRAM_SLOTS];
}

/* Looks at the program's executable and adds its runtime's frames, unless it is known to be plain. */
static __always_inline void add_program(struct task_struct *task, struct draft *draft,
                                        struct first_sights *first)
{
	struct sample_record *record = &draft->record;
	__u64 plain_key =
		seen_mix(seen_mix(program_key(record), record->mount_namespace), managed_generation);

	if (*plain_program_slot(draft, plain_key) == plain_key)
		return;
	first->executable = unless_seen(&seen_executables, executable_key(task, record));

	int outcome = try_managed_frames(program_key(record));
	first->is_urgent = outcome == MANAGED_URGENT;
	first->plain_program = outcome == MANAGED_UNKNOWN && managed_generation ? plain_key : 0;
}

/* Adds all that a task's sample holds beyond its kernel stack. */
static __always_inline void add_task(struct task_struct *task, struct draft *draft, __u64 ring_used_bytes,
                                     struct first_sights *first)
{
	struct sample_record *record = &draft->record;

	describe_task(task, record);
	if (describe_program()) {
		if (settings.wants_labels &&
		    (first->program = unless_seen(&seen_programs, program_key(record))))
			add_startup();
		add_program(task, draft, first);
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

/* Returns whether the record went into the ring. */
static __always_inline bool complete_and_send(struct task_struct *task, struct draft *draft)
{
	struct first_sights first = {};
	__u64 ring_used_bytes = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);

	if (draft->record.pid)
		add_task(task, draft, ring_used_bytes, &first);

	/* At a new executable the daemon is woken to open the files while the process lives. */
	if (!send_draft(first.executable || first.is_urgent ||
	                ring_used_bytes + draft->size >= settings.wake_bytes))
		return false;
	remember_first_sights(first.executable, first.program, first.cgroup);
	if (first.plain_program)
		*plain_program_slot(draft, first.plain_program) = first.plain_program;
	return true;
}
