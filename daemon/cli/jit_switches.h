/*
 * Has the JITs under `record`'s command write their perf maps and jitdumps, by way of the environment,
 * and removes those files afterwards. A runtime for which the user has set anything is left alone.
 */
#pragma once

#include "base/buffer.h"
#include "cli/jit_leftovers.h"

/* All zeros is nothing switched on. */
struct jit_switches {
	struct buffer variables; /* NAME=VALUE, each with its NUL */
	struct jit_leftovers leftovers;
};

/* Call it before changing anything that a child inherits, as it may ask a runtime what it supports. */
void jit_switches_choose(struct jit_switches *switches, char *const *command);

/* For when the sampler cannot read Python's own frames. */
void jit_switches_add_python(struct jit_switches *switches, char *const *command);

/* Removes the files. */
void jit_switches_done(struct jit_switches *switches);
