/* Prometheus's relabel_configs: rules that rewrite a set of labels, or drop what it belongs to. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "profile/labels.h"

/* A rule as it is written. NULL and 0 stand for a key that is not given. */
struct relabel_config {
	const char *const *source_labels;
	size_t source_label_count;
	const char *separator, *regex, *target_label, *replacement, *action;
	uint64_t modulus;
};

/* All zeros is no rules. They belong to one thread at a time. */
struct relabel_rules {
	struct relabel_rule **items;
	size_t count, capacity;
};

/* Checks and copies a rule. On -EINVAL, *ret_key names the key at fault. */
int relabel_rules_add(struct relabel_rules *rules, const struct relabel_config *config, const char **ret_key,
                      struct error *err);
void relabel_rules_done(struct relabel_rules *rules);

/* Whether a label of this name can make a difference to the result, were it removed afterwards. */
bool relabel_rules_read(const struct relabel_rules *rules, const char *key);

/* Sets each label that a rule names as a source or a target to "yes". Returns 0 or -ENOMEM. */
int relabel_rules_list_keys(const struct relabel_rules *rules, struct labels *keys);

enum relabel_outcome {
	RELABEL_KEEP,
	RELABEL_DROP,
	RELABEL_UNDECIDED, /* kept so far, but an exclusion hangs on a label that may yet change */
};

/* Setting one of these can exclude a process, as a drop does. */
#define LABEL_PROFILE "__profile__"
#define LABEL_TYPES "__types__"

/*
 * Applies the rules in order. Returns an enum relabel_outcome, or a negative errno.
 *
 * `certain` is NULL if the labels are complete. Otherwise its keys name the labels that are final,
 * present or not, and it is updated as the rules go; an exclusion that reads any other is passed over.
 */
int relabel_apply(const struct relabel_rules *rules, struct labels *labels, struct labels *certain,
                  struct error *err);
