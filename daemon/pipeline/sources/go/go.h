/* heap, mutex, block and goroutine for Go programs, from the records that their runtime keeps. */
#pragma once

#include "pipeline/sources/source.h"

extern const struct type_source_kind go_source;
