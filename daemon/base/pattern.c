#include "base/pattern.h"

#include <ctype.h>
#include <string.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum {
	MATCH_STEP_LIMIT = 1000 * 1000,
	MATCH_HEAP_LIMIT_KIB = 16 * 1024,
	MAX_GROUP_NAME_BYTES = 32,
	MAX_CHARACTER_BYTES = 4,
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
	if (!pattern->code && code == PCRE2_ERROR_HEAP_FAILED)
		return error_no_memory(err);
	if (!pattern->code) {
		PCRE2_UCHAR cause[160];

		pcre2_get_error_message(code, cause, sizeof(cause));
		return error_set(err, -EINVAL,
		                 "'%.200s' is not a regular expression: %s; put plain text after \\Q", text,
		                 (const char *)cause);
	}

	pattern->text = strdup(text);
	pattern->limits = pcre2_match_context_create(NULL);
	pattern->scratch = pcre2_match_data_create_from_pattern(pattern->code, NULL);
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
	if (r == PCRE2_ERROR_NOMEMORY)
		return error_no_memory(err);
	return error_set(err, -E2BIG,
	                 "the pattern '%.200s' takes too long to match; avoid a repeat within a repeat",
	                 pattern->text);
}

/* Returns a negative number if there is no such group. */
static long group_number(const struct pattern *pattern, const char *text, size_t length)
{
	char name[MAX_GROUP_NAME_BYTES + 1] = "";

	if (length > MAX_GROUP_NAME_BYTES)
		return -1;
	memcpy(name, text, length);
	if (strspn(name, "0123456789") == length)
		return name[0] == '0' && length > 1 ? -1 : strtol(name, NULL, 10);
	return pcre2_substring_number_from_name(pattern->code, (PCRE2_SPTR)name);
}

static void append_group(const struct pattern *pattern, const char *subject, long number, struct buffer *out)
{
	const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(pattern->scratch);

	if (number >= 0 && number < pcre2_get_ovector_count(pattern->scratch) &&
	    bounds[2 * number] < bounds[2 * number + 1])
		buffer_append(out, subject + bounds[2 * number], bounds[2 * number + 1] - bounds[2 * number]);
}

void pattern_expand(const struct pattern *pattern, const char *subject, const char *template, size_t limit,
                    struct buffer *out)
{
	for (const char *dollar; out->size <= limit && (dollar = strchr(template, '$'));) {
		bool is_braced = dollar[1] == '{';
		const char *name = dollar + 1 + is_braced, *end = name;

		buffer_append(out, template, dollar - template);
		while (isalnum((unsigned char)*end) || *end == '_')
			end++;
		if (end == name || (is_braced && *end != '}')) {
			buffer_append_text(out, "$");
			template = dollar + 1 + (dollar[1] == '$');
		} else {
			append_group(pattern, subject, group_number(pattern, name, end - name), out);
			template = end + is_braced;
		}
	}
	buffer_append_text(out, template);
}

void text_change_case(const char *text, bool to_upper, struct buffer *out)
{
	scoped(pattern_free) struct pattern *all = NULL;
	size_t start = out->size;
	PCRE2_SIZE size = strlen(text) * MAX_CHARACTER_BYTES + 1;
	PCRE2_UCHAR *room = buffer_extend(out, size);

	if (!room || pattern_compile(".*", PATTERN_WHOLE, &all, NULL) < 0 ||
	    pcre2_substitute(all->code, (PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0, PCRE2_SUBSTITUTE_EXTENDED,
	                     all->scratch, NULL, (PCRE2_SPTR)(to_upper ? "\\U$0" : "\\L$0"),
	                     PCRE2_ZERO_TERMINATED, room, &size) < 0)
		out->failed = true;
	else
		buffer_truncate(out, start + size);
}
