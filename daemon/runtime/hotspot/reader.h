/*
 * A JVM's memory, read on a worker through a few cached blocks. Failure is sticky and a failed read yields
 * zeros: read a whole structure, then check once.
 */
#pragma once

#include "base/cursor.h"

enum {
	JVM_BLOCK_BYTES = 4096, /* a read costs more for being made than for its size */
	JVM_CACHED_BLOCKS = 61, /* a prime, since much lies at round addresses */
};

struct jvm_field {
	uint32_t offset;
	uint8_t size; /* 0 if this JVM has no such field */
};

/* As process_memory_read(). */
typedef int jvm_read_function(void *context, uint64_t address, void *bytes, size_t size);

struct jvm_reader {
	jvm_read_function *read;
	void *context;

	bool failed; /* the caller may clear it */
	int lost;    /* -ESRCH, -EACCES or -EMFILE once nothing more can be read */
	uint64_t addresses[JVM_CACHED_BLOCKS];
	uint8_t blocks[JVM_CACHED_BLOCKS][JVM_BLOCK_BYTES];
};

void jvm_reader_init(struct jvm_reader *reader, jvm_read_function *read, void *context);

void jvm_read(struct jvm_reader *reader, uint64_t address, void *bytes, size_t size);

/* What is there now, whatever was read before. */
void jvm_read_afresh(struct jvm_reader *reader, uint64_t address, void *bytes, size_t size);

/* Cuts the text short if it does not fit. */
void jvm_read_text(struct jvm_reader *reader, uint64_t address, char *text, size_t size);

uint64_t jvm_read_number(struct jvm_reader *reader, uint64_t address, size_t size);

static inline uint64_t jvm_read_word(struct jvm_reader *reader, uint64_t address)
{
	return jvm_read_number(reader, address, sizeof(uint64_t));
}

static inline uint64_t jvm_read_field(struct jvm_reader *reader, uint64_t object, struct jvm_field field)
{
	return jvm_read_number(reader, object + field.offset, field.size);
}

/* Consumes a number in HotSpot's UNSIGNED5 coding, which since release 20 avoids the byte 0. */
uint32_t jvm_unsigned5(struct cursor *cursor, unsigned release);
