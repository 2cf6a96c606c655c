/* Regular expressions in PCRE2's syntax, with a limit on the work of each match. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/scope.h"

enum pattern_reach {
	PATTERN_ANYWHERE,
	PATTERN_WHOLE,
};

/* Belongs to one thread at a time. */
struct pattern;

/* -EINVAL if the text is not a pattern. */
int pattern_compile(const char *text, enum pattern_reach reach, struct pattern **ret, struct error *err);
void pattern_free(struct pattern *pattern);
DEFINE_SCOPED(struct pattern *, pattern_free)

/* Returns 1, 0, or -E2BIG if the match took too much work. */
int pattern_match(struct pattern *pattern, const char *subject, struct error *err);

/*
 * After a match of the subject, appends the template as Go's regexp expands it: $1, ${1}, $name and
 * ${name} are groups, a name is as long as it can be, an unknown one is empty, and $$ is a dollar. Once
 * `out` holds more than `limit` bytes, no further group is expanded.
 */
void pattern_expand(const struct pattern *pattern, const char *subject, const char *template, size_t limit,
                    struct buffer *out);

/* Appends UTF-8 text in upper or lower case, whatever the locale. */
void text_change_case(const char *text, bool to_upper, struct buffer *out);
