/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Copies a goroutine's pprof labels behind the `go_thread` of the draft's next section. Their place
 * and form change between releases. Both are told here from the look of the memory, and the daemon,
 * which knows the release, discards the labels if it finds either wrong.
 */
#pragma once

#include "draft.h"
#include "go_runtime.h"

enum {
	/* A `g` has gopc, ancestors, startpc, racectx, waiting, cgoCtxt (three words) and labels in a row. */
	GO_FIRST_START_PC_AT = 296,
	GO_START_PC_PLACES = 3,
	GO_START_PC_TO_LABELS = 48,
	GO_CODE_SPAN_BYTES = 1 << 30,

	GO_MAX_SLICE_LENGTH = 4095, /* and no pointer is as small */

	/* A map[string]string before Go 1.24. */
	GO_BUCKET_SLOTS = 8,
	GO_BUCKET_KEYS_AT = 8,
	GO_BUCKET_VALUES_AT = 136,
	GO_BUCKET_OVERFLOW_AT = 264,
	GO_BUCKET_BYTES = 272,
	GO_LEAST_LIVE_HASH = 5,
	GO_MAX_BUCKETS = 4,
	GO_MAX_BUCKET_CHAIN = 3,
};

struct go_string {
	__u64 address, size;
};

struct go_map {
	__u64 count;
	__u8 flags, bucket_bits;
	__u16 overflow_count;
	__u32 seed;
	__u64 buckets;
	__u64 old_buckets; /* half as many; they hold what growth has not yet moved */
};

static __always_inline struct go_thread *go_thread_in_draft(void)
{
	struct draft *draft = current_draft();
	struct section *section = draft ? draft_next_section(draft) : NULL;

	return section ? (struct go_thread *)(section + 1) : NULL;
}

/* Takes the addresses of two Go strings. */
__noinline int go_add_label(__u64 key_at, __u64 value_at)
{
	struct go_thread *thread = go_thread_in_draft();
	struct go_string key = {}, value = {};

	if (!thread || thread->label_count >= GO_MAX_LABELS ||
	    bpf_probe_read_user(&key, sizeof(key), (void *)key_at) ||
	    bpf_probe_read_user(&value, sizeof(value), (void *)value_at) ||
	    key.size > GO_MAX_LABEL_TEXT_BYTES)
		return 0;

	__u64 at = thread->label_bytes;
	__u64 key_size = key.size, value_size = at_most(value.size, GO_MAX_LABEL_TEXT_BYTES);
	/* The masks change nothing, but show the verifier the bounds. */
	barrier_var(key_size);
	barrier_var(value_size);
	key_size &= GO_MAX_LABEL_TEXT_BYTES;
	value_size &= GO_MAX_LABEL_TEXT_BYTES;
	__u64 end = at + 2 + key_size + value_size;
	if (end > GO_MAX_LABEL_BYTES)
		return 0;
	barrier_var(at);
	__u8 *label = thread->labels + (at & (GO_MAX_LABEL_BYTES - 1));

	label[0] = key_size;
	label[1] = value_size;
	if (bpf_probe_read_user(label + 2, key_size, (void *)key.address) ||
	    bpf_probe_read_user(label + 2 + key_size, value_size, (void *)value.address))
		return 0;
	thread->label_bytes = end;
	thread->label_count++;
	return 0;
}

__noinline int go_add_bucket(__u64 bucket)
{
	__u64 hashes = go_read_word(bucket);

	for (__u64 slot = 0; slot < GO_BUCKET_SLOTS; slot++, hashes >>= 8)
		if ((__u8)hashes >= GO_LEAST_LIVE_HASH)
			go_add_label(bucket + GO_BUCKET_KEYS_AT + slot * sizeof(struct go_string),
			             bucket + GO_BUCKET_VALUES_AT + slot * sizeof(struct go_string));
	return 0;
}

__noinline int go_add_buckets(__u64 buckets, __u64 count)
{
	for (__u64 i = 0; i < GO_MAX_BUCKETS && i < count && buckets; i++) {
		__u64 bucket = buckets + i * GO_BUCKET_BYTES;

		for (int link = 0; link < GO_MAX_BUCKET_CHAIN && bucket; link++) {
			go_add_bucket(bucket);
			bucket = go_read_word(bucket + GO_BUCKET_OVERFLOW_AT);
		}
	}
	return 0;
}

static __always_inline void go_add_map(__u64 address)
{
	struct go_map map = {};

	if (bpf_probe_read_user(&map, sizeof(map), (void *)address) || !map.count)
		return;
	__u64 count = 1ULL << (map.bucket_bits & 63);
	go_add_buckets(map.buckets, count);
	go_add_buckets(map.old_buckets, count / 2);
}

/* startpc follows a nil pointer. So may gopc, but then startpc, which is code too, is two words on. */
__noinline int go_labels_offset(__u64 g)
{
	__u64 words[GO_START_PC_PLACES + 3] = {};

	bpf_probe_read_user(words, sizeof(words), (void *)(g + GO_FIRST_START_PC_AT - sizeof(__u64)));
#pragma unroll
	for (int place = 0; place < GO_START_PC_PLACES; place++) {
		__u64 before = words[place], pc = words[place + 1], later = words[place + 3];
		bool later_is_code = later && later - pc + GO_CODE_SPAN_BYTES < 2ULL * GO_CODE_SPAN_BYTES;

		if (!before && pc && !later_is_code)
			return GO_FIRST_START_PC_AT + place * sizeof(__u64) + GO_START_PC_TO_LABELS;
	}
	return 0;
}

__noinline int go_add_labels(__u64 g)
{
	struct go_thread *thread = go_thread_in_draft();
	int offset = go_labels_offset(g);
	__u64 set = offset ? go_read_word(g + offset) : 0;

	if (!thread || !set)
		return 0;
	/* The set is a slice of key and value, or else only a map's pointer, beside other pointers. */
	__u64 items = go_read_word(set), length = go_read_word(set + sizeof(__u64));
	thread->labels_offset = offset;
	if (!length || length > GO_MAX_SLICE_LENGTH) {
		thread->label_form = GO_LABELS_IN_MAP;
		go_add_map(items);
		return 0;
	}
	thread->label_form = GO_LABELS_IN_SLICE;
	for (__u64 i = 0; i < GO_MAX_LABELS && i < length; i++)
		go_add_label(items + 2 * i * sizeof(struct go_string),
		             items + (2 * i + 1) * sizeof(struct go_string));
	return 0;
}
