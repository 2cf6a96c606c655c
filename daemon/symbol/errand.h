/* A request on its way through the symbolizer, with the reply that it will get. */
#pragma once

#include "base/workers.h"
#include "symbol/debug_search.h"
#include "symbol/symbolizer.h"

enum {
	SYMBOLIZER_MAX_PENDING = 128 /* errands and uncollected replies. Each errand holds descriptors. */
};

/* The part that goes to a worker, and is lost if that hangs. */
struct search_job {
	struct job job;
	struct debug_search search; /* its descriptors and texts are the job's own */
	struct debug_files files;
	char texts[];
};

struct errand {
	struct symbol_reply *reply;
	struct search_job *job; /* NULL for the kernel, and while a worker has it */
	int64_t asked_ns;
	bool has_record; /* in the file service, which lacks one only when out of memory */
	char path[];
};

/* `debug_dirs` is as in `struct debug_search`. */
int errand_new(const struct symbol_request *request, const char *debug_dirs, const char *cache_dir,
               struct errand **ret);

/* Closes descriptors, and so may block. Takes NULL. */
void errand_free(struct errand *errand);
DEFINE_SCOPED(struct errand *, errand_free)

/* Closes the job's descriptors on workers, and frees it. */
void search_job_dismiss(struct search_job *job, struct workers *workers);
