/* `calls`: counts every call of chosen functions, with uprobes. */
#pragma once

#include "pipeline/sources/source.h"

extern const struct type_source_kind calls_source;
