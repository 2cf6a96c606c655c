/* The options that say what to profile, for every command that does. */
#pragma once

#include "base/array.h"
#include "capture/capture.h"
#include "cli/options.h"

/* All zeros: nothing is given. */
struct scope_settings {
	struct pid_list {
		uint32_t *items;
		size_t count, capacity;
	} pids;
	const char *comm, *cgroup, *unit;
	bool all;

	/* What scope_settings_resolve() has found. */
	struct pid_list processes;
	char *cgroup_dir;
};

extern const struct option scope_options[];

void scope_settings_done(struct scope_settings *settings);
bool scope_settings_given(const struct scope_settings *settings);

/* Checks the usage alone, without looking for the targets. */
int scope_settings_check(const struct scope_settings *settings, struct error *err);

/*
 * The scope borrows from the settings, and is SCOPE_ALL if none is given. Fails with -EINVAL for wrong
 * usage, and with another code for a target that is not there or a /proc that is not ours.
 */
int scope_settings_resolve(struct scope_settings *settings, struct capture_scope *ret, struct error *err);

/* Parsers for `struct option`. */
int option_sampler(const char *value, void *field, struct error *err); /* enum sampler_choice */
int option_event(const char *value, void *field, struct error *err);   /* const char * */
