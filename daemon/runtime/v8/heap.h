/*
 * Reads V8's objects out of a running process, on a worker. Objects are tagged pointers. What cannot be
 * read yields 0, which is neither an object nor of any type, so a chain of reads needs one check at its end.
 */
#pragma once

#include "base/buffer.h"
#include "runtime/v8/layout.h"

enum {
	V8_HEAP_BLOCKS = 64,
	V8_HEAP_BLOCK_BYTES = 256,
	V8_NO_TYPE = -1,
	V8_WORD_BYTES = 8,
};

/* Starts as zeros but for the first three. */
struct v8_heap {
	const struct v8_layout *layout;
	int (*read)(void *context, uint64_t address, void *bytes, size_t size); /* as process_memory_read() */
	void *context;

	int failure; /* -ESRCH or -EACCES once nothing more can be read */
	uint64_t bytes_left;
	uint64_t block_addresses[V8_HEAP_BLOCKS];
	uint8_t blocks[V8_HEAP_BLOCKS][V8_HEAP_BLOCK_BYTES];
};

/* Later reads see the process as it is then. */
void v8_heap_forget(struct v8_heap *heap);

/* Counts against `bytes_left`. */
bool v8_heap_read(struct v8_heap *heap, uint64_t address, void *bytes, size_t size);

uint64_t v8_field(struct v8_heap *heap, uint64_t object, uint64_t offset);
uint32_t v8_field32(struct v8_heap *heap, uint64_t object, uint64_t offset);
int32_t v8_smi_field(struct v8_heap *heap, uint64_t object, uint64_t offset);
int32_t v8_type(struct v8_heap *heap, uint64_t object);

/* The field if it is an object of that type, else 0. */
uint64_t v8_typed_field(struct v8_heap *heap, uint64_t object, uint64_t offset, int32_t type);

/* Of any kind of fixed array. A weak reference comes as a strong one. */
uint64_t v8_element(struct v8_heap *heap, uint64_t array, uint64_t index);

/* These append the object's bytes, and return false if it is something else or too long. */
bool v8_read_byte_array(struct v8_heap *heap, uint64_t array, struct buffer *bytes);
bool v8_read_bytecode(struct v8_heap *heap, uint64_t bytecode, struct buffer *bytes);
