/* The pprof labels of a sampled goroutine, as labels of the sample. */
#pragma once

#include <stddef.h>

#include "base/cursor.h"
#include "profile/profile.h"

#include "go_thread.h"

/* Whether it is known where Go 1.`release` keeps a goroutine's labels. */
bool go_labels_are_known(unsigned release);

/* Their offset in runtime.g, or 0 if it is not known. */
unsigned go_labels_place(unsigned release, enum go_label_form *ret_form);

/* The encoded labels, if the sampler found them where that release keeps them; otherwise no bytes. */
struct cursor go_labels_of(const struct go_thread *thread, unsigned release);

/*
 * Appends encoded labels to the `count` that are there, which need room for GO_MAX_LABELS more, and
 * returns the new count. A key that is already taken gets the prefix "go_".
 */
size_t go_labels_append(struct cursor encoded, struct profile *profile, struct profile_label *labels,
                        size_t count);
