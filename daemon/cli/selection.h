/* The options that select from a store. */
#pragma once

#include "base/buffer.h"
#include "cli/options.h"
#include "store/selection.h"

struct selection_settings {
	const char *store; /* NULL for the default */
	struct text_list matches;
	const char *from, *to, *type;
};

void selection_settings_done(struct selection_settings *settings);

/* --store, --match, --from, --to and --type, for a struct selection_settings. */
extern const struct option selection_options[];

/* --base-match, --base-from and --base-to, for a second one. */
extern const struct option base_selection_options[];

/* Whether any of the options other than --type was given. */
bool selection_settings_given(const struct selection_settings *settings);

const char *selection_settings_store(const struct selection_settings *settings);

/* `default_type` stands in for --type; NULL selects all types. -EINVAL is wrong usage. */
int selection_resolve(const struct selection_settings *settings, const char *default_type,
                      struct selection *ret, struct error *err);

/*
 * The base of a comparison. It has the types of `settings`, its range unless the base has one of its
 * own, and its matchers on the keys that the base does not match on.
 */
int selection_resolve_base(const struct selection_settings *base, const struct selection_settings *settings,
                           const char *default_type, struct selection *ret, struct error *err);

/* Appends, for people: cpu profiles with a=b from 2026-04-22T14:05:00+02:00 to the newest. */
void selection_describe(const struct selection *selection, struct buffer *out);

/* Logs that description. */
void selection_echo(const struct selection *selection);
