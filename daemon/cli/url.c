#include "base/arith.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "view/web/directions.h"
#include "view/web/published.h"

static const struct option url_options[] = {
	{ "store", 0, "DIR", "The agent's store (" DEFAULT_STORE_DIR ")", option_text },
	{ 0 },
};

int command_url(int argc, char **argv)
{
	const char *store = DEFAULT_STORE_DIR;
	const struct option_group groups[] = { { "Options", url_options, &store } };
	const struct command_syntax syntax = {
		.name = "url",
		.usage = "Usage: everprof url [OPTIONS]\n\n"
			 "Prints the address of the running agent's page, and the ssh command that reaches "
			 "it.",
		.groups = groups,
		.group_count = COUNT_OF(groups),
	};
	struct address address;
	struct token token;
	struct error err;
	int r = options_parse(&syntax, argc, argv, NULL, &err);

	if (r != 0)
		return options_exit_status(r, &err);
	if (published_address_read(store, &address, &err) < 0 || token_read(store, &token, &err) < 0)
		return command_fail(EXIT_FAILURE, &err);
	directions_print_url(stdout, &address, &token);
	directions_print_tunnel(stdout, &address);
	return EXIT_SUCCESS;
}
