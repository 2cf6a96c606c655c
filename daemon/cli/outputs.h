/* Where results go: -o and --format. */
#pragma once

#include "cli/options.h"
#include "profile/batch.h"

struct output_settings {
	struct text_list paths;
	const char *format; /* NULL: by each path's extension */
};

void output_settings_done(struct output_settings *settings);

/* -o, --format and --json, for a struct output_settings. */
extern const struct option output_options[];

struct outputs;

/*
 * Expands the paths and makes sure that each can be written, changing none of them. Without -o
 * the result goes to `default_path`, and an earlier file there becomes .old. -EINVAL is wrong usage.
 * A path without a known extension gets text if `default_path` is "-", and pprof otherwise.
 */
int outputs_new(const struct output_settings *settings, const char *default_path, struct outputs **ret,
                struct error *err);
void outputs_free(struct outputs *outputs);
DEFINE_SCOPED(struct outputs *, outputs_free)

/*
 * The outputs of a further type of profile: NAME.TYPE.EXTENSION for each file of `first`, and DIR/TYPE/
 * for each directory. -EINVAL if they would have to share a stream that can hold only one profile.
 */
int outputs_for_type(const struct outputs *first, const char *type, struct outputs **ret, struct error *err);

/* Whether a path ends in a slash, and so gets a file for each process. */
bool outputs_want_processes(const struct outputs *outputs);

/*
 * Replaces each file with a complete one, and goes on after a failure. `processes` may be NULL
 * unless it is wanted. A checkpoint is an early result that a later call replaces: it skips
 * standard output, pipes and devices.
 */
int outputs_write(struct outputs *outputs, const struct profile *merged,
                  const struct profile_batch *processes, bool checkpoint, struct error *err);

/* The expanded paths, separated by commas. */
const char *outputs_describe(const struct outputs *outputs);

/*
 * Has `print` make the text and JSON outputs, in place of the usual report. For standard output it
 * gets stdout itself, so that it can see the terminal.
 */
typedef int output_printer(FILE *out, bool json, void *context, struct error *err);
void outputs_set_printer(struct outputs *outputs, output_printer *print, void *context);

/* Whether some output is neither text nor JSON. If none is and there is a printer, `merged` may be NULL. */
bool outputs_want_profile(const struct outputs *outputs);
