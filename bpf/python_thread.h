/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Finds the current thread's PyThreadState. It is known by its `thread_id`, which is pthread_self():
 * unlike a TID, that is the same in every PID namespace and after a fork. Thread-local memory is searched
 * first, which needs no address and so works from a process's first sample.
 */
#pragma once

#include "python_walk.h"

enum {
	/* From this version on, the state is in a thread-local variable and has no pthread key. */
	PYTHON_MINOR_WITHOUT_KEY = 15,
	PYTHON_LIST_STEPS = 24, /* squared */
};

static __always_inline bool python_has_cframes(const struct python_layout *layout)
{
	return layout->minor == 11 || layout->minor == 12;
}

/* If `thread` is a state of the current thread that has a frame, starts the walk there. */
__noinline int python_try_thread(__u64 thread)
{
	struct python_walk *walk = python_current_walk();

	if (!walk || thread % sizeof(__u64))
		return false;
	const struct python_layout *layout = &walk->settings.layout;
	if (user_word(thread + layout->at.thread_id) != thread_self(bpf_get_current_task_btf()) ||
	    !user_word(thread + layout->at.thread_interpreter))
		return false;
	walk->frame = user_word(thread + layout->at.thread_frame);
	if (python_has_cframes(layout)) {
		walk->cframe = walk->frame;
		walk->frame = user_word(walk->cframe + layout->at.cframe_frame);
	}
	return walk->frame != 0;
}

__noinline int python_try_words(__u64 address)
{
	struct python_walk *walk = python_current_walk();

	if (!walk || (__s64)address < PAGE_BYTES ||
	    bpf_probe_read_user(walk->candidates, sizeof(walk->candidates), (void *)address))
		return false;
	for (int i = 0; i < PYTHON_CANDIDATES; i++)
		if (walk->candidates[i] >= PAGE_BYTES && python_try_thread(walk->candidates[i]))
			return true;
	return false;
}

/* Goes on through the interpreters' lists of threads. Returns whether there is more to do. */
__noinline int python_try_listed(void)
{
	struct python_walk *walk = python_current_walk();

	if (!walk)
		return false;
	const struct python_offsets *at = &walk->settings.layout.at;
	for (int i = 0; i < PYTHON_LIST_STEPS; i++) {
		if (walk->thread) {
			if (python_try_thread(walk->thread))
				return false;
			walk->thread = user_word(walk->thread + at->thread_next);
		} else if (walk->interpreter) {
			walk->thread = user_word(walk->interpreter + at->interpreter_threads);
			walk->interpreter = user_word(walk->interpreter + at->interpreter_next);
		} else {
			return false;
		}
	}
	return true;
}

/* Sets the walk's first frame, or leaves it 0. */
__noinline int python_find_thread(void)
{
	struct python_walk *walk = python_current_walk();
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 self = thread_self(task);

	if (!walk)
		return 0;
	walk->frame = walk->thread = 0;
	if (walk->settings.layout.minor >= PYTHON_MINOR_WITHOUT_KEY
	            ? python_try_words(thread_local_at(thread_pointer(task), 0, sizeof(walk->candidates)))
	            : python_try_words(self + GLIBC_KEY_VALUES_AT) ||
	                      python_try_words(user_word(self + MUSL_KEY_VALUES_AT)))
		return 0;
	if (!walk->settings.runtime_address)
		return 0;
	walk->interpreter =
		user_word(walk->settings.runtime_address + walk->settings.layout.at.runtime_interpreters);
	for (int i = 0; i < PYTHON_LIST_STEPS; i++)
		if (!python_try_listed())
			break;
	return 0;
}
