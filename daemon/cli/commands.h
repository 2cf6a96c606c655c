/* The commands. Each gets its own name as argv[0] and returns the exit status. */
#pragma once

#include <stdlib.h>

#include "base/log.h"

#define EVERPROF_VERSION "0.1.0"
#define DEFAULT_STORE_DIR "/var/lib/everprof"

enum {
	EXIT_USAGE = 2,
	EXIT_REGRESSION = 3,
	/* When everprof runs a command, the lower numbers are that command's. */
	EXIT_OWN_FAILURE = 125,
	EXIT_NOT_EXECUTABLE = 126,
	EXIT_NOT_FOUND = 127,
};

/* Logs the error and returns the status. */
static inline int command_fail(int status, const struct error *err)
{
	log_error("%s", err->message);
	return status;
}

/* The same for a negative errno, of which -EINVAL is wrong usage. */
static inline int command_fail_by_code(int code, const struct error *err)
{
	return command_fail(code == -EINVAL ? EXIT_USAGE : EXIT_FAILURE, err);
}

int command_agent(int argc, char **argv);
int command_record(int argc, char **argv);
int command_diff(int argc, char **argv);
int command_doctor(int argc, char **argv);
int command_export(int argc, char **argv);
int command_list(int argc, char **argv);
int command_report(int argc, char **argv);
int command_serve(int argc, char **argv);
int command_top(int argc, char **argv);
int command_url(int argc, char **argv);
