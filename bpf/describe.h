/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Fills in the fixed part of a task's record. */
#pragma once

#include "machine.h"

static __always_inline void describe_task(struct task_struct *task, struct sample_record *record)
{
	struct task_struct *leader = task->group_leader;

	record->start_time_ns = leader->start_boottime;
	record->exec_count = task->self_exec_id;
	record->cgroup_id = task->cgroups->dfl_cgrp->kn->id;
	record->mount_namespace = task->nsproxy->mnt_ns->ns.inum;
	bpf_probe_read_kernel(record->comm, sizeof(record->comm), leader->comm);
	bpf_probe_read_kernel(record->thread_name, sizeof(record->thread_name), task->comm);
}

/* Fails for a task that runs no user program: a kernel thread, or one amid its exec or exit. */
static __always_inline bool describe_program_of(struct task_struct *task, struct sample_record *record)
{
	struct mm_struct *mm = task->mm;

	if ((task->flags & (PF_KTHREAD | PF_EXITING)) || !mm || !mm->start_code ||
	    !read_user_registers(task, record))
		return false;
	record->flags |= SAMPLE_HAS_USER_STACK;
	record->start_code = mm->start_code;
	record->end_code = mm->end_code;
	record->start_stack = mm->start_stack;
	return true;
}
