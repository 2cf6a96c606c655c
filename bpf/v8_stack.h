/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Says which function each JavaScript frame belongs to. V8 keeps frame pointers and native code may not,
 * so where the chain breaks, the stack is searched for the next frame that has a function's shape.
 */
#pragma once

#include "draft.h"
#include "stack_bounds.h"
#include "user_words.h"
#include "v8_frames.h"

enum {
	V8_SEARCH_WORDS = 32,
	V8_SLOT_WORDS = sizeof(struct v8_frame_slots) / sizeof(__u64),
	V8_MAX_SEARCHES = 256, /* 64 KiB in all */
	V8_STEPS_PER_ROUND = 40,
	V8_ROUNDS = 40,
	V8_CODE_PAGE_SHIFT = 12,
};

struct v8_walk {
	struct v8_settings layout;
	__u64 fp;    /* 0 while searching */
	__u64 pc;    /* in that frame, or 0 */
	__u64 floor; /* no frame that is still to be found has slots below this */
	__u64 top;
	__u64 frame_count, searches;
	bool is_urgent;

	/* Here, as the BPF stack has no room. */
	struct v8_frame_slots slots;
	struct v8_frame frame;
	__u64 words[V8_SEARCH_WORDS + V8_SLOT_WORDS];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct v8_walk);
} v8_walks SEC(".maps");

struct seen_set seen_v8_functions;

static __always_inline struct v8_walk *current_v8_walk(void)
{
	return bpf_map_lookup_elem(&v8_walks, &(__u32){ 0 });
}

/* 0 if it cannot be read. */
static __always_inline __u64 v8_field(__u64 object, __u64 offset)
{
	return user_word(object - V8_HEAP_OBJECT_TAG + offset);
}

/* Amid a collection, the first word of an object that has moved is its new address, without a tag. */
static __always_inline __u16 v8_type(struct v8_walk *walk, __u64 object)
{
	__u64 map = v8_field(object, 0);

	if (map && !(map & V8_HEAP_OBJECT_TAG))
		map = v8_field(map + V8_HEAP_OBJECT_TAG, 0);
	return v8_field(map, walk->layout.map_type_at);
}

/* Fills in the walk's frame from its slots. Returns whether they hold a function. */
__noinline int v8_identify_function(void)
{
	struct v8_walk *walk = current_v8_walk();

	if (!walk)
		return false;
	const struct v8_settings *layout = &walk->layout;
	struct v8_frame *frame = &walk->frame;
	*frame = (struct v8_frame){ .fp = walk->fp, .pc = walk->pc };
	frame->shared = v8_field(walk->slots.function, layout->function_shared_at);
	if (!v8_is_object(frame->shared) || v8_type(walk, frame->shared) != layout->shared_type)
		return false;

	__u64 script = v8_field(frame->shared, layout->shared_script_at);
	__u16 type = v8_type(walk, script);
	if (type == layout->debug_info_type && layout->debug_info_script_at) {
		script = v8_field(script, layout->debug_info_script_at);
		type = v8_type(walk, script);
	}
	if (type != layout->script_type)
		return true;
	frame->id.script = v8_field(script, layout->script_id_at) >> V8_SMI_SHIFT;
	frame->id.literal = v8_field(frame->shared, layout->shared_literal_id_at);
	if (v8_is_object(walk->slots.bytecode))
		frame->positions = v8_field(walk->slots.bytecode, layout->bytecode_positions_at);
	if (frame->pc && bpf_probe_read_user(&frame->pc_bytes, sizeof(frame->pc_bytes), (void *)frame->pc))
		frame->pc = 0;
	return true;
}

/* The daemon is woken for a function, or a place of it or its code, that it has not seen. */
__noinline int v8_add_frame(void)
{
	struct v8_walk *walk = current_v8_walk();
	struct draft *draft = current_draft();

	if (!walk || !draft)
		return 0;
	struct v8_frame *frame = draft_at(draft, draft_next_section_at(draft) + sizeof(struct section) +
	                                                 walk->frame_count * sizeof(*frame));
	if (!frame)
		return 0;
	*frame = walk->frame;
	walk->frame_count++;

	__u64 key = v8_function_key(draft->record.tid, walk->frame.id);
	__u64 code_page = walk->frame.fp ? walk->frame.pc >> V8_CODE_PAGE_SHIFT : 0;
	key = seen_mix(seen_mix(key, walk->frame.shared), code_page);
	if (walk->frame.id.script && !seen_contains(&seen_v8_functions, key)) {
		seen_add(&seen_v8_functions, key);
		walk->is_urgent = true;
	}
	return 0;
}

/* Looks at one stretch of the stack. Returns whether to go on. */
__noinline int v8_search_frame(void)
{
	struct v8_walk *walk = current_v8_walk();

	if (!walk || walk->floor + sizeof(walk->words) > walk->top || walk->searches++ >= V8_MAX_SEARCHES)
		return false;
	bpf_probe_read_user(walk->words, sizeof(walk->words), (void *)walk->floor);
	for (int i = 0; i < V8_SEARCH_WORDS; i++) {
		const struct v8_frame_slots *slots = (const void *)&walk->words[i];
		__u64 fp = walk->floor + i * sizeof(__u64) + V8_SLOT_BYTES_BELOW_FP;

		if (slots->caller_fp - fp < walk->top - fp && v8_is_function_frame(slots)) {
			walk->fp = fp;
			walk->pc = 0;
			walk->floor += (i + 1) * sizeof(__u64);
			return true;
		}
	}
	walk->floor += V8_SEARCH_WORDS * sizeof(__u64);
	return true;
}

/* Returns whether to go on. */
__noinline int v8_step(void)
{
	struct v8_walk *walk = current_v8_walk();

	if (!walk || walk->frame_count >= V8_MAX_FRAMES)
		return false;
	if (walk->fp < walk->floor || walk->fp >= walk->top || walk->fp % sizeof(__u64))
		return v8_search_frame();
	bpf_probe_read_user(&walk->slots, sizeof(walk->slots), (void *)(walk->fp - V8_SLOT_BYTES_BELOW_FP));
	if (v8_is_function_frame(&walk->slots) && v8_identify_function()) {
		v8_add_frame();
		walk->floor = walk->fp;
	}
	walk->fp = walk->slots.caller_fp > walk->fp ? walk->slots.caller_fp : 0;
	walk->pc = walk->slots.return_address;
	return true;
}

__noinline int v8_round(void)
{
	for (int i = 0; i < V8_STEPS_PER_ROUND; i++)
		if (!v8_step())
			return false;
	return true;
}

static __always_inline enum managed_outcome add_v8_frames(const struct managed_program *program)
{
	struct v8_walk *walk = current_v8_walk();
	struct draft *draft = current_draft();

	if (!walk || !draft)
		return MANAGED_NOT_ADDED;
	user_words_forget();
	walk->layout = *(const struct v8_settings *)program->settings;
	walk->frame_count = walk->searches = walk->fp = walk->slots.bytecode = 0;
	walk->pc = draft->record.registers.values[REGISTER_PC];
	walk->is_urgent = false;
	walk->slots.function = draft->record.registers.values[V8_FUNCTION_REGISTER];
	if (v8_is_object(walk->slots.function) && v8_identify_function())
		v8_add_frame();

	walk->fp = draft->record.registers.values[REGISTER_FP];
	walk->floor = draft->record.registers.values[REGISTER_SP];
	walk->top = stack_top(bpf_get_current_task_btf(), walk->floor);
	for (int i = 0; i < V8_ROUNDS && v8_round(); i++)
		continue;

	struct section *section = draft_next_section(draft);
	if (!section || !draft_add_section(draft, section, SECTION_MANAGED, MANAGED_V8,
	                                   walk->frame_count * sizeof(struct v8_frame)))
		return MANAGED_NOT_ADDED;
	return walk->is_urgent ? MANAGED_URGENT : MANAGED_ADDED;
}
