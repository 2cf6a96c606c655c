/* everprof top: the pipeline with short intervals, and the terminal as its end. */
#include "base/arith.h"
#include "base/clock.h"
#include "cli/commands.h"
#include "cli/privileges.h"
#include "cli/profiling_options.h"
#include "cli/signals.h"
#include "cli/targets.h"
#include "view/full_screen.h"
#include "view/top_screen.h"

enum {
	FREQUENCY_FOR_ALL_HZ = 97,
	FREQUENCY_HZ = 997,
	LINES_IN_FILES = 27,
};

struct top_command {
	struct profiling_settings profiling;
	int64_t duration_ns;

	struct pipeline_options options;
	struct targets targets;
	struct pipeline *pipeline;
	struct top top;
	struct full_screen screen;
	int signals;
	bool stopping;
	int result; /* the first failure */
	struct error err;
};

static void top_command_done(struct top_command *command)
{
	full_screen_leave(&command->screen);
	pipeline_free(command->pipeline);
	top_done(&command->top);
	close_fd(&command->signals);
	targets_done(&command->targets);
	profiling_settings_done(&command->profiling);
}

#define FIELD(name) offsetof(struct top_command, name)

static const struct option top_options[] = {
	{ "frequency", 'F', "HZ", "Samples a second on each CPU (97 with --all, else 997)", option_frequency,
	  FIELD(profiling.frequency_hz) },
	{ "type", 0, "TYPE", "cpu (the default), or another type such as wall", option_type,
	  FIELD(profiling.types) },
	{ "duration", 'd', "TIME", "Quit after this long", option_duration, FIELD(duration_ns) },
	{ "call-graphs", 'g', NULL, NULL, option_flag, FIELD(profiling.ignored) },
	{ "sampler", 0, "NAME", "auto (the default), bpf or perf", option_sampler, FIELD(profiling.sampler) },
	{ 0 },
};

static const char usage[] =
	"Usage: everprof top [OPTIONS] [SCOPE]\n\n"
	"Shows the processes and functions that use the CPUs now; by default, all of them.\n"
	"Without a terminal it prints the tables once a second.\n\n"
	"Keys: arrows or j and k move, Enter opens a function's callers or a process's\n"
	"functions, Esc goes back, Tab switches tables, s sorts, Space pauses, q quits.";

static int parse(struct top_command *command, int argc, char **argv)
{
	const struct option_group groups[] = {
		{ "Scope", scope_options, &command->profiling.scope },
		{ "Sampling", top_options, command },
		{ NULL, probe_options, &command->profiling.probes },
		{ NULL, memory_options, &command->profiling },
		{ "Names", symbol_options, &command->profiling.symbols },
	};

	return options_parse(&(struct command_syntax){ "top", usage, groups, COUNT_OF(groups) }, argc, argv,
	                     NULL, &command->err);
}

static int draw_full_screen(const struct top *top, struct top_screen screen)
{
	scoped(free) char *lines = NULL;
	size_t size;

	full_screen_size(&screen.terminal.width, &screen.height);
	screen.terminal.out = open_memstream(&lines, &size);
	if (!screen.terminal.out)
		return -ENOMEM;

	int r = top_draw(top, &screen);
	if (fclose(screen.terminal.out) != 0 || r < 0)
		return -ENOMEM;
	full_screen_show(lines, screen.height);
	return 0;
}

static int draw(struct top_command *command)
{
	struct sample_counts counts;

	pipeline_counts(command->pipeline, &counts);

	struct top_screen screen = { terminal_of(stdout), LINES_IN_FILES, command->screen.entered,
		                     sample_counts_dropped(&counts) };
	if ((screen.interactive ? draw_full_screen(&command->top, screen)
	                        : top_draw(&command->top, &screen)) < 0)
		return error_no_memory(&command->err);
	if (!screen.interactive)
		putchar('\n');
	return fflush(stdout) == 0 ? 0 : error_errno(&command->err, "writing to standard output");
}

static void on_batch(void *context, struct profile_batch *batch)
{
	struct top_command *command = context;

	if (command->result == 0 && batch->profiles.count)
		command->result =
			top_add_interval(&command->top, take(batch->profiles.items[0].profile), &command->err)
				?: draw(command);
	profile_batch_free(batch);
}

static enum top_action action_of(int key)
{
	static const struct {
		int keys[4];
		enum top_action action;
	} bindings[] = {
		{ { KEY_UP, 'k' }, TOP_UP },
		{ { KEY_DOWN, 'j' }, TOP_DOWN },
		{ { KEY_PAGE_UP }, TOP_PAGE_UP },
		{ { KEY_PAGE_DOWN }, TOP_PAGE_DOWN },
		{ { KEY_RIGHT, 'l', '\n', '\r' }, TOP_OPEN },
		{ { KEY_LEFT, 'h', '\033', '\177' }, TOP_BACK },
		{ { '\t' }, TOP_SWITCH_PANE },
		{ { 's' }, TOP_SWITCH_ORDER },
		{ { ' ' }, TOP_PAUSE },
	};

	for (size_t i = 0; i < COUNT_OF(bindings); i++)
		for (size_t k = 0; k < COUNT_OF(bindings[i].keys); k++)
			if (bindings[i].keys[k] == key)
				return bindings[i].action;
	return TOP_NOTHING;
}

static int on_keys(struct top_command *command)
{
	char input[256] = "";
	int r = 0;

	command->stopping = read(STDIN_FILENO, input, sizeof(input) - 1) <= 0;
	for (const char *next = input; r == 0 && *next;) {
		int key = key_next(&next);

		command->stopping |= key == 'q';
		r = top_act(&command->top, action_of(key), &command->err);
	}
	return r < 0 || command->stopping ? r : draw(command);
}

/* Ctrl-Z gives the terminal back until the shell resumes us. */
static int suspend(struct top_command *command)
{
	bool entered = command->screen.entered;

	full_screen_leave(&command->screen);
	raise(SIGSTOP);
	return entered ? full_screen_enter(&command->screen, &command->err) : 0;
}

static int on_signal(struct top_command *command)
{
	struct stop_signal signal;

	if (!stop_signals_read(command->signals, &signal))
		return 0;
	command->stopping = signal.number != SIGWINCH && signal.number != SIGTSTP;

	int r = signal.number == SIGTSTP ? suspend(command) : 0;
	return r < 0 || command->stopping || !command->screen.entered ? r : draw(command);
}

static int start(struct top_command *command)
{
	struct pipeline_options *options = &command->options;
	struct error *err = &command->err;

	if (!options->capture.frequency_hz)
		options->capture.frequency_hz =
			options->capture.scope.kind == SCOPE_ALL ? FREQUENCY_FOR_ALL_HZ : FREQUENCY_HZ;
	options->interval_ns = SECOND_NS;
	options->grouping = GROUP_ALL;
	options->on_batch = on_batch;
	options->context = command;
	command->signals = stop_signals_open((int[]){ SIGQUIT, SIGTSTP, SIGWINCH, 0 }, err);
	if (command->signals < 0)
		return command->signals;

	int r = privileges_narrow(options, (struct privilege_needs){ 0 }, err);
	r = r ?: pipeline_new(options, &command->pipeline, err);
	r = r ?: targets_watch(&command->targets, &options->capture.scope, err);
	if (r == 0 && full_screen_is_possible())
		r = full_screen_enter(&command->screen, err) ?: draw(command);
	return r;
}

static int run(struct top_command *command)
{
	int64_t end_ns = command->duration_ns ? monotonic_ns() + command->duration_ns : NO_DEADLINE;

	while (command->result == 0 && !command->stopping && monotonic_ns() < end_ns) {
		const int fds[] = { command->signals, command->screen.entered ? STDIN_FILENO : -1,
			            command->targets.fd };
		int ready = pipeline_run(command->pipeline, fds, COUNT_OF(fds),
		                         min(end_ns, monotonic_ns() + SECOND_NS));

		if (command->result == 0 && (ready == 0 || ready == 1))
			command->result = ready == 0 ? on_signal(command) : on_keys(command);
		if (targets_have_ended(&command->targets)) {
			log_info("all that was being profiled has ended");
			command->stopping = true;
		}
	}
	/* In a file, the last interval is worth the wait for its names. */
	if (command->result == 0 && !command->screen.entered)
		pipeline_finish(command->pipeline);
	return command->result == -EPIPE ? 0 : command->result;
}

int command_top(int argc, char **argv)
{
	scoped_value(top_command_done) struct top_command command = { .signals = -1,
		                                                      .targets = TARGETS_NONE };
	int r = parse(&command, argc, argv);

	if (r != 0)
		return options_exit_status(r, &command.err);
	r = profiling_settings_apply(&command.profiling, &command.options, &command.err);
	if (r == 0 && __builtin_popcount(command.options.types) != 1)
		r = error_set(&command.err, -EINVAL, "top shows one type at a time; give --type one name");
	if (r < 0)
		return command_fail_by_code(r, &command.err);
	r = start(&command) ?: run(&command);
	full_screen_leave(&command.screen);
	return r < 0 ? command_fail(EXIT_FAILURE, &command.err) : EXIT_SUCCESS;
}
