/* The types of profile that can be taken, as a set. */
#pragma once

#include "base/error.h"

enum profile_type {
	PROFILE_CPU = 1 << 0,
};

/* Reads "cpu,wall" into bits of enum profile_type; "none" is the empty set. Returns 0 or -EINVAL. */
int type_set_parse(const char *text, unsigned *ret, struct error *err);
