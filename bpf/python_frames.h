/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Walks the current thread's Python frames, which are on the heap and change as soon as it runs on. */
#pragma once

#include "python_code.h"
#include "python_thread.h"

enum {
	PYTHON_STEPS = 32,
	PYTHON_TAG_MASK = 7, /* the low bits of a frame's reference to its code */
	PYTHON_MAX_INSTRUCTIONS = 1 << 28,
	PYTHON_COPIES_AT = 8, /* _PyCodeArray.entries */
};

_Static_assert(PYTHON_MAX_FRAMES / PYTHON_STEPS == PYTHON_STEPS, "two nested loops take every step");

__noinline int python_add_record(__u64 kind, __u64 value, __u64 instruction, __u64 description_bytes)
{
	struct python_walk *walk = python_current_walk();
	struct draft *draft = current_draft();
	struct python_record *record = walk && draft ? draft_at(draft, walk->next) : NULL;

	if (!record)
		return false;
	__u64 next = walk->next + sizeof(*record) + description_bytes;
	if (next - walk->start > MAX_MANAGED_BYTES)
		return false;
	*record = (struct python_record){ value, instruction, kind, description_bytes };
	walk->next = next;
	return true;
}

/* Of the walk's frame. One that has not begun stands at its first. */
__noinline __u32 python_instruction(__u64 code)
{
	struct python_walk *walk = python_current_walk();

	if (!walk)
		return PYTHON_NO_INSTRUCTION;
	const struct python_layout *layout = &walk->settings.layout;
	__s64 place = user_word(walk->frame + layout->at.frame_instruction);

	if (layout->minor <= 10) {
		place = layout->minor == 10 ? (__s32)place * 2LL : (__s32)place;
	} else if (layout->at.code_copies) {
		__u32 copy = user_word(walk->frame + layout->at.frame_copy_index);

		place -= user_word(user_word(code + layout->at.code_copies) + PYTHON_COPIES_AT +
		                   copy * sizeof(__u64));
	} else {
		place -= code + layout->at.code_instructions;
	}
	return place < -2 || place >= PYTHON_MAX_INSTRUCTIONS ? PYTHON_NO_INSTRUCTION
	       : place < 0                                    ? 0
	                                                      : place >> 1;
}

static __always_inline bool python_add_frame(struct python_walk *walk)
{
	const struct python_layout *layout = &walk->settings.layout;

	if (layout->c_stack_owner &&
	    (__u8)user_word(walk->frame + layout->at.frame_owner) >= layout->c_stack_owner)
		return python_add_record(PYTHON_ENTRY, walk->frame, 0, 0);

	__u64 code = user_word(walk->frame + layout->at.frame_code) & ~(__u64)PYTHON_TAG_MASK;
	__u32 instruction = python_instruction(code);
	int size = python_describe_once(walk, code, instruction);

	return size < 0 ? python_add_record(PYTHON_UNREADABLE, 0, 0, 0)
	                : python_add_record(PYTHON_FRAME, walk->key, instruction, size);
}

/* In 3.11 each entry from C has a _PyCFrame on the native stack, which tells its innermost frame. */
static __always_inline void python_find_run_end(struct python_walk *walk)
{
	const struct python_offsets *at = &walk->settings.layout.at;

	walk->run_end = user_word(user_word(walk->cframe + at->cframe_previous) + at->cframe_frame);
}

/* Adds the walk's frame and moves to its caller. Returns whether there is more to do. */
__noinline int python_step(void)
{
	struct python_walk *walk = python_current_walk();

	if (!walk || !walk->frame)
		return false;
	const struct python_layout *layout = &walk->settings.layout;
	if (walk->frame == walk->cycle_mark) {
		walk->end = PYTHON_CYCLIC;
		return false;
	}
	/* The mark moves at each power of two, so a cycle of any length comes back to it. */
	if (!(walk->frame_count & (walk->frame_count - 1)))
		walk->cycle_mark = walk->frame;
	walk->frame_count++;
	if (!python_add_frame(walk))
		return false;
	/* Only a read of its own tells the end of the chain from a link that cannot be read. */
	__u64 link = walk->frame + layout->at.frame_previous;
	if (!(walk->frame = user_word(link)) &&
	    bpf_probe_read_user(&walk->frame, sizeof(walk->frame), (void *)link)) {
		walk->end = PYTHON_BROKEN;
		return false;
	}
	if (layout->minor == 11 && walk->frame == walk->run_end) {
		python_add_record(PYTHON_ENTRY, walk->cframe, 0, 0);
		walk->cframe = user_word(walk->cframe + layout->at.cframe_previous);
		python_find_run_end(walk);
	}
	return true;
}

__noinline int python_take_steps(void)
{
	for (int i = 0; i < PYTHON_STEPS; i++)
		if (!python_step())
			return false;
	return true;
}

static __always_inline __u64 python_seed(const struct python_walk *walk, const struct draft *draft)
{
	return seen_mix(seen_mix(walk->settings.secret + walk->settings.layout_id, bpf_get_current_uid_gid()),
	                draft->record.mount_namespace);
}

/*
 * Adds the section for the settings that the walk has been given. Those for an executable's name are a
 * guess: unless they lead to a code object, nothing is added. Returns whether it was.
 */
static __always_inline bool python_add_section(struct python_walk *walk)
{
	struct draft *draft = current_draft();
	struct section *section = draft ? draft_next_section(draft) : NULL;

	if (!section)
		return false;
	user_words_forget();
	walk->serial++;
	walk->seed = python_seed(walk, draft);
	walk->start = draft_next_section_at(draft) + sizeof(*section);
	walk->next = walk->start + sizeof(struct python_section);
	walk->frame_count = walk->cycle_mark = walk->code_type = 0;
	walk->end = PYTHON_WHOLE;
	walk->is_urgent = false;

	python_find_thread();
	if (walk->frame && walk->settings.layout.minor == 11)
		python_find_run_end(walk);
	for (int i = 0; i < PYTHON_STEPS; i++)
		if (!python_take_steps())
			break;

	bool is_by_name = !walk->settings.runtime_address;
	if (is_by_name && !walk->code_type)
		return false;
	*(struct python_section *)(section + 1) =
		(struct python_section){ walk->settings.layout_id, is_by_name,
		                         walk->end
		                                 ?: walk->frame ? PYTHON_TOO_DEEP
		                                                : PYTHON_WHOLE };
	return draft_add_section(draft, section, SECTION_MANAGED, MANAGED_PYTHON, walk->next - walk->start);
}

static __always_inline enum managed_outcome add_python_frames(const struct managed_program *program)
{
	struct python_walk *walk = python_current_walk();

	if (!walk)
		return MANAGED_NOT_ADDED;
	walk->settings = *(const struct python_settings *)program->settings;
	return !python_add_section(walk) ? MANAGED_NOT_ADDED
	       : walk->is_urgent         ? MANAGED_URGENT
	                                 : MANAGED_ADDED;
}
