/* The secret that opens the page and the API. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct token {
	char text[129];
};

int token_generate(struct token *ret, struct error *err);

/* From the file `token` in a store. -ENOENT if there is none. A file that others can read is refused. */
int token_read(const char *store_dir, struct token *ret, struct error *err);

/* The same, but makes the file if it is missing. For the holder of the store's lock. */
int token_read_or_create(const char *store_dir, struct token *ret, struct error *err);

/* Takes the same time wherever they differ. `given` may be NULL. */
bool token_accepts(const struct token *token, const char *given);
