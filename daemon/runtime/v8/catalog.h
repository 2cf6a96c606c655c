/* The functions and code that are known of one process, and the questions that are out about others. */
#pragma once

#include "runtime/runtime.h"
#include "runtime/v8/lookup.h"

/* All zeros is empty. One lookup is out at a time, and has the scripts meanwhile. */
struct v8_catalog {
	struct map functions;
	ARRAY(struct v8_code *) codes; /* by address; they do not overlap */
	size_t bytes;

	struct map asked; /* by a question's key: samples up to which time need not ask it again */
	struct v8_questions unsent;
	struct v8_scripts scripts;
	bool is_lookup_out;
	int failure; /* as a v8_heap's */
	int64_t swept_ns;
};

void v8_catalog_done(struct v8_catalog *catalog);

/* These give NULL or what stays valid until the next answer or sweep. */
const struct v8_known_function *v8_catalog_function(struct v8_catalog *catalog, uint64_t key, int64_t now_ns);
const struct v8_code *v8_catalog_code(struct v8_catalog *catalog, uint64_t address, int64_t now_ns);

/* Returns whether an answer will come. None does if it was asked since the sample, or has just failed. */
bool v8_catalog_ask(struct v8_catalog *catalog, const struct v8_question *question, int64_t sample_ns);

void v8_catalog_send(struct v8_catalog *catalog, struct runtime_instance *instance,
                     const struct v8_layout *layout);
void v8_catalog_take_answers(struct v8_catalog *catalog, struct v8_lookup *lookup);

/* Drops what has not been used for a while. */
void v8_catalog_sweep(struct v8_catalog *catalog, int64_t now_ns);
