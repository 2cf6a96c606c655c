#include "store/selection.h"

#include <strings.h>

#include "base/pattern.h"
#include "base/text.h"

enum {
	MAX_MATCHERS = 64 /* a scan has a bit for each */
};

struct matcher_pattern {
	struct pattern *compiled;
	bool gave_up;
};

static void matcher_done(struct matcher *matcher)
{
	free(matcher->key);
	free(matcher->value);
	if (matcher->pattern)
		pattern_free(matcher->pattern->compiled);
	free(matcher->pattern);
}

void selection_done(struct selection *selection)
{
	array_each(matcher, &selection->matchers)
		matcher_done(matcher);
	array_done(&selection->matchers);
}

/* Takes quotes off too, as other query languages have them. */
static char *copy_value(const char *text)
{
	size_t length = strlen(text);

	return length >= 2 && *text == '"' && text[length - 1] == '"' ? strndup(text + 1, length - 2)
	                                                              : strdup(text);
}

int selection_add_matcher(struct selection *selection, const char *text, struct error *err)
{
	size_t key_length = strcspn(text, "=!");
	const char *sign = text + key_length;
	const char *expression = text_after(sign, "=~") ?: text_after(sign, "!~");
	const char *value = expression ?: text_after(sign, "!=") ?: text_after(sign, "=");

	if (!key_length || !value)
		return error_set(
			err, -EINVAL,
			"'%s' is not a matcher; write KEY=VALUE, KEY!=VALUE, KEY=~PATTERN or KEY!~PATTERN",
			text);
	if (selection->matchers.count == MAX_MATCHERS)
		return error_set(err, -EINVAL, "there are more than %d matchers; join some with =~",
		                 MAX_MATCHERS);

	scoped_value(matcher_done) struct matcher matcher = {
		.key = strndup(text, key_length),
		.value = copy_value(value),
		.negated = *sign == '!',
		.pattern = expression ? calloc(1, sizeof(struct matcher_pattern)) : NULL,
	};
	if (!matcher.key || !matcher.value || (expression && !matcher.pattern))
		return error_no_memory(err);

	int r = expression ? pattern_compile(matcher.value, PATTERN_WHOLE, &matcher.pattern->compiled, err)
	                   : 0;
	if (r < 0)
		return r;
	if (array_push(&selection->matchers, matcher) < 0)
		return error_no_memory(err);
	memset(&matcher, 0, sizeof(matcher));
	return 0;
}

bool selection_has_type(const struct selection *selection, const char *type)
{
	const char *list = selection->types;

	while (list) {
		size_t length = strcspn(list, ",");

		if (length == strlen(type) && strncasecmp(list, type, length) == 0)
			return true;
		list = list[length] ? list + length + 1 : NULL;
	}
	return !selection->types;
}

bool matcher_accepts(const struct matcher *matcher, const char *value)
{
	struct matcher_pattern *pattern = matcher->pattern;

	if (!pattern)
		return text_equal(matcher->value, value) != matcher->negated;

	int r = pattern->gave_up ? -E2BIG : pattern_match(pattern->compiled, value, NULL);
	pattern->gave_up = r < 0;
	return r >= 0 && r != matcher->negated;
}

int selection_check(const struct selection *selection, struct error *err)
{
	array_each(matcher, &selection->matchers)
		if (matcher->pattern && matcher->pattern->gave_up)
			return error_set(err, -E2BIG,
			                 "the pattern '%s' takes too much work to match; simplify it",
			                 matcher->value);
	return 0;
}
