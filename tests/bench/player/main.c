/*
 * Records a command, and plays many copies of it at once through the agent's pipeline: decoding, processes,
 * unwinding, naming, labels, sealing. The copies have PIDs of their own, which must be nobody's, so this
 * has to be the first process of a PID namespace. bench/replay.py runs it.
 */
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "rings.h"

#include "base/arith.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "pipeline/pipeline.h"
#include "symbol/child/child.h"
#include "symbol/protocol.h"

enum {
	FIRST_PID = 100000,
	AGENT_HZ = 97,
	GROWTH = 10,
};

struct load {
	uint64_t processes, file_sets, passes, samples_a_second;
};

static const struct option options[] = {
	{ "processes", 0, "COUNT", "In the usual load (1000)", option_number,
	  offsetof(struct load, processes) },
	{ "file-sets", 0, "COUNT", "Copies of the binaries in it (2)", option_number,
	  offsetof(struct load, file_sets) },
	{ "passes", 0, "COUNT", "Of the long run (12)", option_number, offsetof(struct load, passes) },
	{ "rate", 0, "COUNT", "Samples a second (100000)", option_number,
	  offsetof(struct load, samples_a_second) },
	{ 0 },
};

struct player {
	const struct tape *tape;
	struct load load;
	size_t copies;
	struct pipeline *pipeline;
	struct rings *rings;
	uint64_t samples;
	int64_t start_ns;
	int64_t writing_ns, writing_since_ns; /* of this thread's CPU time */
};

/* Runs the pipeline until the samples so far are due. A pipeline that is behind holds the writing back. */
static void let_read(struct player *player)
{
	player->writing_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - player->writing_since_ns;
	rings_wake_reader(player->rings);
	pipeline_run(player->pipeline, NULL, 0,
	             player->start_ns +
	                     (int64_t)(player->samples * SECOND_NS / player->load.samples_a_second));
	player->writing_since_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
}

/* The copies take turns item by item, so that no sample finds what its own process left in the CPU's caches.
 */
static void play_pass(struct player *player, uint64_t pass)
{
	array_each(item, &player->tape->items) {
		for (size_t copy = 0; copy < player->copies; copy++) {
			while (rings_are_due(player->rings))
				let_read(player);
			rings_write(player->rings, item,
			            (struct disguise){ FIRST_PID + copy * (player->tape->highest_tid + 1),
			                               pass, copy % player->load.file_sets });
			player->samples += item->record != NULL;
		}
	}
}

static double cpu_ns_of(int who)
{
	struct rusage usage;

	getrusage(who, &usage);
	return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1e9 +
	       (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1e3;
}

static double status_mib(const char *key)
{
	scoped_value(buffer_done) struct buffer status = { 0 };

	if (read_file_at(AT_FDCWD, "/proc/self/status", MIB, &status) < 0)
		abort();
	return strtod(strstr(buffer_text(&status), key) + strlen(key), NULL) / KIB;
}

/* Returns what is resident now. */
static double reset_peak_mib(void)
{
	scoped(close) int fd = open("/proc/self/clear_refs", O_WRONLY | O_CLOEXEC);

	if (write_all(fd, "5", 1) < 0)
		abort();
	return status_mib("VmRSS:");
}

static void discard(void *context, struct profile_batch *batch)
{
	profile_batch_free(batch);
}

static int start_pipeline(struct pipeline **ret, struct error *err)
{
	return pipeline_new(
		&(struct pipeline_options){
			.capture = { .scope = { SCOPE_ALL },
	                             .sampler = SAMPLER_BPF,
	                             .frequency_hz = AGENT_HZ,
	                             .continuous = true },
			.interval_ns = 10 * SECOND_NS,
			.grouping = GROUP_BY_LABELS,
			.types = PROFILE_CPU,
			.on_batch = discard,
		},
		ret, err);
}

/* Prints a row of the table. The CPU time is that of all threads and the symbol child, less the writing. */
static int play(const struct tape *tape, const char *name, struct load load, struct error *err)
{
	struct player player = { tape, load, (load.processes + tape->processes - 1) / tape->processes };
	struct sample_counts counts;
	int r = start_pipeline(&player.pipeline, err);
	if (r < 0)
		return r;

	player.rings = rings_take_over();
	double base_mib = reset_peak_mib(), base_ns = cpu_ns_of(RUSAGE_SELF);
	player.start_ns = monotonic_ns();
	player.writing_since_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	for (uint64_t pass = 0; pass < load.passes; pass++)
		play_pass(&player, pass);
	let_read(&player);
	pipeline_finish(player.pipeline);
	pipeline_counts(player.pipeline, &counts);
	pipeline_free(player.pipeline);

	double samples = (double)player.samples, child_ns = cpu_ns_of(RUSAGE_CHILDREN);
	double cpu_ns = cpu_ns_of(RUSAGE_SELF) - base_ns - (double)player.writing_ns + child_ns;
	printf("%-8s %9zu %8zu %8zu %8.0f %7.1f %7.1f %7.1f %8.0f %9.0f %9.2f %9.0f %6.1f\n", name,
	       player.copies * tape->processes, player.copies * tape->threads,
	       (size_t)min(load.file_sets, player.copies) * tape->files, samples,
	       100 * (double)counts.kept / samples, 100 * (double)counts.whole / samples,
	       100 * (double)counts.named / samples, cpu_ns / 1e6, child_ns / 1e6, cpu_ns / 1e3 / samples,
	       samples * 1e9 / cpu_ns, status_mib("VmHWM:") - base_mib);
	return fflush(stdout) == 0 ? 0 : error_errno(err, "printing");
}

/* A process for each run, so that none inherits the heap of another. Returns whether it succeeded. */
static bool play_apart(const struct tape *tape, const char *name, struct load load)
{
	struct error err;
	int status = -1;

	fflush(stdout);
	pid_t pid = fork();
	if (pid == 0)
		_exit(play(tape, name, load, &err) < 0 ? command_fail(EXIT_FAILURE, &err) : EXIT_SUCCESS);
	return pid > 0 && waitpid(pid, &status, 0) == pid && status == 0;
}

static bool play_all(const struct tape *tape, struct load load)
{
	struct load usual = { load.processes, load.file_sets, 1, load.samples_a_second };
	struct load tenfold = { load.processes * GROWTH, load.file_sets * GROWTH, 1, load.samples_a_second };

	printf("recorded %zu samples of %zu bytes on average, and %zu events\n", tape->samples,
	       tape->sample_bytes / tape->samples, tape->events);
	puts("run      processes  threads binaries  samples  % kept % whole % named   CPU ms  in child "
	     "µs/sample  a second    MiB");
	return play_apart(tape, "usual", usual) && play_apart(tape, "tenfold", tenfold) &&
	       play_apart(tape, "long", load);
}

int main(int argc, char **argv)
{
	struct load load = { 1000, 2, 12, 100000 };
	const struct option_group groups[] = { { "Options", options, &load } };
	const struct command_syntax syntax = { "player", "Usage: player [OPTIONS] -- COMMAND...",
		                               groups,   COUNT_OF(groups),
		                               true,     true };
	scoped(array) struct text_list command = { 0 };
	scoped_value(tape_done) struct tape tape = { 0 };
	struct error err;

	if (argc > 1 && text_equal(argv[1], SYMBOL_CHILD_COMMAND))
		return symbol_child_main(argc - 1, argv + 1);

	int r = options_parse(&syntax, argc, argv, &command, &err);
	if (r != 0)
		return options_exit_status(r, &err);
	if (!command.count || !load.processes || !load.file_sets || !load.passes || !load.samples_a_second ||
	    getpid() != 1) {
		error_write(&err, 0,
		            "it needs a command, counts above 0, and to be run by unshare -pf --mount-proc");
		return command_fail(EXIT_USAGE, &err);
	}
	prctl(PR_SET_DUMPABLE, 0);
	if (array_push(&command, NULL) < 0)
		return EXIT_FAILURE;
	if (tape_record(&tape, (char *const *)command.items, &err) < 0)
		return command_fail(EXIT_FAILURE, &err);
	return play_all(&tape, load) ? EXIT_SUCCESS : EXIT_FAILURE;
}
