/* The files of code that a command will map when it starts, foretold from their headers. All of it blocks. */
#pragma once

#include <stdbool.h>

#include "base/array.h"

struct startup_file {
	char *path; /* absolute, and without symbolic links */
	bool is_library;
	bool may_start_processes; /* as far as its imports tell */
	bool may_bring_code;      /* likewise, by running a program or loading a library */
};

/* All zeros is empty. A file that is missed or never mapped is no error. */
struct startup_files {
	struct startup_file *items;
	size_t count, capacity;
};

void startup_files_done(struct startup_files *files);

/* Adds the command's program or its #! interpreter, then LD_PRELOAD and all the libraries that they need. */
void startup_files_find(char *const *command, struct startup_files *files);

/* The same for one program, which is sought in PATH unless its name has a slash. Returns whether it is ELF.
 */
bool startup_files_add_program(struct startup_files *files, const char *name);
