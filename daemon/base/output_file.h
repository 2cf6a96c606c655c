/*
 * Files that a user asked for. A regular file is replaced in one step, and only by a complete one.
 * A new file is private, and under sudo it belongs to the calling user. "-" is standard output;
 * it, devices and FIFOs are written in place. A symbolic link or a FIFO that someone else may have
 * planted is refused: see base/output_place.h.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

enum output_file_flag {
	OUTPUT_KEEP_OLD = 1,     /* an earlier file becomes PATH.old */
	OUTPUT_SKIP_STREAMS = 2, /* do nothing if the path would be written in place */
	OUTPUT_NO_SYNC = 4,      /* do not wait for the disk: for one of many files */
};

/* Whether output_file_write() can be expected to work. Changes nothing. */
int output_file_check(const char *path, struct error *err);

int output_file_write(const char *path, const void *bytes, size_t size, unsigned flags, struct error *err);

/* Opens or creates a file for appending, by the same rules, and returns the descriptor. */
int output_file_open_append(const char *path, struct error *err);

/* Whether output_directory_make() and writing into the directory can be expected to work. */
int output_directory_check(const char *path, struct error *err);

/* Creates the directory and its parents where they are missing, by the same rules. */
int output_directory_make(const char *path, struct error *err);
