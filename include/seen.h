/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What the sampler has told the daemon already: a set of fixed size that needs no lock. It forgets
 * under pressure, which only means that something is told twice.
 */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

enum {
	SEEN_BUCKET_BITS = 10,
	SEEN_WAYS = 4,
};

struct seen_set {
	__u64 keys[1 << SEEN_BUCKET_BITS][SEEN_WAYS];
	__u64 evictions;
};

/* Folds one more number into a key. */
static inline __u64 seen_mix(__u64 key, __u64 number)
{
	key = (key ^ number) * 0x9e3779b97f4a7c15ULL;
	return key ^ (key >> 32);
}

static inline __u64 *seen_bucket(struct seen_set *set, __u64 key)
{
	return set->keys[(key * 0x9e3779b97f4a7c15ULL) >> (64 - SEEN_BUCKET_BITS)];
}

static inline bool seen_contains(struct seen_set *set, __u64 key)
{
	const __u64 *bucket = seen_bucket(set, key);

	for (int way = 0; way < SEEN_WAYS; way++)
		if (bucket[way] == key)
			return true;
	return false;
}

static inline void seen_add(struct seen_set *set, __u64 key)
{
	__u64 *bucket = seen_bucket(set, key);

	for (int way = 0; way < SEEN_WAYS; way++)
		if (bucket[way] == 0) {
			bucket[way] = key;
			return;
		}
	bucket[set->evictions++ % SEEN_WAYS] = key;
}

static inline void seen_remove(struct seen_set *set, __u64 key)
{
	__u64 *bucket = seen_bucket(set, key);

	for (int way = 0; way < SEEN_WAYS; way++)
		if (bucket[way] == key)
			bucket[way] = 0;
}
