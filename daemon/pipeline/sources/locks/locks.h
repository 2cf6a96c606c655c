/* `mutex` for native programs: waits for locks, by the waiter's stack. See docs/waiting.md. */
#pragma once

#include "pipeline/sources/source.h"

extern const struct type_source_kind locks_source;
