/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The state of a walk over a thread's Python frames. It is in a map, as the stack has no room for it. */
#pragma once

#include "draft.h"
#include "python_sample.h"
#include "user_words.h"

enum {
	PYTHON_CANDIDATES = 64,
	PYTHON_RECENT_BITS = 6,
};

/* A code object that this walk has met, which spares recursion most of its reads. */
struct python_recent {
	__u64 serial, code, key, table_limit;
};

struct python_walk {
	struct python_settings settings;
	__u64 serial, seed;
	__u64 interpreter, thread; /* the search's place in their lists */
	__u64 frame;               /* the next to be read */
	__u64 cframe, run_end;     /* 3.11: of the current entry from C, and the frame that made the call */
	__u64 frame_count, cycle_mark;
	__u64 code_type;   /* PyCode_Type, once a frame has shown it */
	__u64 start, next; /* offsets in the draft's record: of the section's bytes, and past the last */
	__u64 key;         /* of the latest description */
	__u32 end;         /* enum python_end */
	bool is_urgent;
	__u64 candidates[PYTHON_CANDIDATES];
	struct python_recent recent[1 << PYTHON_RECENT_BITS];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct python_walk);
} python_walks SEC(".maps");

static __always_inline struct python_walk *python_current_walk(void)
{
	return bpf_map_lookup_elem(&python_walks, &(__u32){ 0 });
}
