/* Command lines, read against tables of options. The same tables print the help. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/log.h"

/* Borrowed from the command line. Release with array_done(). */
struct text_list {
	const char **items;
	size_t count, capacity;
};

struct option {
	const char *name;
	char letter;
	const char *value_name; /* NULL for a flag */
	const char *help;       /* NULL to leave it out of the help */
	int (*parse)(const char *value, void *field, struct error *err);
	size_t offset; /* of the field in the group's settings */
};

/* The shape of an option's value, as its help tells it to users. It decides what a file may give. */
bool option_repeats(const struct option *option);      /* the help says "may repeat" */
bool option_takes_commas(const struct option *option); /* PID[,PID...] */
bool option_takes_pair(const struct option *option);   /* KEY=VALUE */

/* A table, which ends with an option that has no name, and the struct that it fills. */
struct option_group {
	const char *title;
	const struct option *options;
	void *settings;
	bool alternatives; /* its options answer one question, so a flag beats all of them in a file */
};

struct command_syntax {
	const char *name;
	const char *usage; /* the lines that open the help */
	const struct option_group *groups;
	size_t group_count;
	bool takes_operands;
	bool operands_end_options; /* the first operand starts a command of its own */

	/* If set, hears of each option once it is parsed. `value` is NULL for a flag. */
	int (*on_option)(void *context, const struct option *option, const char *value, struct error *err);
	void *context;
};

struct log_settings {
	bool verbose, quiet;
	enum log_format format;
};

/* For a struct log_settings. options_parse() reads and applies these for every command. */
extern const struct option log_level_options[], log_format_options[];

void log_settings_apply(const struct log_settings *settings);

enum {
	OPTIONS_HELP_SHOWN = 1
};

/*
 * argv[0] is the command's name. Returns 0, OPTIONS_HELP_SHOWN, or a negative errno for wrong
 * usage. Every command also takes --help and the options of the log. `operands` may be NULL for a
 * command that takes none.
 */
int options_parse(const struct command_syntax *syntax, int argc, char **argv, struct text_list *operands,
                  struct error *err);

/* The exit status for a result of options_parse() other than 0. Logs the error. */
int options_exit_status(int result, const struct error *err);

/* Parsers for `struct option`, by the type of their field. */
int option_flag(const char *value, void *field, struct error *err);      /* bool */
int option_boolean(const char *value, void *field, struct error *err);   /* bool, from a value */
int option_text(const char *value, void *field, struct error *err);      /* const char * */
int option_text_list(const char *value, void *field, struct error *err); /* struct text_list */
int option_number(const char *value, void *field, struct error *err);    /* uint64_t */
int option_duration(const char *value, void *field, struct error *err);  /* int64_t, above 0 */
int option_size(const char *value, void *field, struct error *err);      /* uint64_t */
