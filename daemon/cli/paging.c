#include "cli/paging.h"

#include "base/arith.h"
#include "base/parse.h"

static int option_page_size(const char *value, void *field, struct error *err)
{
	return parse_number(value, 0, STORE_MAX_PAGE_SIZE, field, err);
}

/* Empty is the first page, which suits a script's loop. */
static int option_page_token(const char *value, void *field, struct error *err)
{
	*(const char **)field = *value ? value : NULL;
	return 0;
}

static const struct option paging_options[] = {
	{ "page-size", 0, "N", "Profiles in a page (100; at most 1000)", option_page_size,
	  offsetof(struct paging_settings, page_size) },
	{ "page-token", 0, "TOKEN", "Go on from where an earlier run stopped", option_page_token,
	  offsetof(struct paging_settings, token) },
	{ "max-profiles", 0, "N", "Stop after this many profiles (0: no limit)", option_number,
	  offsetof(struct paging_settings, max_profiles) },
	{ 0 },
};

int paging_command_parse(const struct paging_command *command, int argc, char **argv, struct selection *ret,
                         struct error *err)
{
	const struct option_group groups[] = {
		{ "Selection", selection_options, command->selection },
		{ "Paging", paging_options, command->paging },
		{ "Output", command->output_options, command->output },
	};
	const struct command_syntax syntax = { command->name, command->usage, groups, COUNT_OF(groups) };

	return options_parse(&syntax, argc, argv, NULL, err)
	               ?: selection_resolve(command->selection, NULL, ret, err);
}

size_t paging_next_size(const struct paging_settings *settings, uint64_t done)
{
	uint64_t size = settings->page_size ?: STORE_DEFAULT_PAGE_SIZE;

	return settings->max_profiles ? min(size, settings->max_profiles - done) : size;
}
