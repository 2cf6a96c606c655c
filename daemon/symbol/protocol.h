/*
 * What the symbolizer and its child say to each other over a stream socket, which is the child's
 * standard input. The daemon sends a question with descriptors attached, then its addresses. The child
 * sends the size of its reply in 32 bits, then:
 *
 *   detail, problem, and for each address a count of lines, each of them
 *   name, system name, file, line, column, start line
 *
 * A query for functions has its patterns in the place of the addresses, padded with NULs. The reply is:
 *
 *   detail, problem, whether there are more, and up to its end for each function
 *   name, fitness, patterns, file offset, ELF address, whether it is Go
 *
 * Numbers are ULEB128 and texts end in a NUL. An empty name stands for the system name.
 */
#pragma once

#include <stdint.h>

#include "base/file.h"

#define SYMBOL_CHILD_COMMAND "symbol-child"
#define SYMBOL_CHILD_THRIFTY "thrifty" /* may follow its first argument, which is its budget in bytes */

enum {
	QUESTION_MAX_ADDRESSES = 1024,
	REPLY_MAX_BYTES = 8 << 20,
	ANSWER_MAX_LINES = 128,
	SYMBOL_TEXT_MAX_BYTES = 8192, /* with the NUL */
	CHILD_READY = 'R',            /* the first byte that the child sends, once it is confined */
	CHILD_EXIT_NO_MEMORY = 12,
	CHILD_KEEP_SECONDS = 60, /* for which it remembers a file that is not asked about */
};

enum question_file {
	QUESTION_BINARY,
	QUESTION_DEBUG,
	QUESTION_SHARED,
	QUESTION_FILE_COUNT,
};

enum question_kind {
	QUESTION_FORGET, /* gets no reply */
	QUESTION_SYMBOLS,
	QUESTION_LINES,
};

enum query_flag {
	QUERY_FUNCTIONS = 1 << 0,
	QUERY_INLINED = 1 << 1,
	QUERY_NEAR = 1 << 2,
	QUERY_ONLY_EXPORTS = 1 << 3,
};

struct question {
	uint64_t file_id;
	uint64_t base;
	struct file_stamp stamps[QUESTION_FILE_COUNT]; /* a file that has changed since is not used */
	uint32_t address_count;
	uint16_t kind;
	uint16_t attached; /* a bit for each `enum question_file` whose descriptor comes along, in that order
	                    */
	uint64_t query;    /* enum query_flag */
};
