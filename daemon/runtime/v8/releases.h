/* The releases of V8 that are known, with what their symbols do not tell. */
#pragma once

#include "runtime/v8/layout.h"

#define V8_KNOWN_RELEASES "Node 20, 22, 24, 25 and 26"

/* Returns false if the layout's version is not known. */
bool v8_release_complete_layout(struct v8_layout *layout);
