/* Finds the name that a misspelt one was meant to be: `struct spelling s = { .given = word };`. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct spelling {
	const char *given;
	const char *nearest; /* borrowed; NULL until a name has been considered */
	size_t distance;
};

/* Case and the difference between - and _ do not count. The first of equally near names wins. */
void spelling_consider(struct spelling *spelling, const char *name);

/* Whether the nearest name is near enough to be a slip of the hand. */
bool spelling_is_close(const struct spelling *spelling);

enum {
	SPELLING_MAX_LETTERS = 64
};

/* A shell pattern without its wildcards, in lower case. */
void spelling_letters_of(const char *pattern, char ret[SPELLING_MAX_LETTERS + 1]);

/* The fewest edits that make such letters a part of the name. */
size_t spelling_slips_within(const char *letters, const char *name);
