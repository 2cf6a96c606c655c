/*
 * Has the JITs under `record`'s command write their perf maps and jitdumps, by way of the environment,
 * and removes those files afterwards. A runtime for which the user has set anything is left alone.
 */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "capture/capture.h"

/* All zeros is nothing switched on. */
struct jit_switches {
	struct buffer variables; /* NAME=VALUE, each with its NUL */
	unsigned languages;      /* a bit for each whose files in /tmp are our doing */
	char *directory;         /* for Julia's dumps */
	int64_t since_wall_ns;
	ARRAY(uint32_t) pids; /* of the command and its descendants */
};

/* Call it before changing anything that a child inherits, as it may ask a runtime what it supports. */
void jit_switches_choose(struct jit_switches *switches, char *const *command);

/* For when the sampler cannot read Python's own frames. */
void jit_switches_add_python(struct jit_switches *switches, char *const *command);

/* The pipeline's watcher of events. */
void jit_switches_notice(void *switches, const struct process_event *event);

/* Removes the files. */
void jit_switches_done(struct jit_switches *switches);
