/* The agent's settings as flags, EVERPROF_* variables and a file make them. See docs/configuration.md. */
#pragma once

#include "cli/agent/agent_settings.h"

struct agent_config {
	struct agent_settings settings; /* borrows from the assignments */
	struct assignments assignments; /* those that count */
	uint64_t file_hash;
};

void agent_config_free(struct agent_config *config);
DEFINE_SCOPED(struct agent_config *, agent_config_free)

/* Appends the file's contents. Only at the start may it be a pipe or a device. May block. */
int agent_config_read_file(const char *path, bool at_start, struct buffer *text, struct error *err);

/*
 * `given` holds the flags and variables, and is copied. `text` is the file at `path`, or NULL for none. A
 * fault in the file counts even where a flag overrides it. May block.
 */
int agent_config_new(const struct assignments *given, const char *path, const struct buffer *text,
                     struct agent_config **ret, struct error *err);

/*
 * Adds the variables to the flags in `given`, and makes the first configuration from those and the file
 * that `path` or else they name.
 */
int agent_config_load(struct assignments *given, const char *path, struct agent_config **ret,
                      struct error *err);

/* Appends the keys that differ and that a reload cannot change, separated by commas. */
void agent_config_list_restart_keys(const struct agent_config *a, const struct agent_config *b,
                                    struct buffer *out);
