/* Finds the language runtimes in processes, and lets them take part in unwinding. */
#pragma once

#include "process/code_finder.h"
#include "runtime/runtime.h"

struct runtimes_options {
	struct capture *capture;
	void *(*name_frame)(void *context, const struct runtime_frame *frame);
	void *context;
	uint64_t table_bytes; /* see runtime_table_bytes(); 0 for no limit */
};

/* Returns NULL when out of memory or descriptors. */
struct runtimes *runtimes_new(const struct runtimes_options *options);
void runtimes_free(struct runtimes *runtimes);
DEFINE_SCOPED(struct runtimes *, runtimes_free)

struct runtimes_walk {
	struct unwinder *unwinder;
	struct unwind_input *input;
	struct code_finder *finder;
	const struct sample *sample;
	bool may_wait;
};

/* As unwind_stack(), with the frames of the process's runtimes. */
void runtimes_unwind(struct runtimes *runtimes, const struct runtimes_walk *walk,
                     struct unwind_result *result);

/* Lets the runtimes submit the jobs that they have put off. Call it before waiting. */
void runtimes_send(struct runtimes *runtimes);

/* Takes in the workers' results, and returns whether there were any. */
bool runtimes_collect(struct runtimes *runtimes);
int runtimes_fd(const struct runtimes *runtimes);

/* Lets go of processes that have ended. Call it every second or so. */
void runtimes_sweep(struct runtimes *runtimes, int64_t now_ns);

/* Forgets all about processes that have no sample in the pipeline, or about all. It is learned again. */
void runtimes_shed(struct runtimes *runtimes, bool all);
