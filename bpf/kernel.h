/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The few fields of the kernel's structures that we read. libbpf finds their offsets at load time. */
#pragma once

#include <linux/bpf.h>
#include <linux/bpf_perf_event.h>
#include <stdbool.h>

#ifdef __bpf__
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define RELOCATED __attribute__((preserve_access_index))
#else
#include "as_plain_c.h"
#endif

enum {
	PF_EXITING = 0x4,
	PF_FORKNOEXEC = 0x40,
	PF_KTHREAD = 0x200000,

	MAX_PID_NS_LEVEL = 32,
};

struct ns_common {
	unsigned int inum;
} RELOCATED;

struct pid_namespace {
	struct ns_common ns;
} RELOCATED;

struct mnt_namespace {
	struct ns_common ns;
} RELOCATED;

struct nsproxy {
	struct mnt_namespace *mnt_ns;
} RELOCATED;

/* Not relocated: an array of these is indexed at run time, and the layout has never changed. */
struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
} RELOCATED;

struct kernfs_node {
	const char *name;
	__u64 id;
} RELOCATED;

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
} RELOCATED;

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
} RELOCATED;

struct css_set {
	struct cgroup *dfl_cgrp;
} RELOCATED;

struct timespec64 {
	long tv_nsec;
} RELOCATED;

struct inode {
	unsigned long i_ino;
	long long i_size;
	__u32 i_mtime_nsec;          /* since Linux 6.11 */
	struct timespec64 __i_mtime; /* since 6.7 */
	struct timespec64 i_mtime;
} RELOCATED;

struct qstr {
	const unsigned char *name;
} RELOCATED;

struct dentry {
	struct qstr d_name;
} RELOCATED;

struct path {
	struct dentry *dentry;
} RELOCATED;

struct file {
	struct path f_path;
	struct inode *f_inode;
} RELOCATED;

struct mm_struct {
	unsigned long start_code, end_code, start_stack;
	unsigned long arg_start, arg_end, env_start, env_end;
	struct file *exe_file;
} RELOCATED;

typedef struct {
	int counter;
} RELOCATED atomic_t;

struct signal_struct {
	atomic_t live;
} RELOCATED;

struct thread_struct {
	unsigned long fsbase; /* x86-64 */
	struct {
		unsigned long tp_value;
	} RELOCATED uw; /* arm64 */
} RELOCATED;

struct task_struct {
	void *stack;
	unsigned int flags;
	struct mm_struct *mm;
	unsigned int in_execve : 1;
	int pid, tgid;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct completion *vfork_done;
	__u64 start_boottime;
	char comm[16];
	struct nsproxy *nsproxy;
	struct signal_struct *signal;
	unsigned long sas_ss_sp, sas_ss_size;
	__u64 self_exec_id;
	struct css_set *cgroups;
	struct robust_list_head *robust_list;
	struct thread_struct thread;
} RELOCATED;

/* Newer kernels keep a thread's futex data together. */
struct futex_sched_data {
	struct robust_list_head *robust_list;
} RELOCATED;

struct task_struct___with_futex {
	struct futex_sched_data futex;
} RELOCATED;

static inline __u64 robust_list_of(struct task_struct *task)
{
	struct task_struct___with_futex *newer = (void *)task;
	__u64 list = 0;

	if (bpf_core_field_exists(newer->futex.robust_list))
		(void)bpf_probe_read_kernel(&list, sizeof(list), &newer->futex.robust_list);
	else
		(void)bpf_probe_read_kernel(&list, sizeof(list), &task->robust_list);
	return list;
}

/* NULL for the root. */
static inline struct cgroup *cgroup_parent(struct cgroup *cgroup)
{
	return BPF_CORE_READ(cgroup, self.parent, cgroup);
}

static inline __u64 inode_change_stamp(struct inode *inode)
{
	if (bpf_core_field_exists(inode->i_mtime_nsec))
		return inode->i_mtime_nsec;
	if (bpf_core_field_exists(inode->__i_mtime))
		return inode->__i_mtime.tv_nsec;
	if (bpf_core_field_exists(inode->i_mtime))
		return inode->i_mtime.tv_nsec;
	return 0;
}
