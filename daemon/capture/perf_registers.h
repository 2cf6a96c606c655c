/* The user registers in a perf sample. */
#pragma once

#if defined(__x86_64__)
#include "capture/perf_x86_64.h"
#else
#include "capture/perf_arm64.h"
#endif
