/*
 * Makes a new configuration when the file changes, or on request. A worker reads the file and compares its
 * contents: every second, which also sees a change over NFS, unless the kernel can vouch that there was none.
 * All functions belong to one thread, and none waits.
 */
#pragma once

#include "cli/agent/agent_config.h"

struct config_watch;

/* `given` and `first`, whose file is watched, must outlive it. */
int config_watch_new(const struct assignments *given, const struct agent_config *first,
                     struct config_watch **ret, struct error *err);
void config_watch_free(struct config_watch *watch);

/* Call config_watch_step() when this is readable, by this monotonic time, and once a second. */
int config_watch_fd(const struct config_watch *watch);
int64_t config_watch_deadline_ns(const struct config_watch *watch);

/* Has the file read now. A result follows even if nothing has changed. */
void config_watch_request(struct config_watch *watch);

/* Returns 0 for no news, 1 with a new configuration, or why there is none: once for each state of the file.
 */
int config_watch_step(struct config_watch *watch, struct agent_config **ret, struct error *err);
