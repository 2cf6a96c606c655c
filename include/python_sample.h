/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the sampler is told of CPython, and the section that it adds to a sample in return. */
#pragma once

#include "managed.h"

enum {
	PYTHON_MAX_FRAMES = 1024,
	PYTHON_MAX_NAME_BYTES = 256,
	PYTHON_MAX_FILE_BYTES = 1024,
	PYTHON_MAX_TABLE_BYTES = 16384,
};

/* Offsets into CPython's structures. What a version lacks is 0. */
struct python_offsets {
	__u16 runtime_interpreters;
	__u16 interpreter_next, interpreter_threads;
	__u16 thread_next, thread_interpreter, thread_id;
	__u16 thread_frame; /* in 3.11 and 3.12 it leads to a _PyCFrame */
	__u16 cframe_frame, cframe_previous;
	__u16 frame_previous, frame_code, frame_instruction, frame_owner, frame_globals;
	__u16 frame_copy_index, code_copies; /* a free-threaded build has bytecode for each thread */
	__u16 code_name, code_file, code_first_line, code_lines, code_instructions;
	__u16 object_type, type_name;
	__u16 bytes_size, bytes_data;
	__u16 text_length, text_state, text_ascii_data, text_wide_data;
};

struct python_layout {
	__u16 minor; /* the 12 of 3.12 */
	__u16 is_free_threaded;
	__u16 text_kind_bit; /* in a string's state: three bits of width, then "compact", then "ASCII" */
	__u16 c_stack_owner; /* from this owner on, a frame only marks an entry from C */
	struct python_offsets at;
};

struct python_settings {
	struct python_layout layout;
	__u32 layout_id;
	__u64 secret;          /* so that no process can forge the key of another's code */
	__u64 runtime_address; /* of _PyRuntime; 0 in an entry for an executable's name */
};

_Static_assert(sizeof(struct python_settings) <= MANAGED_SETTINGS_WORDS * sizeof(__u64), "the settings fit");

/* Records follow it, from the leaf on. */
struct python_section {
	__u32 layout_id;
	__u16 is_by_name; /* the program has no entry of its own */
	__u16 end;        /* enum python_end */
};

enum python_end {
	PYTHON_WHOLE,
	PYTHON_TOO_DEEP,
	PYTHON_BROKEN, /* a link leads nowhere */
	PYTHON_CYCLIC,
};

enum python_record_kind {
	PYTHON_FRAME,      /* the value is the key of its code's description */
	PYTHON_UNREADABLE, /* a frame whose code could not be read */
	PYTHON_ENTRY, /* the value is an address in the native frame that runs the frames before this record
	               */
};

enum {
	PYTHON_NO_INSTRUCTION = 0xffffffff,
};

struct python_record {
	__u64 value;
	__u32 instruction;       /* counted in units of two bytes */
	__u16 kind;              /* enum python_record_kind */
	__u16 description_bytes; /* that follow; 0 if the daemon, or an earlier record, has the description */
};

struct python_text {
	__u16 bytes;
	__u8 character_bytes;
	__u8 is_cut;
};

/*
 * The name, the file and as much of the line table as is needed follow it, each padded to 8 bytes. Its key
 * is a hash of all from `name` on, so it does not matter that a code object's address is reused.
 */
struct python_description {
	__u64 code_address, globals_address;
	struct python_text name, file;
	__u32 first_line;
	__u16 table_bytes, has_whole_table;
};

static inline __u64 python_padded(__u64 bytes)
{
	return (bytes + 7) & ~7ULL;
}
