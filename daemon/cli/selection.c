#include "cli/selection.h"

#include "base/clock.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/commands.h"
#include "store/timestamp.h"

#define FIELD(name) offsetof(struct selection_settings, name)

const struct option selection_options[] = {
	{ "store", 0, "DIR", "The store (" DEFAULT_STORE_DIR ")", option_text, FIELD(store) },
	{ "match", 0, "KEY=VALUE", "Only with this profile or sample label; also !=, =~ and !~; may repeat",
	  option_text_list, FIELD(matches) },
	{ "from", 0, "TIME", "From 14:05, -15m or 2026-04-22T14:05:00Z", option_text, FIELD(from) },
	{ "to", 0, "TIME", "Up to this time", option_text, FIELD(to) },
	{ "type", 0, "TYPE[,TYPE...]", "Only these profile types, such as cpu", option_text, FIELD(type) },
	{ 0 },
};

const struct option base_selection_options[] = {
	{ "base-match", 0, "KEY=VALUE", "For the base, in place of --match on the same key; may repeat",
	  option_text_list, FIELD(matches) },
	{ "base-from", 0, "TIME", "Where the base begins", option_text, FIELD(from) },
	{ "base-to", 0, "TIME", "Where the base ends", option_text, FIELD(to) },
	{ 0 },
};

void selection_settings_done(struct selection_settings *settings)
{
	array_done(&settings->matches);
}

bool selection_settings_given(const struct selection_settings *settings)
{
	return settings->store || settings->matches.count || settings->from || settings->to;
}

const char *selection_settings_store(const struct selection_settings *settings)
{
	return settings->store ?: DEFAULT_STORE_DIR;
}

/* `prefix` is that of the options, for messages. */
static int resolve_range(const struct selection_settings *settings, const char *prefix,
                         struct selection *selection, struct error *err)
{
	int64_t now_ns = wall_clock_ns();

	if (settings->from && timestamp_parse(settings->from, now_ns, &selection->from_ns, err) < 0)
		return error_wrap(err, -EINVAL, "--%sfrom", prefix);
	if (settings->to && timestamp_parse(settings->to, now_ns, &selection->to_ns, err) < 0)
		return error_wrap(err, -EINVAL, "--%sto", prefix);
	if (settings->to && selection->from_ns >= selection->to_ns)
		return error_set(err, -EINVAL,
		                 "the range from %s to %s is empty; --%sfrom must come before --%sto",
		                 timestamp_local(selection->from_ns).text,
		                 timestamp_local(selection->to_ns).text, prefix, prefix);
	return 0;
}

static bool matches_on_key(const struct text_list *matches, const char *text)
{
	size_t length = strcspn(text, "=!");

	array_each(match, matches)
		if (strcspn(*match, "=!") == length && strncmp(*match, text, length) == 0)
			return true;
	return false;
}

static int add_matchers(struct selection *selection, const struct text_list *matches,
                        const struct text_list *overriding, struct error *err)
{
	array_each(match, matches) {
		int r = overriding && matches_on_key(overriding, *match)
		                ? 0
		                : selection_add_matcher(selection, *match, err);

		if (r < 0)
			return r;
	}
	return 0;
}

int selection_resolve_base(const struct selection_settings *base, const struct selection_settings *settings,
                           const char *default_type, struct selection *ret, struct error *err)
{
	bool own_range = base->from || base->to;

	*ret = (struct selection){ .types = settings->type ?: default_type };

	int r = resolve_range(own_range ? base : settings, own_range ? "base-" : "", ret, err);
	if (r < 0 || (r = add_matchers(ret, &base->matches, NULL, err)) < 0 ||
	    (r = add_matchers(ret, &settings->matches, &base->matches, err)) < 0)
		selection_done(ret);
	return r;
}

int selection_resolve(const struct selection_settings *settings, const char *default_type,
                      struct selection *ret, struct error *err)
{
	return selection_resolve_base(&(struct selection_settings){ 0 }, settings, default_type, ret, err);
}

void selection_describe(const struct selection *selection, struct buffer *out)
{
	static const char *const signs[2][2] = { { "=", "=~" }, { "!=", "!~" } };

	buffer_printf(out, "%s profiles", selection->types ?: "all");
	array_each(matcher, &selection->matchers)
		buffer_printf(out, "%s %s%s%s", matcher == selection->matchers.items ? " with" : ",",
		              matcher->key, signs[matcher->negated][matcher->pattern != NULL],
		              matcher->value);
	buffer_printf(out, " from %s",
	              selection->from_ns ? timestamp_local(selection->from_ns).text : "the oldest");
	buffer_printf(out, " to %s",
	              selection->to_ns ? timestamp_local(selection->to_ns).text : "the newest");
}

void selection_echo(const struct selection *selection)
{
	scoped_value(buffer_done) struct buffer text = { 0 };

	selection_describe(selection, &text);
	log_info("selected %s", buffer_text(&text));
}
