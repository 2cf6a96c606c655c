/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Whether a task is to be sampled, and what our PID namespace calls it. */
#pragma once

#include "kernel.h"
#include "settings.h"

struct task_ids {
	__u32 pid, tid;
};

/* PID -> enum root_kind. An entry goes when its process ends, so a reused PID is not taken for it. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} roots SEC(".maps");

/* The mark of a descendant. It keeps the IDs, which the kernel takes away before a task has ended. */
struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct task_ids);
} marks SEC(".maps");

/* The daemon changes it when the cgroup is made anew, as at a service's restart. */
__u64 wanted_cgroup_id;

/* How deep our PID namespace lies, which user space cannot find out. Negative until it is known. */
int our_level = -1;

static inline __u32 number_at_level(struct pid *pid, __u32 level)
{
	struct upid upid;
	void *numbers = (void *)pid + bpf_core_field_offset(pid->numbers);

	if (bpf_probe_read_kernel(&upid, sizeof(upid), numbers + level * sizeof(upid)))
		return 0;
	return BPF_CORE_READ(upid.ns, ns.inum) == settings.pid_namespace ? upid.nr : 0;
}

/* The number of a `struct pid` in our namespace, or 0. The stock helper fails for deeper namespaces. */
__noinline int number_in_our_namespace(__u64 pid_address)
{
	struct pid *pid = (struct pid *)pid_address;
	int known_level = our_level;

	if (!pid)
		return 0;
	int deepest = BPF_CORE_READ(pid, level);
	if (known_level >= 0)
		return known_level <= deepest ? number_at_level(pid, known_level) : 0;
	for (int level = 0; level <= MAX_PID_NS_LEVEL && level <= deepest; level++) {
		__u32 number = number_at_level(pid, level);

		if (number) {
			our_level = level;
			return number;
		}
	}
	return 0;
}

/* Fails for a task that our namespace cannot see. */
static inline bool read_task_ids(struct task_struct *task, struct task_ids *ids)
{
	/* There the task's own numbers are ours, which spares several reads. */
	if (settings.is_initial_pid_namespace) {
		*ids = task->thread_pid ? (struct task_ids){ task->tgid, task->pid } : (struct task_ids){};
		return ids->pid;
	}
	ids->tid = number_in_our_namespace((__u64)BPF_CORE_READ(task, thread_pid));
	ids->pid = ids->tid;
	if (ids->tid && task->pid != task->tgid)
		ids->pid = number_in_our_namespace((__u64)BPF_CORE_READ(task, group_leader, thread_pid));
	return ids->pid;
}

static inline bool bears_wanted_name(struct task_struct *task)
{
	char comm[RECORD_COMM_BYTES] = {};

	if (!settings.comm[0])
		return false;
	bpf_probe_read_kernel_str(comm, sizeof(comm), task->group_leader->comm);
	for (int i = 0; i < RECORD_COMM_BYTES; i++) {
		if (comm[i] != settings.comm[i])
			return false;
		if (!comm[i])
			break;
	}
	return true;
}

static inline bool is_in_family(struct task_struct *task, struct task_ids *ids)
{
	struct task_ids *mark = bpf_task_storage_get(&marks, task, 0, 0);

	if (!read_task_ids(task, ids)) {
		if (mark)
			*ids = *mark;
		return mark;
	}
	if (mark)
		return true;
	__u32 *root = bpf_map_lookup_elem(&roots, &ids->pid);
	if (root)
		return *root == ROOT_RUNNING || !(task->group_leader->flags & PF_FORKNOEXEC);
	return bears_wanted_name(task);
}

static inline void mark_task(struct task_struct *task)
{
	struct task_ids ids;

	if (read_task_ids(task, &ids))
		bpf_task_storage_get(&marks, task, &ids, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

__noinline int is_in_wanted_cgroup(__u64 task_address)
{
	struct task_struct *task = (struct task_struct *)task_address;
	struct cgroup *cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);

	for (int depth = 0; depth < MAX_CGROUP_DEPTH && cgroup; depth++) {
		if (BPF_CORE_READ(cgroup, kn, id) == wanted_cgroup_id)
			return true;
		cgroup = cgroup_parent(cgroup);
	}
	return false;
}

/* A function that is not static takes no pointer, and to the verifier a cast leaves it one. */
static __always_inline __u64 address_of(struct task_struct *task)
{
	__u64 address;

	bpf_probe_read_kernel(&address, sizeof(address), &task);
	return address;
}

static inline bool is_in_scope(struct task_struct *task, struct task_ids *ids)
{
	if (settings.scope == SAMPLE_FAMILIES)
		return is_in_family(task, ids);
	if (settings.scope == SAMPLE_CGROUP && !is_in_wanted_cgroup(address_of(task)))
		return false;
	return read_task_ids(task, ids);
}
