#include "cli/options.h"

#include <stdio.h>
#include <string.h>

#include "base/arith.h"
#include "base/array.h"
#include "base/log.h"
#include "base/parse.h"
#include "base/spelling.h"
#include "base/text.h"
#include "cli/commands.h"

enum {
	HELP_COLUMN = 30,
	LONGEST_NAME = 48
};

static int option_log_format(const char *value, void *field, struct error *err)
{
	if (!text_equal(value, "text") && !text_equal(value, "json"))
		return error_set(err, -EINVAL, "'%s' is not a format of logs; use text or json", value);
	*(enum log_format *)field = text_equal(value, "json") ? LOG_FORMAT_JSON : LOG_FORMAT_TEXT;
	return 0;
}

const struct option log_level_options[] = {
	{ "verbose", 'v', NULL, "Log details that help to find a fault", option_flag,
	  offsetof(struct log_settings, verbose) },
	{ "quiet", 'q', NULL, "Log errors only", option_flag, offsetof(struct log_settings, quiet) },
	{ 0 },
};

const struct option log_format_options[] = {
	{ "log-format", 0, "NAME", "Log as text (the default) or json", option_log_format,
	  offsetof(struct log_settings, format) },
	{ 0 },
};

static const struct option help_options[] = {
	{ "help", 'h', NULL, "Show this help", option_flag },
	{ 0 },
};

void log_settings_apply(const struct log_settings *settings)
{
	log_set_level(settings->verbose ? LOG_LEVEL_DEBUG
	              : settings->quiet ? LOG_LEVEL_ERROR
	                                : LOG_LEVEL_INFO);
	log_set_format(settings->format);
}

struct parser {
	const struct command_syntax *syntax;
	struct option_group common[3];
	char **next, **end;
};

/* The command's groups, then the common ones, then NULL. */
static const struct option_group *group_at(const struct parser *parser, size_t index)
{
	if (index < parser->syntax->group_count)
		return &parser->syntax->groups[index];
	index -= parser->syntax->group_count;
	return index < COUNT_OF(parser->common) ? &parser->common[index] : NULL;
}

static void print_option(const struct option *option)
{
	int width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");

	width += printf("--%s", option->name);
	if (option->value_name)
		width += printf(" %s", option->value_name);
	if (width + 2 > HELP_COLUMN)
		width = printf("\n") - 1;
	printf("%*s%s\n", HELP_COLUMN - width, "", option->help);
}

static void print_help(const struct parser *parser)
{
	const struct option_group *group;

	printf("%s\n", parser->syntax->usage);
	for (size_t i = 0; (group = group_at(parser, i)); i++) {
		if (group->title)
			printf("\n%s:\n", group->title);
		for (const struct option *option = group->options; option->name; option++)
			if (option->help)
				print_option(option);
	}
}

static int unknown_long_option(const struct parser *parser, const char *name, struct error *err)
{
	struct spelling spelling = { .given = name };
	const struct option_group *group;

	for (size_t i = 0; (group = group_at(parser, i)); i++)
		for (const struct option *option = group->options; option->name; option++)
			if (option->help)
				spelling_consider(&spelling, option->name);
	if (spelling_is_close(&spelling))
		return error_set(err, -EINVAL, "unknown option --%s; did you mean --%s?", name,
		                 spelling.nearest);
	return error_set(err, -EINVAL, "unknown option --%s; see 'everprof %s --help'", name,
	                 parser->syntax->name);
}

/* Looks up by name, or by letter if the name is NULL. */
static const struct option *find_option(const struct parser *parser, const char *name, char letter,
                                        void **ret_field)
{
	const struct option_group *group;

	for (size_t i = 0; (group = group_at(parser, i)); i++) {
		for (const struct option *option = group->options; option->name; option++) {
			if (name ? text_equal(option->name, name) : option->letter == letter) {
				*ret_field = (char *)group->settings + option->offset;
				return option;
			}
		}
	}
	return NULL;
}

/* `value` is the one attached to the option's own word, if any. */
static int apply(struct parser *parser, const struct option *option, void *field, const char *value,
                 struct error *err)
{
	if (!option->value_name && value)
		return error_set(err, -EINVAL, "--%s takes no value", option->name);
	if (option->value_name && !value) {
		if (parser->next == parser->end)
			return error_set(err, -EINVAL, "--%s needs a value: --%s %s", option->name,
			                 option->name, option->value_name);
		value = *parser->next++;
	}

	int r = option->parse(value, field, err);
	if (r >= 0 && parser->syntax->on_option)
		r = parser->syntax->on_option(parser->syntax->context, option, value, err);
	return r < 0 ? error_wrap(err, r, "--%s", option->name) : 0;
}

static int parse_long(struct parser *parser, const char *word, struct error *err)
{
	const char *equals = strchrnul(word, '=');
	char name[LONGEST_NAME + 1];
	void *field;

	snprintf(name, sizeof(name), "%.*s", (int)(equals - word), word);
	const struct option *option = find_option(parser, name, 0, &field);
	if (!option)
		return unknown_long_option(parser, name, err);
	return apply(parser, option, field, *equals ? equals + 1 : NULL, err);
}

static int parse_letters(struct parser *parser, const char *letters, struct error *err)
{
	for (; *letters; letters++) {
		void *field;
		const struct option *option = find_option(parser, NULL, *letters, &field);

		if (!option)
			return error_set(err, -EINVAL, "unknown option -%c; see 'everprof %s --help'",
			                 *letters, parser->syntax->name);

		int r = apply(parser, option, field, option->value_name && letters[1] ? letters + 1 : NULL,
		              err);
		if (r < 0 || option->value_name)
			return r;
	}
	return 0;
}

static int add_operand(const struct parser *parser, const char *word, struct text_list *operands,
                       struct error *err)
{
	if (!parser->syntax->takes_operands)
		return error_set(err, -EINVAL, "unexpected argument '%s'; see 'everprof %s --help'", word,
		                 parser->syntax->name);
	return array_push(operands, word) < 0 ? error_no_memory(err) : 0;
}

int options_parse(const struct command_syntax *syntax, int argc, char **argv, struct text_list *operands,
                  struct error *err)
{
	struct log_settings log = { 0 };
	bool help = false, options_ended = false;
	struct parser parser = {
		syntax,
		{ { "General", log_level_options, &log },
		  { NULL, log_format_options, &log },
		  { NULL, help_options, &help } },
		argv + 1,
		argv + argc,
	};

	while (parser.next < parser.end) {
		const char *word = *parser.next++;
		int r = 0;

		if (options_ended || word[0] != '-' || !word[1]) {
			r = add_operand(&parser, word, operands, err);
			options_ended |= syntax->operands_end_options;
		} else if (text_equal(word, "--")) {
			options_ended = true;
		} else {
			r = word[1] == '-' ? parse_long(&parser, word + 2, err)
			                   : parse_letters(&parser, word + 1, err);
		}
		log_settings_apply(&log);
		if (r < 0)
			return r;
		if (help) {
			print_help(&parser);
			return OPTIONS_HELP_SHOWN;
		}
	}
	return 0;
}

int options_exit_status(int result, const struct error *err)
{
	if (result == OPTIONS_HELP_SHOWN)
		return EXIT_SUCCESS;
	return command_fail(result == -ENOMEM ? EXIT_FAILURE : EXIT_USAGE, err);
}

bool option_repeats(const struct option *option)
{
	return option->help && strstr(option->help, "may repeat");
}

bool option_takes_commas(const struct option *option)
{
	return option->value_name && strstr(option->value_name, "[,");
}

bool option_takes_pair(const struct option *option)
{
	return option->value_name && strchr(option->value_name, '=');
}

int option_flag(const char *value, void *field, struct error *err)
{
	*(bool *)field = true;
	return 0;
}

int option_boolean(const char *value, void *field, struct error *err)
{
	return parse_boolean(value, field, err);
}

int option_text(const char *value, void *field, struct error *err)
{
	if (!*value)
		return error_set(err, -EINVAL, "the value is empty");
	*(const char **)field = value;
	return 0;
}

int option_text_list(const char *value, void *field, struct error *err)
{
	const char *text;
	int r = option_text(value, &text, err);

	if (r < 0)
		return r;
	return array_push((struct text_list *)field, text) < 0 ? error_no_memory(err) : 0;
}

int option_number(const char *value, void *field, struct error *err)
{
	return parse_number(value, 0, INT64_MAX, field, err);
}

int option_duration(const char *value, void *field, struct error *err)
{
	int r = parse_duration(value, field, err);

	if (r == 0 && *(int64_t *)field == 0)
		return error_set(err, -EINVAL, "'%s' is no time at all; give a duration above 0", value);
	return r;
}

int option_size(const char *value, void *field, struct error *err)
{
	return parse_size(value, field, err);
}
