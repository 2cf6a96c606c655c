/* How a source takes the passes of a thread_watch into the pipeline. */
#pragma once

#include "capture/thread_watch.h"
#include "pipeline/sources/source.h"

/* How soon to ask again while passes_must_wait(). */
#define PASSES_PAUSE_NS (10 * MILLISECOND_NS)

/* A sleeper's stack is taken only once. It must find room to wait for its files. */
bool passes_must_wait(const struct type_source *source);

/* Returns NULL if there is no part, or it must wait. The process events up to now have been applied. */
struct sightings *passes_next(struct type_source *source, struct thread_watch *watch);

/* Has the sighting's record unwound, for the source's on_stack(). */
void passes_take_record(struct type_source *source, struct sighting *sighting);
