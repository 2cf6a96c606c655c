/* Finds out which types of profile this host allows, by loading their BPF programs. No probe is set. */
#pragma once

#include "capture/capture.h"

/* Returns -ENOTSUP if some are missing. The message then lists them, with each reason once. */
int type_trials_run(struct capture *capture, struct error *err);
