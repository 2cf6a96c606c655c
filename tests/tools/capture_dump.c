/*
 * Prints what capture delivers for a command, one JSON object a line, and the counts last. No bytes
 * of a stack are printed, only where they lie.
 */
#include <inttypes.h>
#include <jansson.h>
#include <poll.h>
#include <sys/wait.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/scope_options.h"

struct settings {
	struct capture_options capture;
	uint64_t frequency_hz;
	bool reads_late;
};

static const struct option options[] = {
	{ "sampler", 0, "NAME", "auto, bpf or perf", option_sampler,
	  offsetof(struct settings, capture.sampler) },
	{ "event", 0, "NAME", "The perf event", option_event, offsetof(struct settings, capture.event) },
	{ "frequency", 0, "HZ", "Per CPU", option_number, offsetof(struct settings, frequency_hz) },
	{ "labels", 0, NULL, "Ask for labels", option_flag, offsetof(struct settings, capture.wants_labels) },
	{ "continuous", 0, NULL, "Use small rings", option_flag,
	  offsetof(struct settings, capture.continuous) },
	{ "read-late", 0, NULL, "Read only after the command's end", option_flag,
	  offsetof(struct settings, reads_late) },
	{ 0 },
};

static void print_line(json_t *object)
{
	json_dumpf(object, stdout, JSON_COMPACT);
	putchar('\n');
	json_decref(object);
}

static json_t *text_of(const void *bytes, size_t size)
{
	return json_stringn(bytes ?: "", size) ?: json_null();
}

static json_t *startup_of(const struct startup *startup)
{
	if (!startup)
		return json_null();
	return json_pack("{so so so sb}", "arguments",
	                 text_of(startup->arguments.bytes, startup->arguments.size), "environment",
	                 text_of(startup->environment.bytes, startup->environment.size), "exec_name",
	                 text_of(startup->exec_name.bytes, startup->exec_name.size),
	                 "environment_is_complete", startup->environment_is_complete);
}

static void print_sample(void *context, const struct sample *sample)
{
	uint64_t sp = sample->registers.values[REGISTER_SP];
	json_t *windows = json_array();

	for (size_t i = 0; i < sample->window_count; i++)
		json_array_append_new(windows,
		                      json_pack("[II]", (json_int_t)(sample->windows[i].address - sp),
		                                (json_int_t)sample->windows[i].size));
	print_line(json_pack(
		"{ss sI sI si si so sI si sb sI sI so so}", "kind", "sample", "time",
		(json_int_t)sample->time_ns, "weight", (json_int_t)sample->weight, "pid", sample->pid, "tid",
		sample->tid, "comm", text_of(sample->comm, strlen(sample->comm)), "cgroup",
		(json_int_t)sample->cgroup_id, "kernel_frames", (int)sample->kernel_frame_count, "user",
		sample->has_user_stack, "pc", (json_int_t)sample->registers.values[REGISTER_PC],
		"to_start_stack", (json_int_t)(sample->fingerprint.start_stack - sp), "windows", windows,
		"startup", startup_of(sample->startup)));
}

static void print_event(void *context, const struct process_event *event)
{
	static const char *const kinds[] = {
		[EVENT_FORK] = "fork",     [EVENT_EXEC] = "exec",
		[EVENT_RENAME] = "rename", [EVENT_MAP] = "map",
		[EVENT_EXIT] = "exit",     [EVENT_LOSS] = "loss",
		[EVENT_CGROUP] = "cgroup", [EVENT_KERNEL_CODE] = "kernel_code",
	};

	print_line(json_pack("{ss sI si si si sI sI sI so}", "kind", kinds[event->kind], "time",
	                     (json_int_t)event->time_ns, "pid", event->pid, "tid", event->tid, "parent",
	                     event->parent_pid, "start", (json_int_t)event->start, "size",
	                     (json_int_t)event->size, "cgroup", (json_int_t)event->cgroup_id, "text",
	                     text_of(event->text, strlen(event->text))));
}

static void print_counts(const struct capture *capture)
{
	struct capture_counts counts;

	capture_counts(capture, &counts);
	uint64_t dropped = counts.dropped_ring_full + counts.dropped_in_kernel;
	print_line(json_pack("{ss ss sI sI sI sI}", "kind", "counts", "sampler",
	                     capture_measure(capture)->sampler, "taken", (json_int_t)counts.taken, "dropped",
	                     (json_int_t)dropped, "shortened", (json_int_t)counts.shortened, "now",
	                     (json_int_t)monotonic_ns()));
}

/* The child runs the command once a byte is written to `*go_fd`. */
static pid_t prepare_command(char *const *command, int *go_fd)
{
	int ends[2];
	char byte;

	if (pipe(ends) < 0)
		abort();
	pid_t pid = fork();
	if (pid == 0) {
		close(ends[1]);
		dup2(STDERR_FILENO, STDOUT_FILENO);
		if (read(ends[0], &byte, 1) == 1)
			execvp(command[0], command);
		_exit(EXIT_NOT_FOUND);
	}
	close(ends[0]);
	*go_fd = ends[1];
	return pid;
}

static void dump_until_exit(struct capture *capture, pid_t child, bool reads_late)
{
	const struct capture_sink sink = { print_sample, print_event };

	while (waitpid(child, NULL, reads_late ? 0 : WNOHANG) == 0) {
		poll(&(struct pollfd){ capture_fd(capture), POLLIN }, 1, 20);
		capture_read(capture, &sink);
	}
	capture_switch_sampling(capture, false);
	/* The end of a gap is the moment at which the first read makes room. */
	capture_read(capture, &sink);
	capture_read(capture, &sink);
	print_counts(capture);
}

int main(int argc, char **argv)
{
	struct settings settings = { .frequency_hz = 997 };
	const struct option_group groups[] = { { "Options", options, &settings } };
	const struct command_syntax syntax = { "capture_dump", "Usage: capture_dump [OPTIONS] -- COMMAND...",
		                               groups,         COUNT_OF(groups),
		                               true,           true };
	scoped(array) struct text_list command = { 0 };
	scoped(capture_free) struct capture *capture = NULL;
	scoped(close) int go_fd = -1;
	struct error err;

	int r = options_parse(&syntax, argc, argv, &command, &err);
	if (r != 0)
		return options_exit_status(r, &err);
	if (!command.count || array_push(&command, NULL) < 0)
		return EXIT_USAGE;

	uint32_t child = prepare_command((char *const *)command.items, &go_fd);
	settings.capture.frequency_hz = settings.frequency_hz;
	settings.capture.scope =
		(struct capture_scope){ .kind = SCOPE_COMMAND, .pids = &child, .pid_count = 1 };
	if (capture_new(&settings.capture, &capture, &err) < 0)
		return command_fail(EXIT_FAILURE, &err);
	if (write(go_fd, "", 1) != 1)
		return EXIT_FAILURE;
	dump_until_exit(capture, child, settings.reads_late);
	return EXIT_SUCCESS;
}
