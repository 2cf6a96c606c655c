#include <signal.h>

#include "base/arith.h"
#include "cli/commands.h"
#include "cli/input_files.h"
#include "store/reader.h"
#include "view/web/directions.h"
#include "view/web/server.h"

#define DEFAULT_FILE "profile.pb.gz"

struct serve_settings {
	const char *store;
	const char *listen;
};

static const struct option serve_options[] = {
	{ "store", 0, "DIR", "Show this store", option_text, offsetof(struct serve_settings, store) },
	{ "listen", 0, "HOST:PORT", "Where to listen (a free port on 127.0.0.1)", option_text,
	  offsetof(struct serve_settings, listen) },
	{ 0 },
};

static int serve_until_stopped(struct server_settings *settings, struct error *err)
{
	scoped(server_stop) struct server *server = NULL;
	sigset_t stops;
	int r = token_generate(&settings->token, err);

	if (r < 0)
		return r;
	sigemptyset(&stops);
	sigaddset(&stops, SIGINT);
	sigaddset(&stops, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &stops, NULL);

	int fd = address_listen(&settings->address, err);
	r = fd < 0 ? fd : server_start(settings, fd, -1, &server, err);
	if (r < 0)
		return r;
	directions_print_url(stdout, &settings->address, &settings->token);
	if (directions_seem_remote())
		directions_print_tunnel(stdout, &settings->address);
	fflush(stdout);
	log_info("serving %s until Ctrl-C", settings->store_dir ? settings->store_dir : settings->title);
	while (sigwaitinfo(&stops, NULL) < 0)
		continue;
	return 0;
}

static int serve_files(const struct text_list *paths, struct address address, struct error *err)
{
	scoped(profile_free) struct profile *profile = NULL;
	scoped_value(buffer_done) struct buffer title = { 0 };
	int r = input_files_merge(paths, &(struct selection_settings){ 0 }, &profile, NULL, err);

	if (r < 0)
		return r;
	input_files_describe(paths, &title);
	return serve_until_stopped(
		&(struct server_settings){ address, .profile = profile, .title = buffer_text(&title) }, err);
}

static int serve_store(const char *dir, struct address address, struct error *err)
{
	struct store_reader *reader;
	int r = store_reader_open(dir, &reader, err);

	if (r < 0)
		return r;
	store_reader_close(reader);
	return serve_until_stopped(&(struct server_settings){ address, .store_dir = dir }, err);
}

int command_serve(int argc, char **argv)
{
	struct serve_settings settings = { .listen = "127.0.0.1:0" };
	const struct option_group groups[] = { { "Options", serve_options, &settings } };
	const struct command_syntax syntax = {
		.name = "serve",
		.usage = "Usage: everprof serve [OPTIONS] [FILE...]\n\n"
			 "Shows pprof files, merged, or a store as a web page, and prints its address. "
			 "Without\n"
			 "either it shows " DEFAULT_FILE " if there is one, or else " DEFAULT_STORE_DIR ".",
		.groups = groups,
		.group_count = COUNT_OF(groups),
		.takes_operands = true,
	};
	scoped(array) struct text_list paths = { 0 };
	struct address address;
	struct error err;
	int r = options_parse(&syntax, argc, argv, &paths, &err);

	if (r == 0)
		r = address_parse(settings.listen, &address, &err);
	if (r == 0 && paths.count && settings.store)
		r = error_set(&err, -EINVAL, "give files or --store, not both");
	if (r != 0)
		return options_exit_status(r, &err);

	if (paths.count)
		r = serve_files(&paths, address, &err);
	else if (!settings.store && access(DEFAULT_FILE, F_OK) == 0)
		r = serve_files(&(struct text_list){ (const char *[]){ DEFAULT_FILE }, 1 }, address, &err);
	else
		r = serve_store(settings.store ? settings.store : DEFAULT_STORE_DIR, address, &err);
	return r < 0 ? command_fail(EXIT_FAILURE, &err) : EXIT_SUCCESS;
}
