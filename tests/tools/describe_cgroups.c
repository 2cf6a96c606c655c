/*
 * Takes the agent's container options, and answers each cgroup path on standard input with a line of JSON:
 * its state and its labels.
 */
#include <limits.h>
#include <poll.h>
#include <string.h>

#include "base/arith.h"
#include "base/log.h"
#include "cli/container_options.h"
#include "label/json_sieve.h"

static void answer(struct containers *containers, const char *path)
{
	static const char *const state_names[] = { "known", "pending", "unavailable" };
	scoped_value(labels_done) struct labels labels = { 0 };
	int state = containers_describe(containers, path, &labels);
	scoped(json_decref) json_t *line =
		json_pack("{s:s, s:{}}", "state", state < 0 ? "failed" : state_names[state], "labels");

	array_each(label, &labels)
		json_object_set_new(json_object_get(line, "labels"), label->key, json_string(label->value));
	json_dumpf(line, stdout, JSON_COMPACT);
	putchar('\n');
	fflush(stdout);
}

int main(int argc, char **argv)
{
	struct containers_options options = { 0 };
	const struct option_group group = { "Containers", container_options, &options };
	const struct command_syntax syntax = { "describe_cgroups", "Usage: describe_cgroups [OPTIONS]",
		                               &group, 1 };
	scoped(containers_free) struct containers *containers = NULL;
	char path[PATH_MAX];
	struct error err;
	int r = options_parse(&syntax, argc, argv, NULL, &err) ?: containers_new(&options, &containers, &err);

	if (r != 0)
		return options_exit_status(r, &err);
	for (;;) {
		struct pollfd fds[] = { { STDIN_FILENO, POLLIN }, { containers_fd(containers), POLLIN } };

		poll(fds, COUNT_OF(fds), 1000);
		containers_collect(containers);
		if (!fds[0].revents)
			continue;
		if (!fgets(path, sizeof(path), stdin))
			return 0;
		path[strcspn(path, "\n")] = 0;
		answer(containers, path);
	}
}
