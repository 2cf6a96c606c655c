/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Lets the process's language runtime add one SECTION_MANAGED to the draft. */
#pragma once

#include "draft.h"
#include "managed_programs.h"
#include "python_frames.h"
#include "v8_stack.h"

/* Beside enum managed_outcome: no entry has the key. */
enum {
	MANAGED_UNKNOWN = -1
};

/* Returns an enum managed_outcome, or MANAGED_UNKNOWN. */
__noinline int add_managed_section(__u64 key)
{
	const struct managed_program *program = bpf_map_lookup_elem(&managed_programs, &key);

	switch (program ? program->kind : MANAGED_NONE) {
	case MANAGED_PYTHON:
		return add_python_frames(program);
	case MANAGED_V8:
		return add_v8_frames(program);
	default:
		return MANAGED_UNKNOWN;
	}
}

__noinline __u64 executable_name_hash(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 name[MANAGED_NAME_BYTES / 8] = {};

	bpf_probe_read_kernel_str(name, sizeof(name), task->mm->exe_file->f_path.dentry->d_name.name);
	return executable_name_hash_of(name);
}

/*
 * Returns an enum managed_outcome, or MANAGED_UNKNOWN if no runtime lays claim to the program. The calls
 * below it go six deep, of the seven that Linux 6.1 allows.
 */
static __always_inline int try_managed_frames(__u64 program_key)
{
	int outcome = add_managed_section(program_key);
	__u64 name_hash = outcome > MANAGED_NOT_ADDED ? 0 : executable_name_hash();

	for (int variant = 0; variant < MANAGED_NAME_VARIANTS && outcome <= MANAGED_NOT_ADDED; variant++) {
		int by_name = add_managed_section(seen_mix(name_hash, variant));

		outcome = by_name > outcome ? by_name : outcome;
	}
	return outcome;
}

/* Returns whether the daemon is to be woken, to read what may not last. */
static __always_inline int add_managed_frames(__u64 program_key)
{
	return try_managed_frames(program_key) == MANAGED_URGENT;
}
