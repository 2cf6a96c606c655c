/* The labels of a process's profiles. */
#pragma once

#include "object/object.h"
#include "process/process.h"
#include "profile/labels.h"

/* The labels that all of this host's profiles have: `host`. Returns 0 or -ENOMEM. */
int host_labels_add(struct labels *labels);

/* The cgroup's path and the executable may be NULL. Returns 0 or -ENOMEM. */
int process_labels_add(struct labels *labels, const struct process *process, const char *cgroup_path,
                       const struct object *executable);

/* Reads KEY=VALUE, as a user gives it. */
int labels_parse_assignment(struct labels *labels, const char *text, struct error *err);
