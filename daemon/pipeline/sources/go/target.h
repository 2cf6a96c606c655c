/* A process that is, or may be, a Go program: when it is read, and what becomes of the findings. */
#pragma once

#include "pipeline/sources/go/reader.h"
#include "pipeline/sources/source.h"

struct go_unfiled {
	enum go_type type;
	struct go_findings *findings;
};

struct go_target {
	struct type_source *source;
	struct process *process;
	struct go_reader *reader; /* NULL while a worker has it */
	char comm[COMM_BYTES];
	uint64_t entry_address;
	int64_t first_ns, due_ns;
	bool is_go, was_read;
	bool has_ended;  /* or is given up */
	bool is_outside; /* it has left the scope */
	bool is_last;    /* the latest reading began after the source was told to finish */

	ARRAY(struct go_unfiled) unfiled;          /* findings that await the program's file */
	struct go_findings *states[GO_TYPE_COUNT]; /* the latest that are complete */
	enum go_rate_state rate_states[GO_TYPE_COUNT];
};

/* Takes the reader. Returns NULL when out of memory. */
struct go_target *go_target_new(struct type_source *source, struct process *process,
                                struct go_reader *reader);
void go_target_free(struct go_target *target);

/* For a target that is due. Gives up the reader as a job to be run, or returns NULL and is due later. */
struct job *go_target_begin_reading(struct go_target *target, int64_t now_ns);

/* Takes the reader back. `target_count` targets share the time that a recording may spend. */
void go_target_end_reading(struct go_target *target, struct go_reader *reader, size_t target_count);

/* Adds the changes that were found, as soon as their frames can be placed. */
void go_target_file(struct go_target *target);

/* Adds the states. */
void go_target_end_interval(struct go_target *target, bool is_last);
