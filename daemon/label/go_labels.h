/* The pprof labels of a sampled goroutine, as labels of the sample. */
#pragma once

#include <stddef.h>

#include "profile/profile.h"

#include "go_thread.h"

/* Whether it is known where Go 1.`release` keeps a goroutine's labels. */
bool go_labels_are_known(unsigned release);

/*
 * Appends the labels to the `count` that are there, which need room for GO_MAX_LABELS more, and
 * returns the new count. A key that is already taken gets the prefix "go_". Nothing is added unless
 * the sampler found the labels where Go 1.`release` keeps them.
 */
size_t go_labels_append(const struct go_thread *thread, unsigned release, struct profile *profile,
                        struct profile_label *labels, size_t count);
