/* Removes the files that JITs have written because of `record`'s switches, and no others. */
#pragma once

#include "base/map.h"
#include "capture/capture.h"

/* All zeros is nothing to remove. */
struct jit_leftovers {
	unsigned languages; /* a bit for each whose files in /tmp are our doing */
	char *directory;    /* a temporary one, or NULL */
	int directory_fd;
	struct map lives; /* by PID: the latest of the command and its descendants to have it */
	int64_t watched_until_wall_ns;
};

/* Returns its path, or NULL. */
const char *jit_leftovers_make_directory(struct jit_leftovers *leftovers);

/* The pipeline's watcher of events. */
void jit_leftovers_notice(void *leftovers, const struct process_event *event);

/* No more events will come, so from now on any PID may pass to a stranger unseen. */
void jit_leftovers_end_watch(struct jit_leftovers *leftovers);

/* Removes the files. */
void jit_leftovers_done(struct jit_leftovers *leftovers);
