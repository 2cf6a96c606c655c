/* Regular expressions in PCRE2's syntax, with a limit on the work of each match. */
#pragma once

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
