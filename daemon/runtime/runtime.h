/*
 * What a language runtime implements, and what it may call. A new one is a folder beside this file and a
 * line in registry.c. All runs on the sampling thread and never waits: what needs the process's memory
 * is a job for a worker, and meanwhile the runtime answers -EAGAIN and gets the same sample again later.
 * Samples that waited come out of order.
 */
#pragma once

#include "base/workers.h"
#include "process/memory.h"
#include "profile/profile.h"
#include "unwind/managed.h"

#include "managed.h"

/* One runtime in one process. It is the first member of the runtime's own state, which starts as zeros. */
struct runtime_instance {
	const struct runtime *runtime;
	struct process *process;
	struct process_memory *memory; /* a job takes a reference of its own */
	struct code code;              /* the file that has the marker, if the runtime has one */
	void *shared;                  /* see shared_new() */

	/* For the sample at hand, from begin() to finish(). Without `may_wait`, make do with placeholders. */
	const struct sample *sample;
	const struct process_view *view;
	bool may_wait;

	/* Not the runtime's. */
	struct runtimes *owner;
	struct runtime_instance *next;
	unsigned jobs_out;
};

/* Any of the functions may be NULL. */
struct runtime {
	/*
	 * A process gets an instance if its executable, or a library whose name starts with `library`,
	 * exports `marker`. With no marker, it gets one when it first runs generated code.
	 */
	const char *library, *marker;
	size_t instance_bytes;

	/* Before a stack is walked. Returns 0, -EAGAIN, or another error to stay out of this sample. */
	int (*begin)(struct runtime_instance *instance);

	/* For each frame, from the leaf on; see struct managed_step. The first runtime that does not pass
	 * wins. */
	int (*step)(struct runtime_instance *instance, const struct managed_step *step);

	/* After the walk, to name, insert or remove frames. Returns 0 or -EAGAIN. */
	int (*finish)(struct runtime_instance *instance, struct unwind_result *result);

	/* After a batch of samples, so that one job can ask for what they all need. */
	void (*send)(struct runtime_instance *instance);

	/* A job has finished, and is freed afterwards. It is NULL if it hung and was given up. */
	void (*answer)(struct runtime_instance *instance, struct job *job);

	void (*sweep)(struct runtime_instance *instance, int64_t now_ns); /* about every second */
	void (*done)(struct runtime_instance *instance);

	/* What all instances have in common. It is made before the first sample; NULL means no memory. */
	void *(*shared_new)(struct capture *capture);
	void (*shared_sweep)(void *shared, int64_t now_ns);
	void (*shared_free)(void *shared); /* the capture is gone by then */
};

/* NULL ends it. */
extern const struct runtime *const runtime_registry[];

/* Takes the job. Returns 0, after which answer() is called once; or -EBUSY. */
int runtime_submit(struct runtime_instance *instance, struct job *job);

/* The most memory for what a runtime cannot read again piece by piece, in all processes together. */
uint64_t runtime_table_bytes(const struct runtime_instance *instance);

/* Has the BPF sampler add the runtime's section to the process's samples. -ENOTSUP with the plain sampler. */
int runtime_tell_sampler(struct runtime_instance *instance, const struct managed_program *program);

/* The same for every program whose executable has this one's name, until it is told of on its own. */
int runtime_tell_sampler_of_namesakes(struct runtime_instance *instance,
                                      const struct managed_program *program);

struct runtime_line {
	const char *name, *file; /* neither is NULL */
	uint32_t line, start_line;
};

struct runtime_frame {
	const char *language; /* static text: "python", "java", "javascript"; NULL for a placeholder */
	enum frame_kind kind; /* FRAME_INTERPRETED or FRAME_JIT */
	const struct runtime_line *lines; /* the innermost inlined function first */
	size_t line_count;
};

/* Copies the texts. The result is for an unwind_frame's `named`, in this sample only; NULL without memory. */
void *runtime_name_frame(struct runtime_instance *instance, const struct runtime_frame *frame);
