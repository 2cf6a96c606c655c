/* A search for debug files, packed up for a worker. It owns all that it needs, as it may be abandoned. */
#pragma once

#include "base/buffer.h"
#include "base/workers.h"
#include "symbol/debug_search.h"
#include "symbol/errand.h"

struct search_job {
	struct job job;
	struct debug_search search;
	struct debug_files files;
	char texts[];
};

/* Takes the errand's root, and is tagged with the errand. The lists are as in `struct debug_search`. */
struct search_job *search_job_new(struct errand *errand, const struct buffer *debug_dirs,
                                  const char *cache_dir);

/* Closes the files that it has found on workers, and frees it. */
void search_job_dismiss(struct search_job *job, struct workers *workers);
