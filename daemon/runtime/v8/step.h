/* Unwinds and names one frame of V8's builtins or generated code. */
#pragma once

#include "runtime/v8/instance.h"

/* As a runtime's step(). */
int v8_step(struct v8_instance *v8, const struct managed_step *step);
