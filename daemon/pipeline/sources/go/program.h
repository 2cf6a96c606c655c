/* A running Go program as a worker sees it: its memory, its variables and its code. All of it blocks. */
#pragma once

#include "base/map.h"
#include "pipeline/sources/go/release.h"
#include "pipeline/sources/go/variables.h"
#include "process/memory.h"

struct go_program {
	struct process_memory *memory; /* borrowed */
	struct go_build_info build;
	struct go_layout layout;
	struct go_variables variables;
	uint64_t bias, entry_address;

	struct file_source file;
	struct go_table *table;
	struct map places; /* by runtime address */
};

#define GO_PROGRAM_NONE ((struct go_program){ .file.fd = -1 })

/*
 * `directory_fd` is its /proc/PID. -ENOENT: it is no Go program, and its memory was not opened. -ENOTSUP:
 * `build` tells of a release that is not known, or is empty for one before 1.18. -EBADMSG: its table is
 * damaged. -EACCES: we may not read its file. -ESRCH: it has ended.
 */
int go_program_open(struct go_program *program, int directory_fd, struct process_memory *memory);
void go_program_done(struct go_program *program);

/* The word at an ELF address. Fails as process_memory_read() does. */
int go_program_variable(const struct go_program *program, uint64_t elf_address, uint64_t *ret);

/* What the function table says about an instruction. */
struct go_place {
	bool is_known; /* otherwise all else is zeros */
	bool is_entry, is_outermost;
	bool is_wrapper;      /* and so are all the functions that are inlined here */
	bool is_runtime;      /* the innermost of those is the runtime's */
	bool interrupts;      /* no call left its return address */
	bool is_user_start;   /* of the runtime, but a goroutine that starts in it is the program's */
	bool runs_finalizers; /* such a goroutine is the program's while it runs the program's code */
	int32_t frame_bytes;
	uint64_t call_site; /* if the innermost function is inlined: where its caller seems to call it */
};

/* `address` is a runtime address. */
struct go_place go_program_place(struct go_program *program, uint64_t address);
