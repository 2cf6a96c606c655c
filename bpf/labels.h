/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What labels are made from, read here because the process and its cgroup may be gone in a moment. */
#pragma once

#include "draft.h"

/* The kernel lays out the arguments, the environment and the name given to exec in a row. */
__noinline int add_startup(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct mm_struct *mm = task->mm;
	struct draft *draft = current_draft();

	if (!draft)
		return 0;
	draft->record.flags |= SAMPLE_HAS_STARTUP;
	draft_add_user_memory(SECTION_ARGUMENTS, mm->arg_start,
	                      at_most(mm->arg_end - mm->arg_start, MAX_ARGUMENT_BYTES));

	__u64 size = mm->env_end - mm->env_start;
	if (draft_add_user_memory(SECTION_ENVIRONMENT, mm->env_start, at_most(size, MAX_ENVIRONMENT_BYTES)) &&
	    size <= MAX_ENVIRONMENT_BYTES)
		draft->record.flags |= SAMPLE_HAS_WHOLE_ENVIRONMENT;

	struct section *section = draft_next_section(draft);
	if (!section)
		return 0;
	long length = bpf_probe_read_user_str(section + 1, MAX_EXEC_NAME_BYTES, (void *)mm->env_end);
	if (length > 0 && length < MAX_EXEC_NAME_BYTES)
		draft_add_section(draft, section, SECTION_EXEC_NAME, mm->env_end, length - 1);
	return 0;
}

__noinline int add_cgroup_name(__u64 name_address)
{
	struct draft *draft = current_draft();
	struct section *section = draft ? draft_next_section(draft) : NULL;

	if (!section)
		return false;
	long length = bpf_probe_read_kernel_str(section + 1, MAX_CGROUP_NAME_BYTES, (void *)name_address);
	return length > 0 && draft_add_section(draft, section, SECTION_CGROUP_NAME, 0, length - 1);
}

__noinline int add_cgroup_path_of(__u64 task_address)
{
	struct task_struct *task = (struct task_struct *)task_address;
	struct cgroup *cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);

	for (int depth = 0; depth < MAX_CGROUP_DEPTH && cgroup; depth++) {
		if (!add_cgroup_name((__u64)BPF_CORE_READ(cgroup, kn, name)))
			break;
		cgroup = cgroup_parent(cgroup);
	}
	return 0;
}

static __always_inline void add_cgroup_path(void)
{
	add_cgroup_path_of(bpf_get_current_task());
}
