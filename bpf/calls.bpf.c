/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Counts calls, for `calls`. Each is one addition in a table, so the counts do not depend on the ring. A
 * stack is sent when it is first seen; if it cannot be, the call counts under its return address alone.
 */
#include "call_count.h"
#include "draft_claim.h"
#include "rates.h"
#include "scope.h"
#include "sending.h"
#include "stack_print.h"

char licence[] SEC("license") = "Dual BSD/GPL";

const volatile struct call_settings call_settings;

struct call_shared shared;

/* The daemon sets the size. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, struct call_key);
	__type(value, struct call_count);
} calls SEC(".maps");

static __always_inline bool has_room(__u64 eighths)
{
	return (__s64)(shared.entries_made - shared.entries_deleted) <
	       (__s64)(call_settings.max_entries / 8 * eighths);
}

/* Threads may overtake each other here, which lets a few more stacks through. */
static __always_inline bool may_send_stack(void)
{
	__u64 now_ns = bpf_ktime_get_ns(), next_ns = shared.next_stack_ns;

	if (next_ns > now_ns + call_settings.stack_burst_ns || !has_room(4) ||
	    bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > settings.ring_bytes / 2)
		return false;
	shared.next_stack_ns = (next_ns > now_ns ? next_ns : now_ns) + call_settings.stack_every_ns;
	return true;
}

/* Not inlined, as the record would count against the 512 bytes of stack of every chain of calls. */
__noinline int begin_draft(__u32 pid, __u32 tid, __u64 id)
{
	__u64 rate_key = settings.wants_labels ? current_rate_key() : 0;
	struct draft *draft = current_draft();

	if (!draft)
		return false;
	draft_begin(draft);
	draft->record = (struct sample_record){
		.weight = 1,
		.rate_key = rate_key,
		.source_types = call_settings.source_types,
		.details = { [CALL_ID] = id },
		.pid = pid,
		.tid = tid,
	};
	return true;
}

/* Linux 6.1 takes a map's key from the stack, but not from an argument. */
__noinline int add_one(const struct call_key *given)
{
	if (!given)
		return false;
	struct call_key key = *given;
	struct call_count *entry = bpf_map_lookup_elem(&calls, &key);

	if (entry)
		__sync_fetch_and_add(&entry->count, 1);
	return entry != NULL;
}

/* Returns whether the call was counted. */
__noinline int add_entry(const struct call_key *given, __u32 pid, __u64 id)
{
	if (!given)
		return false;
	struct call_key key = *given;
	struct task_struct *task = bpf_get_current_task_btf();
	struct call_count entry = { 1, id, bpf_ktime_get_ns(), task->cgroups->dfl_cgrp->kn->id, pid };

	bpf_probe_read_kernel_str(entry.comm, sizeof(entry.comm), task->group_leader->comm);
	if (key.tid)
		bpf_probe_read_kernel_str(entry.thread_name, sizeof(entry.thread_name), task->comm);
	if (bpf_map_update_elem(&calls, &key, &entry, BPF_NOEXIST))
		return add_one(&key);
	__sync_fetch_and_add(&shared.entries_made, 1);
	return true;
}

static __always_inline __u64 new_id(void)
{
	return __sync_fetch_and_add(&shared.last_id, 1) + 1;
}

__noinline int count_by_caller(struct call_key *key, __u32 pid)
{
	if (!key)
		return 0;
	key->stack = 0;
	if (add_one(key))
		return 0;
	if (!has_room(6))
		key->tid = 0;
	if (!add_one(key) && !add_entry(key, pid, new_id()))
		__sync_fetch_and_add(&shared.lost_calls, 1);
	return 0;
}

/* Returns the PID, or 0 for a task that is out of scope. An interpreter's frames are in no print. */
__noinline int describe_call(struct call_key *key, __u64 cookie)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct pt_regs *registers = (const void *)bpf_task_pt_regs(task);
	struct task_ids ids = {};

	if (!key || !is_in_scope(task, &ids))
		return 0;
	key->program = program_key_of(ids.pid, task->group_leader->start_boottime, task->self_exec_id);
	struct probed_call call = probed_call_of(registers);
	key->address = call.pc;
	key->return_address = probed_return_address(registers);
	key->tid = ids.tid;
	key->epoch = shared.epoch;
	if (!bpf_map_lookup_elem(&managed_programs, &(__u64){ key->program }))
		key->stack = print_stack(call.pc, call.sp, call.goroutine, cookie & CALL_COOKIE_IS_GO);
	return (int)ids.pid;
}

SEC("uprobe")
int count_call(struct pt_regs *context)
{
	__u64 cookie = bpf_get_attach_cookie(context);
	struct call_key key = {};

	if (cookie >> CALL_COOKIE_GENERATION_SHIFT != shared.generation)
		return 0;
	__u32 pid = describe_call(&key, cookie);
	if (!pid || (key.stack && add_one(&key)))
		return 0;
	if (may_send_stack() && draft_claim()) {
		__u64 id = new_id();
		struct draft *draft = begin_draft(pid, key.tid, id) ? current_draft() : NULL;
		bool is_sent = draft && complete_and_send(bpf_get_current_task_btf(), draft);

		draft_release();
		key.stack = key.stack ?: id << 1; /* prints are odd */
		if (is_sent && add_entry(&key, pid, id))
			return 0;
	}
	count_by_caller(&key, pid);
	return 0;
}
