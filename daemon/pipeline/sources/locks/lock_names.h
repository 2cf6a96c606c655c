/* Tells a wait for a lock from an idle one. The futex's arguments do not; the functions that wait do. */
#pragma once

#include "pipeline/kept_stack.h"

enum wait_kind {
	WAIT_UNDECIDED, /* names are still to come */
	WAIT_FOR_LOCK,
	WAIT_IDLE,
	WAIT_NAMELESS,
};

enum wait_kind wait_kind_of(const struct kept_stack *stack);
