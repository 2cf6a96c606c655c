/* How a program was started. A process shares it with the children that it forks. */
#pragma once

#include "base/buffer.h"
#include "capture/capture.h"

enum {
	PROGRAM_MAX_ARGUMENT_BYTES = 4096
};

/* Texts are NULL while they are not known. Of the environment, one variable is kept. */
struct program {
	unsigned references;
	char *exe;
	uint64_t exe_address;       /* within its code, or 0 */
	char *exec_name;            /* the path that was given to exec */
	char exec_comm[COMM_BYTES]; /* or "" */
	struct buffer arguments;    /* separated by NULs */
	char *service_variable;     /* OTEL_SERVICE_NAME */
	char *cgroup_lines;         /* from /proc, where the sampler cannot tell */
	bool has_environment;
	bool is_kernel_thread;
	enum {
		DETAILS_UNREAD,
		DETAILS_READING,
		DETAILS_READ
	} details;
};

/* Returns NULL when out of memory. */
struct program *program_new(void);
struct program *program_ref(struct program *program);
void program_unref(struct program *program);

/* These fill in what is not yet known. Programs rewrite their titles, so the first word stands. */
void program_learn_startup(struct program *program, const struct startup *startup);
void program_learn_from(struct program *program, struct program *other);
