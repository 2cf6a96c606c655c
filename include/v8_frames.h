/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the sampler reads of V8's frames, because the collector may move it before the daemon looks. */
#pragma once

#include "managed.h"

enum {
	V8_MAX_FRAMES = 512,
	V8_HEAP_OBJECT_TAG = 1,
	V8_HEAP_OBJECT_TAG_MASK = 3,
	V8_SMI_SHIFT = 32,
	V8_MAX_ARGUMENTS = 1 << 17,
};

/* The words around the frame pointer of a JavaScript frame. The first two are of unoptimized ones only. */
struct v8_frame_slots {
	__u64 bytecode_offset, bytecode;
	__u64 argument_count, function;
	__u64 context; /* in V8's other frames, twice the frame's type */
	__u64 caller_fp, return_address;
};

enum {
	V8_SLOT_BYTES_BELOW_FP = __builtin_offsetof(struct v8_frame_slots, caller_fp)
};

/* Offsets count from an object's start. */
struct v8_settings {
	__u16 map_type_at, function_shared_at, shared_script_at, shared_literal_id_at;
	__u16 script_id_at, bytecode_positions_at;
	__u16 debug_info_script_at; /* 0 if a DebugInfo never stands in for the script */
	__u16 shared_type, script_type, debug_info_type;
};

_Static_assert(sizeof(struct v8_settings) <= MANAGED_SETTINGS_WORDS * sizeof(__u64), "the settings fit");

/* Tells the functions of one isolate apart, wherever they move. A builtin has zeros. */
struct v8_function_id {
	__u32 script, literal;
};

/*
 * The section is a list of these, by rising frame pointer. Some may be left over from earlier calls.
 * One with a frame pointer of 0 is the function in the register that calls pass it in.
 */
struct v8_frame {
	__u64 fp;
	__u64 shared; /* the SharedFunctionInfo */
	struct v8_function_id id;
	__u64 positions;    /* the source position table, if the frame has bytecode and that has one */
	__u64 pc, pc_bytes; /* the PC is 0 if it is not known */
};

_Static_assert(V8_MAX_FRAMES * sizeof(struct v8_frame) <= MAX_MANAGED_BYTES, "the frames fit");

static inline bool v8_is_object(__u64 word)
{
	return (word & V8_HEAP_OBJECT_TAG_MASK) == V8_HEAP_OBJECT_TAG && word >> 16 && !(word >> 56);
}

static inline bool v8_is_function_frame(const struct v8_frame_slots *slots)
{
	return v8_is_object(slots->context) && v8_is_object(slots->function) &&
	       slots->argument_count < V8_MAX_ARGUMENTS;
}

/* Node runs each isolate on a thread of its own. */
static inline __u64 v8_function_key(__u32 tid, struct v8_function_id id)
{
	return seen_mix(seen_mix(seen_mix(0, tid), id.script), id.literal);
}
