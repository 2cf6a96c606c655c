/* `wall` and `offcpu`: where every thread spends its time. See docs/waiting.md. */
#pragma once

#include "pipeline/sources/source.h"

extern const struct type_source_kind wall_source;
