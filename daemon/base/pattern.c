#include "base/pattern.h"

#include <string.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum {
	MATCH_STEP_LIMIT = 1000 * 1000,
	MATCH_HEAP_LIMIT_KIB = 16 * 1024,
};

struct pattern {
	char *text;
	pcre2_code *code;
	pcre2_match_context *limits;
	pcre2_match_data *scratch;
};

void pattern_free(struct pattern *pattern)
{
	if (!pattern)
		return;
	pcre2_match_data_free(pattern->scratch);
	pcre2_match_context_free(pattern->limits);
	pcre2_code_free(pattern->code);
	free(pattern->text);
	free(pattern);
}

int pattern_compile(const char *text, enum pattern_reach reach, struct pattern **ret, struct error *err)
{
	scoped(pattern_free) struct pattern *pattern = calloc(1, sizeof(*pattern));
	uint32_t flags = PCRE2_DOTALL | PCRE2_DOLLAR_ENDONLY | PCRE2_UTF | PCRE2_MATCH_INVALID_UTF |
	                 (reach == PATTERN_WHOLE ? PCRE2_ANCHORED | PCRE2_ENDANCHORED : 0);
	PCRE2_SIZE offset;
	int code;

	if (!pattern)
		return error_no_memory(err);
	pattern->code = pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, flags, &code, &offset, NULL);
	if (!pattern->code) {
		PCRE2_UCHAR cause[160];

		pcre2_get_error_message(code, cause, sizeof(cause));
		return error_set(err, -EINVAL,
		                 "'%s' is not a regular expression: %s; put plain text after \\Q", text,
		                 (const char *)cause);
	}

	pattern->text = strdup(text);
	pattern->limits = pcre2_match_context_create(NULL);
	pattern->scratch = pcre2_match_data_create(1, NULL);
	if (!pattern->text || !pattern->limits || !pattern->scratch)
		return error_no_memory(err);
	pcre2_set_match_limit(pattern->limits, MATCH_STEP_LIMIT);
	pcre2_set_heap_limit(pattern->limits, MATCH_HEAP_LIMIT_KIB);
	*ret = take(pattern);
	return 0;
}

int pattern_match(struct pattern *pattern, const char *subject, struct error *err)
{
	int r = pcre2_match(pattern->code, (PCRE2_SPTR)subject, PCRE2_ZERO_TERMINATED, 0, 0, pattern->scratch,
	                    pattern->limits);

	if (r >= 0 || r == PCRE2_ERROR_NOMATCH)
		return r >= 0;
	return error_set(err, -E2BIG,
	                 "the pattern '%s' takes too long to match; avoid a repeat within a repeat",
	                 pattern->text);
}
