/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Stands in for libbpf's headers when daemon/capture/remote_stack.c compiles the code that copies a stack
 * as plain C, to run it on a sleeping thread. That file defines the functions.
 */
#pragma once

#include <stddef.h>
#include <stdio.h>
#include <string.h>

#define RELOCATED
#define SEC(name) __attribute__((visibility("hidden")))
#define __noinline static __attribute__((unused))
#define barrier_var(variable) ((void)0)

/* A map is then as large as its value. */
#define __uint(name, number) char name
#define __type(name, type) typeof(type) name
#define bpf_map_lookup_elem(map, key) remote_lookup((map), sizeof(*(map)), (key))

struct task_struct;

static void *remote_lookup(const void *map, size_t value_bytes, const void *key);
static struct task_struct *bpf_get_current_task_btf(void);
static __u64 bpf_get_current_uid_gid(void);
static __u64 bpf_ktime_get_ns(void);
static long bpf_probe_read_user(void *to, size_t size, const void *address);
static long bpf_probe_read_user_str(void *to, size_t size, const void *address);

#define bpf_get_smp_processor_id() 0
#define bpf_probe_read_kernel(to, size, from) (memcpy((to), (from), (size)), 0)
#define bpf_probe_read_kernel_str(to, size, from)                                                            \
	(snprintf((char *)(to), (size), "%s", (const char *)(from)) + 1)

/* Only code that stays in the kernel uses these. */
#define BPF_CORE_READ(...) 0
#define BPF_CORE_READ_BITFIELD_PROBED(...) 0
#define bpf_core_field_exists(field) 0
#define bpf_get_current_task() 0
#define bpf_task_pt_regs(task) (task)
