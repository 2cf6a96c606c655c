/*
 * Names addresses through the real symbolizer, without profiling anything.
 *
 * Each line of input is a request: a file, or "kernel", then ELF addresses in hex. A file written as
 * "-PATH" is asked about without its descriptor, as if it were gone; as "~PATH", as if it had been written
 * to since it was mapped; as "!PATH", as if it had had another build ID then. Each reply is a line of JSON.
 */
#include <fcntl.h>
#include <poll.h>

#include <jansson.h>

#include "base/intern.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/symbol_options.h"
#include "symbol/child/child.h"
#include "symbol/elf_file.h"

struct settings {
	const char *root;
	uint64_t base;
	bool is_thrifty;
};

static const struct option options[] = {
	{ "root", 0, "DIR", "The root directory that the files are in", option_text,
	  offsetof(struct settings, root) },
	{ "base", 0, "N", "Where in each file the ELF image begins", option_number,
	  offsetof(struct settings, base) },
	{ "thrifty", 0, NULL, "Save memory as the agent does", option_flag,
	  offsetof(struct settings, is_thrifty) },
	{ 0 },
};

static void print_reply(const struct symbol_reply *reply)
{
	static const char *const details[] = { "none", "exports", "symbols", "lines" };
	json_t *answers = json_array();

	for (size_t i = 0; i < reply->answer_count; i++) {
		const struct symbol_answer *answer = &reply->answers[i];
		json_t *lines = json_array();

		for (const struct symbol_line *line = answer->lines;
		     line && line < answer->lines + answer->line_count; line++)
			json_array_append_new(lines, json_pack("{ss ss ss sI sI sI}", "name", line->name,
			                                       "system_name", line->system_name, "file",
			                                       line->file, "line", (json_int_t)line->line,
			                                       "column", (json_int_t)line->column,
			                                       "start_line", (json_int_t)line->start_line));
		json_array_append_new(answers, lines);
	}

	json_t *whole = json_pack("{ss ss? sb so}", "detail", details[reply->detail], "problem",
	                          reply->problem, "provisional", reply->provisional, "answers", answers);
	json_dumpf(whole, stdout, JSON_COMPACT);
	json_decref(whole);
	putchar('\n');
	fflush(stdout);
}

static int ask(struct symbolizer *symbolizer, const struct settings *settings, struct intern *paths,
               char *line)
{
	scoped(array) ARRAY(uint64_t) addresses = { 0 };
	scoped_value(elf_file_done) struct elf_file elf = { 0 };
	const char *word = strtok(line, " \n") ?: "", *path = word + strspn(word, "-~!");
	scoped(close) int root_fd = open(settings->root, O_PATH | O_CLOEXEC);
	scoped(close) int fd = openat(root_fd, path + (path[0] == '/'), O_RDONLY | O_CLOEXEC);
	struct build_id id = { "" };

	for (const char *hex; (hex = strtok(NULL, " \n"));)
		if (array_push(&addresses, strtoull(hex, NULL, 16)) < 0)
			return -ENOMEM;
	if (elf_file_open(&elf, fd, settings->base) == 0)
		id = elf_file_build_id(&elf);
	if (word[0] == '!')
		id = (struct build_id){ "0123456789abcdef" };

	struct symbol_request request = {
		.file_id = text_equal(path, "kernel") ? SYMBOL_FILE_KERNEL
		                                      : intern_add(paths, path, strlen(path)),
		.fd = word[0] == '-' ? -1 : fd,
		.root_fd = root_fd,
		.base = settings->base,
		.path = path,
		.build_id = id.hex,
		.addresses = addresses.items,
		.address_count = addresses.count,
		.stamp = elf.stamp,
	};
	request.stamp.modified_ns -= word[0] == '~';
	return symbolizer_ask(symbolizer, &request);
}

static int serve(const struct settings *settings, struct symbolizer_options symbolizer_options,
                 struct error *err)
{
	scoped(symbolizer_free) struct symbolizer *symbolizer = NULL;
	scoped_value(intern_done) struct intern paths = { 0 };
	scoped(free) char *line = NULL;
	size_t capacity = 0;

	symbolizer_options.is_thrifty = settings->is_thrifty;

	int r = symbolizer_new(&symbolizer_options, &symbolizer, err);

	while (r == 0 && getline(&line, &capacity, stdin) > 0) {
		scoped(symbol_reply_free) struct symbol_reply *reply = NULL;

		r = ask(symbolizer, settings, &paths, line);
		if (r < 0)
			return error_code(err, r, "asking");
		while (!(reply = symbolizer_collect(symbolizer)))
			poll(&(struct pollfd){ symbolizer_fd(symbolizer), POLLIN }, 1, -1);
		print_reply(reply);
	}
	return r;
}

int main(int argc, char **argv)
{
	if (argc > 1 && text_equal(argv[1], SYMBOL_CHILD_COMMAND))
		return symbol_child_main(argc - 1, argv + 1);

	scoped_value(symbol_settings_done) struct symbol_settings symbols = { 0 };
	struct settings settings = { .root = "/" };
	const struct option_group groups[] = { { "Options", options, &settings },
		                               { "Names", symbol_options, &symbols } };
	const struct command_syntax syntax = { "symbolize", "Usage: symbolize [OPTIONS] <REQUESTS", groups,
		                               2 };
	struct error err;

	int r = options_parse(&syntax, argc, argv, NULL, &err);
	if (r != 0)
		return options_exit_status(r, &err);
	return serve(&settings, symbol_settings_options(&symbols), &err) < 0
	               ? command_fail(EXIT_FAILURE, &err)
	               : EXIT_SUCCESS;
}
