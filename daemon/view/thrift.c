#include "view/thrift.h"

#include <assert.h>
#include <string.h>

#include "base/arith.h"

enum {
	NIBBLE_MAX = 15
};

static void put_nibbles(struct thrift *thrift, unsigned high, unsigned low)
{
	buffer_append(thrift->out, &(uint8_t){ high << 4 | low }, 1);
}

static void put_field(struct thrift *thrift, unsigned field, enum thrift_type type)
{
	unsigned *last = &thrift->last_field[thrift->depth];

	if (field == THRIFT_BARE)
		return;
	assert(field > *last && field - *last <= NIBBLE_MAX);
	put_nibbles(thrift, field - *last, type);
	*last = field;
}

void thrift_begin(struct thrift *thrift, unsigned field)
{
	assert(thrift->depth + 1 < COUNT_OF(thrift->last_field));
	put_field(thrift, field, THRIFT_STRUCT);
	thrift->last_field[++thrift->depth] = 0;
}

void thrift_end(struct thrift *thrift)
{
	put_nibbles(thrift, 0, 0);
	thrift->depth--;
}

void thrift_true(struct thrift *thrift, unsigned field)
{
	put_field(thrift, field, THRIFT_TRUE);
}

/* The lowest bit of a number is its sign. */
void thrift_i32(struct thrift *thrift, unsigned field, uint32_t number)
{
	put_field(thrift, field, THRIFT_I32);
	buffer_append_uleb128(thrift->out, (uint64_t)number << 1);
}

void thrift_i64(struct thrift *thrift, unsigned field, uint64_t number)
{
	put_field(thrift, field, THRIFT_I64);
	buffer_append_uleb128(thrift->out, number << 1);
}

void thrift_text(struct thrift *thrift, unsigned field, const char *text)
{
	put_field(thrift, field, THRIFT_BINARY);
	buffer_append_uleb128(thrift->out, strlen(text));
	buffer_append_text(thrift->out, text);
}

void thrift_list(struct thrift *thrift, unsigned field, enum thrift_type type, size_t count)
{
	put_field(thrift, field, THRIFT_LIST);
	put_nibbles(thrift, min(count, (size_t)NIBBLE_MAX), type);
	if (count >= NIBBLE_MAX)
		buffer_append_uleb128(thrift->out, count);
}
