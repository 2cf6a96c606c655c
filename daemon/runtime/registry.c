#include "runtime/runtime.h"

extern const struct runtime hotspot_runtime;
extern const struct runtime v8_runtime;
extern const struct runtime python_runtime;
extern const struct runtime jit_runtime;

/* Those without a marker come last. */
const struct runtime *const runtime_registry[] = {
	&hotspot_runtime, &v8_runtime, &python_runtime, &jit_runtime, NULL,
};
