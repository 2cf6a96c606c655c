/*
 * The root directory of each mount namespace that was sampled in the last few seconds. It reaches
 * the files of a container that has just ended, and its debug files. All zeros is empty.
 */
#pragma once

#include "base/clock.h"
#include "base/map.h"

/* A descriptor pins its mount, so none is held for longer than this after it was last of use. */
#define DESCRIPTOR_HOLD_NS (2 * SECOND_NS)

struct roots {
	struct map by_namespace;
};

void roots_done(struct roots *roots);

/* Borrowed, or -1. */
int roots_get(const struct roots *roots, uint64_t mount_namespace);

/* Takes the descriptor, which may be -1. */
void roots_put(struct roots *roots, uint64_t mount_namespace, int *fd);
void roots_sweep(struct roots *roots, int64_t now_ns);
