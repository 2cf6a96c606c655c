/* Reads an object's machine code by ELF address. */
#pragma once

#include "unwind/instruction.h"
#include "unwind/unwind.h"

enum {
	CODE_READER_BYTES = 512
};

/* Starts as zeros but for `code`. Whatever is concluded from it is void if `error` is set in the end. */
struct code_reader {
	const struct code *code;
	int error; /* the first, as source_fetch() gives it */
	uint64_t address, size;
	uint8_t bytes[CODE_READER_BYTES];
};

/* Up to `size` bytes, which is at most 128; fewer where the code ends. Valid until the next call. */
struct cursor code_reader_bytes(struct code_reader *reader, uint64_t elf_address, size_t size);

bool code_reader_decode(struct code_reader *reader, uint64_t elf_address, struct instruction *ret);
bool code_reader_matches(struct code_reader *reader, uint64_t elf_address, const void *bytes, size_t size);

/* Whether control comes from one address to another in a straight line. */
bool code_reader_runs_into(struct code_reader *reader, uint64_t from, uint64_t to);

/* Takes in the result of some other look-up in the same object, in case a read failed in it. */
void code_reader_note(struct code_reader *reader, int result);

/* Whether the call frame information covers an address. */
bool code_reader_is_described(struct code_reader *reader, uint64_t elf_address);
