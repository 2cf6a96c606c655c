/* As much of Thrift's compact protocol as Parquet's metadata needs. Fields go in rising order. */
#pragma once

#include "base/buffer.h"

enum thrift_type {
	THRIFT_TRUE = 1,
	THRIFT_I32 = 5,
	THRIFT_I64 = 6,
	THRIFT_BINARY = 8,
	THRIFT_LIST = 9,
	THRIFT_STRUCT = 12,
};

/* In place of a field's number: the outermost struct, or an element of a list. */
enum {
	THRIFT_BARE = 0
};

/* Set `out` and leave the rest zero. */
struct thrift {
	struct buffer *out;
	unsigned depth;
	unsigned last_field[8]; /* by depth */
};

void thrift_begin(struct thrift *thrift, unsigned field);
void thrift_end(struct thrift *thrift);

void thrift_true(struct thrift *thrift, unsigned field);
void thrift_i32(struct thrift *thrift, unsigned field, uint32_t number);
void thrift_i64(struct thrift *thrift, unsigned field, uint64_t number);
void thrift_text(struct thrift *thrift, unsigned field, const char *text);

/* Exactly `count` bare elements must follow. */
void thrift_list(struct thrift *thrift, unsigned field, enum thrift_type type, size_t count);
