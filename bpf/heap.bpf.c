/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Samples allocations by their bytes, for `heap`, and follows the sampled ones until they are freed. One
 * program runs where an allocator's function begins, and the other where it returns.
 */
#include "draft_claim.h"
#include "heap_probe.h"
#include "rates.h"
#include "scope.h"
#include "sending.h"

char licence[] SEC("license") = "Dual BSD/GPL";

enum {
	MAX_PROCESSES = 1024,
	/* A growing mean is this part of the bytes so far, which gives a tenth of them a deviation of 1.2%.
	 */
	MEAN_SHIFT = 15,
	/* Once the ring is half full. More samples then fit, which keeps the sums by call site precise. */
	SHORT_STACK_BYTES = 4096,
	/* Of 32 parts. Each further one of the ring quadruples the mean; of the live allocations, doubles it.
	 */
	EASY_RING_PARTS = 24,
	EASY_LIVE_PARTS = 20,
	LEAST_CROWDED_MEAN_BYTES = 32,
};
#define MOST_MEAN_BYTES (1ULL << 31)

struct uprobe_task {
	unsigned int depth; /* of return probes that are pending */
} RELOCATED;

struct task_struct___probed {
	struct uprobe_task *utask;
} RELOCATED;

const volatile struct heap_settings heap_settings;

struct heap_pace heap_pace;
__u64 last_id, live_count, dropped_samples, unfollowed_samples;

/* A thread's outermost call of the allocator. */
struct call {
	__u64 sp; /* at its entry; 0 if there is none */
	__u64 return_address;
	__u64 place; /* enum heap_place */
	__u64 bytes;
	__u64 address;        /* the one that it was given */
	struct heap_live old; /* what was known of that */
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct call);
} calls SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_PROCESSES);
	__type(key, __u32);
	__type(value, struct heap_process);
} processes SEC(".maps");

/* The daemon sets the size. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, struct heap_live_key);
	__type(value, struct heap_live);
} live SEC(".maps");

static __always_inline struct heap_process *current_process(struct task_ids *ids)
{
	return !heap_pace.is_stopped && read_task_ids(bpf_get_current_task_btf(), ids)
	               ? bpf_map_lookup_elem(&processes, &ids->pid)
	               : NULL;
}

static __always_inline struct heap_live_key key_of(__u32 pid, __u64 address)
{
	return (struct heap_live_key){ address, pid, bpf_get_current_task_btf()->self_exec_id };
}

static __always_inline struct heap_live stop_following(__u32 pid, __u64 address)
{
	struct heap_live_key key = key_of(pid, address);
	struct heap_live *known = bpf_map_lookup_elem(&live, &key);
	struct heap_live old = known ? *known : (struct heap_live){};

	if (known && bpf_map_delete_elem(&live, &key) == 0)
		__sync_fetch_and_add(&live_count, -1);
	return old;
}

/* Returns the ID, or 0 if there is no room. */
__noinline __u64 follow(__u32 pid, __u64 address, __u64 id, __u64 time_ns)
{
	struct heap_live_key key = key_of(pid, address);

	if (bpf_map_update_elem(&live, &key, &(struct heap_live){ id, time_ns }, BPF_ANY)) {
		__sync_fetch_and_add(&unfollowed_samples, 1);
		return 0;
	}
	__sync_fetch_and_add(&live_count, 1);
	return id;
}

static __always_inline __u64 word_at(__u64 address)
{
	__u64 word = 0;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

/* Whether a function that begins at `sp` was called by the open call, which a throw or a longjmp may have
 * left. */
static __always_inline bool is_nested(const struct call *call, __u64 sp)
{
	if (sp > call->sp)
		return false;
	if (call->place == HEAP_NEW)
		return sp < call->sp && (HAS_LINK_REGISTER || word_at(call->sp) == call->return_address);
	return BPF_CORE_READ((struct task_struct___probed *)bpf_get_current_task_btf(), utask, depth) > 0;
}

SEC("uprobe")
int enter_allocator(struct pt_regs *registers)
{
	__u64 place = bpf_get_attach_cookie(registers);
	struct probed_call entry = probed_call_of(registers);
	__u64 first = entry.arguments[0], second = entry.arguments[1], third = entry.arguments[2],
	      sp = entry.sp;
	struct task_ids ids = {};
	struct heap_process *process = current_process(&ids);

	if (!process)
		return 0;
	__sync_fetch_and_add(&process->calls, 1);
	if (place == HEAP_FREE) {
		stop_following(ids.pid, first);
		return 0;
	}

	struct call *call =
		bpf_task_storage_get(&calls, bpf_get_current_task_btf(), 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (!call || is_nested(call, sp))
		return 0;
	*call = (struct call){ sp, probed_return_address(registers), place, second, first };
	if (place == HEAP_MALLOC || place == HEAP_NEW)
		call->bytes = first;
	else if (place == HEAP_CALLOC)
		call->bytes = first * second; /* it fails if this overflows */
	else if (place == HEAP_POSIX_MEMALIGN)
		call->bytes = third;
	else if (place == HEAP_REALLOC || place == HEAP_RESIZE)
		call->old = stop_following(ids.pid,
		                           first); /* another thread may get the address before we return */
	return 0;
}

/* 0 if the call has failed. */
static __always_inline __u64 allocated_address(const struct call *call, __u64 result)
{
	if (call->place == HEAP_POSIX_MEMALIGN)
		return (int)result ? 0 : word_at(call->address);
	if (call->place == HEAP_RESIZE)
		return result >= call->bytes ? call->address : 0;
	return result;
}

static __always_inline __u64 doublings(__u64 used, __u64 all, __u64 easy_parts)
{
	__u64 parts = at_most(used, all) * 32 / all;

	return parts > easy_parts ? parts - easy_parts : 0;
}

/* A sample carries the mean that it was taken at, so the sums stay fair however that changes. */
__noinline __u64 choose_mean(__u64 allocated_bytes)
{
	__u64 mean = at_most(allocated_bytes >> MEAN_SHIFT, heap_pace.most_mean_bytes);
	__s64 followed = live_count - heap_pace.purged;
	__u64 crowding = 2 * doublings(bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA), settings.ring_bytes,
	                               EASY_RING_PARTS) +
	                 doublings(followed > 0 ? followed : 0, heap_settings.max_live, EASY_LIVE_PARTS);

	if (mean < heap_pace.least_mean_bytes)
		mean = heap_pace.least_mean_bytes;
	if (crowding && mean < LEAST_CROWDED_MEAN_BYTES)
		mean = LEAST_CROWDED_MEAN_BYTES;
	return at_most(mean << crowding, MOST_MEAN_BYTES);
}

/* Ends the open call if this is its return. Returns the mean at which it is sampled, or 0. */
__noinline __u64 end_call(__u64 entry_sp, __u64 result)
{
	struct call *call = bpf_task_storage_get(&calls, bpf_get_current_task_btf(), 0, 0);
	struct task_ids ids = {};

	if (!call || call->sp != entry_sp)
		return 0;
	call->sp = 0;

	struct heap_process *process = current_process(&ids);
	__u64 address = allocated_address(call, result);
	if (!process)
		return 0;
	/* realloc to a size of 0 may return NULL for having freed. */
	if (!address && call->old.id && call->bytes)
		follow(ids.pid, call->address, call->old.id, call->old.time_ns);
	if (!address)
		return 0;
	call->address = address;
	stop_following(ids.pid, address); /* it was freed in some way that has no probe */
	__sync_fetch_and_add(&process->allocated_bytes, call->bytes);

	__u64 mean = choose_mean(process->allocated_bytes);
	return (bpf_get_prandom_u32() * mean) >> 32 < (call->bytes ?: 1) ? mean : 0;
}

/* Fills in the record of the call that has just ended. Fails if the task has left the scope. */
static __always_inline bool begin_record(struct sample_record *record, const struct call *call, __u64 mean)
{
	struct task_ids ids = {};

	if (!is_in_scope(bpf_get_current_task_btf(), &ids))
		return false;
	__builtin_memset(record, 0, sizeof(*record));
	record->weight = 1;
	record->rate_key = settings.wants_labels ? current_rate_key() : 0;
	record->source_types = heap_settings.source_types;
	record->pid = ids.pid;
	record->tid = ids.tid;
	record->details[HEAP_SAMPLE_ID] =
		follow(ids.pid, call->address, __sync_fetch_and_add(&last_id, 1) + 1, bpf_ktime_get_ns());
	record->details[HEAP_SAMPLE_BYTES] = call->bytes;
	record->details[HEAP_SAMPLE_MEAN_BYTES] = mean;
	return true;
}

/* The stack begins at the caller, as it will be once the allocator has returned. */
static __always_inline void start_at_caller(struct sample_record *record, const struct call *call,
                                            __u64 entry_sp)
{
	record->registers.values[REGISTER_PC] = call->return_address;
	record->registers.values[REGISTER_SP] = entry_sp + CALL_PUSHED_BYTES;
}

/* For when another thread holds the draft: the bytes and the caller are right, but the stack is cut. */
__noinline int send_without_stack(__u64 entry_sp, __u64 mean)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct call *call = bpf_task_storage_get(&calls, task, 0, 0);
	struct sample_record *record = call ? bpf_ringbuf_reserve(&ring, sizeof(*record), 0) : NULL;

	if (!call || !record) {
		__sync_fetch_and_add(&dropped_samples, 1);
		return 0;
	}
	if (!begin_record(record, call, mean) || !describe_program_of(task, record)) {
		bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
		return 0;
	}
	describe_task(task, record);
	start_at_caller(record, call, entry_sp);
	record->time_ns = bpf_ktime_get_ns();
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return 0;
}

__noinline int begin_draft(__u64 mean)
{
	struct call *call = bpf_task_storage_get(&calls, bpf_get_current_task_btf(), 0, 0);
	struct draft *draft = current_draft();

	if (!call || !draft)
		return false;
	draft_begin(draft);
	return begin_record(&draft->record, call, mean);
}

/* A stack gets a share of what is free of a crowded ring, so this says that less is free than is. */
static __always_inline __u64 ring_use_for_stack(__u64 used_bytes)
{
	__u64 free_bytes =
		at_most(settings.ring_bytes - used_bytes, (__u64)SHORT_STACK_BYTES * CROWDED_RING_SHARE);

	return used_bytes > settings.ring_bytes / 2 ? settings.ring_bytes - free_bytes : used_bytes;
}

static __always_inline void send_with_stack(__u64 entry_sp)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct call *call = bpf_task_storage_get(&calls, task, 0, 0);
	struct draft *draft = current_draft();
	struct first_sights first = {};
	__u64 ring_used_bytes = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);

	if (!call || !draft)
		return;
	add_task(task, draft, ring_use_for_stack(ring_used_bytes), &first);
	start_at_caller(&draft->record, call, entry_sp);
	if (send_draft(first.executable || first.is_urgent ||
	               ring_used_bytes + draft->size >= settings.wake_bytes))
		remember_first_sights(first.executable, first.program, first.cgroup);
	else
		__sync_fetch_and_add(&dropped_samples, 1);
}

SEC("uprobe")
int leave_allocator(struct pt_regs *registers)
{
	__u64 entry_sp = probed_call_of(registers).sp -
	                 (bpf_get_attach_cookie(registers) == HEAP_AFTER_RETURN ? CALL_PUSHED_BYTES : 0);
	__u64 mean = end_call(entry_sp, probed_call_of(registers).result);

	if (!mean)
		return 0;
	if (!draft_claim())
		return send_without_stack(entry_sp, mean);
	if (begin_draft(mean))
		send_with_stack(entry_sp);
	draft_release();
	return 0;
}
