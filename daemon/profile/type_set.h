/* The types of profile that can be taken. A set of them is an unsigned. */
#pragma once

#include "base/error.h"

enum profile_type {
	PROFILE_CPU = 1 << 0,
	PROFILE_WALL = 1 << 1,
	PROFILE_OFF_CPU = 1 << 2,
	PROFILE_HEAP = 1 << 3,
	PROFILE_MUTEX = 1 << 4,
	PROFILE_BLOCK = 1 << 5,
	PROFILE_GOROUTINE = 1 << 6,
	PROFILE_CALLS = 1 << 7,
};

enum {
	PROFILE_TYPE_COUNT = 8,
	MAX_TYPE_VALUES = 4,
};

struct type_description {
	const char *name;
	const char *values[MAX_TYPE_VALUES + 1][2]; /* each sample type and its unit; NULL ends them */
	const char *period[2];
};

static inline unsigned type_index(enum profile_type type)
{
	return __builtin_ctz(type);
}

const struct type_description *type_describe(enum profile_type type);

/* Reads "cpu,wall"; "none" is the empty set. Returns 0 or -EINVAL. */
int type_set_parse(const char *text, unsigned *ret, struct error *err);
