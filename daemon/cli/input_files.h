/* Profiles from files, cut by --from, --to and --match. */
#pragma once

#include "cli/selection.h"
#include "profile/profile.h"

struct profile_list {
	struct profile **items;
	size_t count, capacity;
};

void profile_list_done(struct profile_list *list);

/* Takes the profile, also on failure. */
int profile_list_add(struct profile_list *list, struct profile *profile, struct error *err);

/* Whether the options select from a store. Offsets such as --from 1.5s make sense only for files. */
bool settings_name_store(const struct selection_settings *settings);

/* Finds wrong usage of the options with files before any is read. */
int input_files_check(const struct selection_settings *settings, struct error *err);

/*
 * Reads and cuts one file. 1.5s counts from the file's start and -1.5s from its end. `ret_offset_ns`
 * may be NULL, and gets how far into the file the result starts.
 */
int input_file_read(const char *path, const struct selection_settings *settings, struct profile **ret,
                    int64_t *ret_offset_ns, struct error *err);

/* The sum of such files. It holds only two of them in memory at a time. */
int input_files_merge(const struct text_list *paths, const struct selection_settings *settings,
                      struct profile **ret, int64_t *ret_offset_ns, struct error *err);

/* Appends, for people: a.pb.gz and 4 more. */
void input_files_describe(const struct text_list *paths, struct buffer *out);
