/* The labels of a process's profiles. */
#pragma once

#include "label/verdict.h"
#include "object/object.h"
#include "process/process.h"
#include "profile/labels.h"

/* The cgroup's path and the executable may be NULL. Returns 0 or -ENOMEM. */
int process_labels_add(struct labels *labels, const struct process *process, const char *cgroup_path,
                       const struct object *executable);

/* Those labels, the host's, and the __meta_process_ labels that the rules read. These may be NULL too. */
int subject_init(struct subject *subject, const struct process *process, const char *cgroup_path,
                 const struct object *executable, const struct relabel_rules *rules);

/* Reads KEY=VALUE, as a user gives it. */
int labels_parse_assignment(struct labels *labels, const char *text, struct error *err);
