/*
 * The code objects that samples have described, of all processes, by the sampler's keys. What is kept
 * here is put into the sampler's set of known contents, and is then no longer sent.
 */
#pragma once

#include "base/cursor.h"
#include "base/map.h"

#include "python_sample.h"

struct python_code {
	char *name, *file; /* UTF-8 */
	uint32_t first_line;
	bool has_whole_table;

	/* Before 3.11, `name` lacks the class until a worker has looked for it. */
	enum {
		CLASS_SETTLED,
		CLASS_UNASKED,
		CLASS_ASKED
	} class_state;
	int64_t asked_ns;
	uint64_t address, globals_address;

	uint32_t latest_instruction, latest_line; /* spares most searches of the table */
	uint32_t table_bytes;
	uint8_t table[];
};

/*
 * When `current` is full it becomes `retired`, which is freed once no sample that relies on it can be left.
 * What is used meanwhile moves back. All zeros but for `known` is empty.
 */
struct python_codes {
	struct seen_set *known;
	struct map current, retired;
	size_t current_bytes, retired_bytes;
	int64_t retired_until_ns;
};

void python_codes_done(struct python_codes *codes);

/* NULL if there is none. Results are valid until the next sweep. */
struct python_code *python_codes_get(struct python_codes *codes, uint64_t key);

/* Takes in a struct python_description. NULL if it is garbage, or there is no room. */
struct python_code *python_codes_add(struct python_codes *codes, uint64_t key, struct cursor description);

void python_codes_sweep(struct python_codes *codes, int64_t now_ns);

/* 0 if it is not known. */
uint32_t python_code_line(struct python_code *code, unsigned minor, uint32_t instruction);
