/* The names of output files. */
#pragma once

#include "base/buffer.h"
#include "profile/batch.h"

/* Appends the pattern with %h, %p, %q{VARIABLE} and %% replaced. -EINVAL is wrong usage. */
int output_path_expand(const char *pattern, struct buffer *out, struct error *err);

/* Appends COMM.PID, or COMM if processes share the profile, made safe for a file system and a shell. */
void output_path_append_process(const struct labelled_profile *process, struct buffer *out);
