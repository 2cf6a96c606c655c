#include "runtime/runtime.h"

/* Those without a marker come last. */
const struct runtime *const runtime_registry[] = {
	NULL,
};
