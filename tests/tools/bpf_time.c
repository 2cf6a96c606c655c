/*
 * Prints how long the samples of a command spend in BPF, by the size of their stack. The kernel's walk of
 * its own stack is left out. The whole pipeline runs, since it is what turns on the runtimes' walks.
 */
#include <sys/syscall.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/text.h"
#include "capture/bpf_record.h"
#include "cli/child.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "pipeline/pipeline.h"
#include "symbol/child/child.h"
#include "symbol/protocol.h"

#include "records.h"

struct settings {
	uint64_t frequency_hz;
	bool as_agent;
};

static const struct option options[] = {
	{ "frequency", 0, "HZ", "Per CPU", option_number, offsetof(struct settings, frequency_hz) },
	{ "agent", 0, NULL, "With the agent's ring and labels", option_flag,
	  offsetof(struct settings, as_agent) },
	{ 0 },
};

static ARRAY(struct sample_cost) costs;

/* The linker puts the first in the place of bpf_record_decode(), and calls that the second. */
typeof(bpf_record_decode) decode_and_note __asm__("__wrap_bpf_record_decode");
typeof(bpf_record_decode) real_decode __asm__("__real_bpf_record_decode");

bool decode_and_note(struct cursor bytes, struct bpf_record *record)
{
	struct cursor head = bytes;
	struct sample_record fixed;

	cursor_copy(&head, &fixed, sizeof(fixed));
	if (fixed.previous_cost.time_ns && array_push(&costs, fixed.previous_cost) < 0)
		abort();
	return real_decode(bytes, record);
}

static int by_time(const void *a, const void *b)
{
	return compare(((const struct sample_cost *)a)->time_ns, ((const struct sample_cost *)b)->time_ns);
}

/* The costs are in the order of their times. */
static void print_row(const char *name, uint64_t least_bytes, uint64_t most_bytes)
{
	scoped(array) ARRAY(uint32_t) times = { 0 };
	double total_ns = 0, total_bytes = 0;

	array_each(cost, &costs) {
		if (cost->stack_bytes < least_bytes || cost->stack_bytes > most_bytes)
			continue;
		if (array_push(&times, cost->time_ns) < 0)
			abort();
		total_ns += cost->time_ns;
		total_bytes += cost->stack_bytes;
	}
	if (!times.count)
		return;

	uint32_t median_ns = times.items[times.count / 2], high_ns = times.items[times.count * 99 / 100];
	printf("%-14s %8zu %9.1f %10.1f %8.1f %8.1f\n", name, times.count,
	       total_bytes / KIB / (double)times.count, median_ns / 1e3, total_ns / 1e3 / (double)times.count,
	       high_ns / 1e3);
}

static void print_table(void)
{
	array_sort(&costs, by_time);
	puts("stack           samples  mean KiB  median µs  mean µs  99th µs");
	print_row("to 4 KiB", 1, 4 * KIB);
	print_row("4 to 8 KiB", 4 * KIB + 1, 8 * KIB);
	print_row("8 to 16 KiB", 8 * KIB + 1, 16 * KIB);
	print_row("16 to 64 KiB", 16 * KIB + 1, 64 * KIB);
	print_row("more", 64 * KIB + 1, UINT64_MAX);
	print_row("all to 16 KiB", 1, 16 * KIB);
	print_row("all", 0, UINT64_MAX);
}

static void discard(void *context, struct profile_batch *batch)
{
	profile_batch_free(batch);
}

static int run_command(const struct settings *settings, char *const *command, struct error *err)
{
	scoped_value(child_done) struct child child = CHILD_NONE;
	scoped(pipeline_free) struct pipeline *pipeline = NULL;
	int r = child_fork(&child, command, err);
	if (r < 0)
		return r;

	uint32_t pid = child.pid;
	scoped(close) int ended_fd = (int)syscall(SYS_pidfd_open, pid, 0);
	struct pipeline_options wanted = {
		.capture = { .scope = { SCOPE_COMMAND, &pid, 1 },
		             .sampler = SAMPLER_BPF,
		             .frequency_hz = settings->frequency_hz,
		             .continuous = settings->as_agent },
		.interval_ns = 10 * SECOND_NS,
		.grouping = settings->as_agent ? GROUP_BY_LABELS : GROUP_ALL,
		.types = PROFILE_CPU,
		.on_batch = discard,
	};
	if ((r = pipeline_new(&wanted, &pipeline, err)) < 0 ||
	    (r = child_release(&child, &(struct buffer){ 0 }, err)) < 0)
		return r;
	while (!child_has_ended(&child))
		pipeline_run(pipeline, &ended_fd, 1, monotonic_ns() + SECOND_NS);
	pipeline_finish(pipeline);
	return 0;
}

int main(int argc, char **argv)
{
	struct settings settings = { .frequency_hz = 997 };
	const struct option_group groups[] = { { "Options", options, &settings } };
	const struct command_syntax syntax = { "bpf_time", "Usage: bpf_time [OPTIONS] -- COMMAND...",
		                               groups,     COUNT_OF(groups),
		                               true,       true };
	scoped(array) struct text_list command = { 0 };
	struct error err;

	if (argc > 1 && text_equal(argv[1], SYMBOL_CHILD_COMMAND))
		return symbol_child_main(argc - 1, argv + 1);

	int r = options_parse(&syntax, argc, argv, &command, &err);
	if (r != 0)
		return options_exit_status(r, &err);
	if (!command.count || array_push(&command, NULL) < 0)
		return EXIT_USAGE;
	if (run_command(&settings, (char *const *)command.items, &err) < 0)
		return command_fail(EXIT_FAILURE, &err);
	print_table();
	array_done(&costs);
	return EXIT_SUCCESS;
}
