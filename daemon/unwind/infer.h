/* Works out a frame rule from machine code that has no unwind data. Addresses are ELF addresses. */
#pragma once

#include "object/frame_rule.h"
#include "unwind/explorer.h"

enum epilogue_mode {
	EPILOGUE_FROM_PC,
	EPILOGUE_FROM_RETURN_ADDRESS,
	EPILOGUE_WITHOUT_FRAME, /* from a PC that no prologue leads to, so that a computed jump may be a way
	                           out */
};

/* From what the code does between this address and its return. */
bool infer_from_epilogue(struct explorer *explorer, struct code_reader *reader, uint64_t address,
                         enum epilogue_mode mode, struct frame_rule *ret);

/* From what a function that starts at `start` does on its way to the instruction that holds this address. */
bool infer_from_start(struct explorer *explorer, struct code_reader *reader, uint64_t start, uint64_t address,
                      struct frame_rule *ret);

enum prologue_finding {
	PROLOGUE_NONE,
	PROLOGUE_TOO_FAR,   /* the function is longer than the search */
	PROLOGUE_BY_SWITCH, /* the nearest leads to a computed jump, and the rule is that jump's */
	PROLOGUE_REACHES,
};

/* The same, for the nearest code before the address that looks like the start of a function with a frame. */
enum prologue_finding infer_from_prologue(struct explorer *explorer, struct code_reader *reader,
                                          uint64_t address, uint64_t *ret_start, struct frame_rule *ret);
