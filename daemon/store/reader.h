/*
 * Reads a store, also while an agent writes it. A reader belongs to one thread, and each call sees
 * the store at one moment. Damaged profiles are left out of sums and lists, with a warning.
 */
#pragma once

#include "profile/labels.h"
#include "profile/profile.h"
#include "store/selection.h"

enum {
	STORE_DEFAULT_PAGE_SIZE = 100,
	STORE_MAX_PAGE_SIZE = 1000,
	STORE_TOKEN_SIZE = 32,
};

struct store_reader;

int store_reader_open(const char *dir, struct store_reader **ret, struct error *err);
void store_reader_close(struct store_reader *reader);
DEFINE_SCOPED(struct store_reader *, store_reader_close)

/* From the start of the earliest profile to the end of the latest; both 0 for an empty store. */
int store_extent(struct store_reader *reader, int64_t *ret_from_ns, int64_t *ret_to_ns, struct error *err);

/* What is known of a profile without its samples. */
struct store_entry {
	int64_t sequence; /* never reused; in decimal it is the profile's name */
	char *type;
	struct labels labels;
	uint32_t pid; /* 0 if several processes share the profile */
	int64_t process_start_ns;
	int64_t time_ns, duration_ns;
	int64_t total; /* of the default sample type, over the selected samples */
	char *unit;    /* of the total */
};

void store_entry_done(struct store_entry *entry);

struct store_page {
	ARRAY(struct store_entry) entries; /* in the order in which they were stored */
	char next_token[STORE_TOKEN_SIZE]; /* "" on the last page */
};

void store_page_done(struct store_page *page);

/*
 * The profiles with a selected sample. `token` is NULL or "" for the first page, and `size` 0 for
 * the default. -EINVAL: the token is not one of this store's, or the size is too large.
 */
int store_list(struct store_reader *reader, const struct selection *selection, const char *token, size_t size,
               struct store_page *ret, struct error *err);

/* The token for the profiles that follow this one. */
void store_token_after(const struct store_reader *reader, int64_t sequence, char token[STORE_TOKEN_SIZE]);

/* The sequence number that a token continues after, or -EINVAL. No token gives 0. */
int store_parse_token(const struct store_reader *reader, const char *token, int64_t *ret_after,
                      struct error *err);

/* A profile's sequence number from its name, or -EINVAL. */
int store_parse_name(const char *name, int64_t *ret_sequence, struct error *err);

/*
 * One profile as it was stored; with a selection, only the samples that its matchers accept.
 * `selection` and `ret_entry` may be NULL. -ENOENT: no such profile. -EBADMSG: it is damaged.
 */
int store_load(struct store_reader *reader, int64_t sequence, const struct selection *selection,
               struct store_entry *ret_entry, struct profile **ret, struct error *err);

/* The labels that the samples of a sum carry. Each one makes it larger; all zeros is none. */
struct kept_labels {
	const char *const *keys; /* of profile labels or sample labels */
	size_t key_count;
	bool all; /* every label of both kinds; slow over long ranges, for the sake of `tid` */
};

/*
 * The sum of the selected samples. Its time and duration span the profiles in it. `kept` may be
 * NULL. States, such as memory in use, are those of the latest interval that has a selected profile.
 * -ENODATA: nothing is selected. -EINVAL: the types cannot be merged. -E2BIG: too many stacks.
 */
int store_aggregate(struct store_reader *reader, const struct selection *selection,
                    const struct kept_labels *kept, struct profile **ret, struct error *err);

/* Sorted and distinct. All zeros is an empty list. */
struct store_names {
	char **items;
	size_t count, capacity;
};

void store_names_done(struct store_names *names);

/* Of the selected profiles. Keys and values are those of both kinds of label; at most 10,000. */
int store_types(struct store_reader *reader, const struct selection *selection, struct store_names *ret,
                struct error *err);
int store_label_keys(struct store_reader *reader, const struct selection *selection, struct store_names *ret,
                     struct error *err);
int store_label_values(struct store_reader *reader, const struct selection *selection, const char *key,
                       struct store_names *ret, struct error *err);
