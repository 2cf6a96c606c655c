/* The stacks of all goroutines, read one by one while the program runs on. */
#pragma once

#include "pipeline/sources/go/findings.h"
#include "pipeline/sources/go/program.h"

enum {
	/* Of more, each is read by chance and stands for several. Those that have ended count too. */
	GO_MAX_GOROUTINES_READ = 65536,
	GO_MAX_GOROUTINES = 1 << 22,
};

/* Fails as process_memory_read() does, with -ENOMEM, or with -EAGAIN if the list kept moving. */
int go_goroutines_read(struct go_program *program, struct go_findings *findings);
