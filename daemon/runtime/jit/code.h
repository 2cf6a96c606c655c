/* What a JIT has said of one function. It never changes, and offsets count from the function's start. */
#pragma once

#include "base/cursor.h"
#include "runtime/jit/name.h"

enum {
	JIT_MAX_CODE_BYTES = 256 << 20,
	JIT_MAX_NAME_BYTES = 2048,
	JIT_MAX_FRAMELESS = 64,
};

struct jit_line {
	uint32_t offset; /* from here up to the next one */
	uint32_t line;   /* 0 if the code is of no line */
	uint32_t file;   /* where its text starts in `files` */
};

struct jit_code {
	unsigned references;
	uint32_t memory_bytes;
	struct jit_name name;

	const struct jit_line *lines; /* by offset */
	const char *files;
	const uint8_t *eh_frame;
	const uint32_t *frameless; /* the places where the return address is on top of the stack */
	uint32_t line_count, eh_frame_bytes, frameless_count;
	uint32_t eh_frame_offset; /* where its relative addresses take it to be */
	bool starts_with_frame;   /* its first instructions set up a frame pointer */
};

/* All but the symbol may be empty. */
struct jit_code_parts {
	struct cursor symbol, lines, files, eh_frame;
	uint32_t eh_frame_offset;
	struct cursor instructions;
};

/* Copies the parts. Returns NULL for a symbol that is no text, and when out of memory. */
struct jit_code *jit_code_new(const struct jit_code_parts *parts);
struct jit_code *jit_code_ref(struct jit_code *code);
void jit_code_unref(struct jit_code *code);

/* Returns NULL if the offset has no line. */
const struct jit_line *jit_code_line(const struct jit_code *code, uint64_t offset);

/* One thing that a file reports. Times are monotonic. */
struct jit_change {
	uint64_t start, size;
	struct jit_code *code; /* owned; NULL if it is moved here, or has no usable name */
	uint64_t moved_from;   /* or 0 */
	int64_t time_ns;       /* or 0 if the file does not say */
};

struct jit_changes {
	struct jit_change *items;
	size_t count, capacity;
};

/* Takes the code. Returns 0 or -ENOMEM. */
int jit_changes_add(struct jit_changes *changes, struct jit_change change);
void jit_changes_done(struct jit_changes *changes);

static inline bool jit_range_is_sane(uint64_t start, uint64_t size)
{
	return start && size && size <= JIT_MAX_CODE_BYTES && start <= INT64_MAX;
}
