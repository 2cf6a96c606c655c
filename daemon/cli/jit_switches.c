#include "cli/jit_switches.h"

#include <fcntl.h>
#include <ftw.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "runtime/jit/formats.h"

enum {
	MAX_OPEN_DIRECTORIES = 8,
	FIRST_LINES_BYTES = 4096,
};

static bool is_any_set(const char *const *names)
{
	for (; *names; names++)
		if (getenv(*names))
			return true;
	return false;
}

#define IS_ANY_SET(...) is_any_set((const char *const[]){ __VA_ARGS__, NULL })

static bool command_has(char *const *command, const char *text)
{
	for (; *command; command++)
		if (strstr(*command, text))
			return true;
	return false;
}

static bool variable_has(const char *name, const char *text)
{
	return strstr(getenv(name) ?: "", text);
}

static void set(struct jit_switches *switches, const char *name, const char *value)
{
	log_debug("setting %s=%s for the command", name, value);
	buffer_printf(&switches->variables, "%s=%s", name, value);
	buffer_append(&switches->variables, "", 1);
}

/* To a variable that holds a list of options. */
static void add_option(struct jit_switches *switches, const char *name, const char *option)
{
	scoped_value(buffer_done) struct buffer value = { 0 };
	const char *old = getenv(name) ?: "";

	buffer_printf(&value, "%s%s%s", old, *old ? " " : "", option);
	if (!value.failed)
		set(switches, name, buffer_text(&value));
}

static bool make_directory(struct jit_switches *switches)
{
	const char *base = getenv("TMPDIR") ?: "";
	scoped(free) char *path = NULL;

	if (asprintf(&path, "%s/everprof-jit-XXXXXX", base[0] == '/' ? base : "/tmp") < 0)
		path = NULL;
	if (path && mkdtemp(path))
		switches->directory = take(path);
	return switches->directory;
}

/* An option that a runtime does not know would keep it from starting, so it is tried first. */
static bool succeeds(struct jit_switches *switches, char *const *trial)
{
	posix_spawn_file_actions_t actions;
	int status = 1;
	pid_t pid;

	if (posix_spawn_file_actions_init(&actions) != 0)
		return false;
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
	if (posix_spawnp(&pid, trial[0], &actions, NULL, trial, environ) == 0) {
		TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
		(void)array_push(&switches->pids, pid);
	}
	posix_spawn_file_actions_destroy(&actions);
	return status == 0;
}

/* The option also turns YJIT on, which is not ours to do. */
static void choose_for_ruby(struct jit_switches *switches, char *const *command)
{
	char *ruby = text_after(path_base_name(command[0]), "ruby") ? command[0] : "ruby";
	bool uses_yjit = text_equal(getenv("RUBY_YJIT_ENABLE") ?: "", "1") ||
	                 variable_has("RUBYOPT", "--yjit") || command_has(command, "--yjit");

	if (!uses_yjit || variable_has("RUBYOPT", "--yjit-perf") || command_has(command, "--yjit-perf") ||
	    !succeeds(switches, (char *[]){ ruby, "--yjit-perf", "--disable-gems", "-e", "", NULL }))
		return;
	add_option(switches, "RUBYOPT", "--yjit-perf");
	switches->languages |= 1U << LANGUAGE_RUBY;
}

static bool starts_erlang(const char *program)
{
	static const char *const names[] = { "erl", "escript", "rebar3", "elixir", "iex", "mix", "gleam" };

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (text_equal(path_base_name(program), names[i]))
			return true;
	return false;
}

static void choose_for_erlang(struct jit_switches *switches, char *const *command)
{
	static const char *const lists[] = { "ERL_FLAGS", "ERL_AFLAGS", "ERL_ZFLAGS", "ELIXIR_ERL_OPTIONS" };
	char *erl = text_equal(path_base_name(command[0]), "erl") ? command[0] : "erl";
	bool is_users = command_has(command, "+JPperf");

	for (size_t i = 0; i < COUNT_OF(lists); i++)
		is_users |= variable_has(lists[i], "+JPperf");
	if (is_users || !starts_erlang(command[0]) ||
	    !succeeds(switches, (char *[]){ erl, "+JPperf", "true", "+V", NULL }))
		return;
	add_option(switches, "ERL_AFLAGS", "+JPperf true");
	switches->languages |= 1U << LANGUAGE_ERLANG;
}

void jit_switches_choose(struct jit_switches *switches, char *const *command)
{
	switches->since_wall_ns = wall_clock_ns() - FILE_CLOCK_TICK_NS;
	if (!IS_ANY_SET("ENABLE_JITPROFILING", "JITDUMPDIR") && make_directory(switches)) {
		set(switches, "ENABLE_JITPROFILING", "1");
		set(switches, "JITDUMPDIR", switches->directory);
	}
	/* The map alone: the dump has no more in it. */
	if (!IS_ANY_SET("DOTNET_PerfMapEnabled", "COMPlus_PerfMapEnabled", "DOTNET_PerfMapJitDumpPath",
	                "COMPlus_PerfMapJitDumpPath")) {
		set(switches, "DOTNET_PerfMapEnabled", "3");
		switches->languages |= 1U << LANGUAGE_DOTNET;
	}
	choose_for_ruby(switches, command);
	choose_for_erlang(switches, command);
}

static bool has_python_option(char *const *command)
{
	for (char *const *word = command; word[0] && word[1]; word++)
		if (text_equal(word[0], "-X") && text_after(word[1], "perf"))
			return true;
	return command_has(command, "-Xperf") || command_has(command, "-X perf");
}

void jit_switches_add_python(struct jit_switches *switches, char *const *command)
{
	if (IS_ANY_SET("PYTHONPERFSUPPORT", "PYTHON_PERF_JIT_SUPPORT") || has_python_option(command))
		return;
	set(switches, "PYTHONPERFSUPPORT", "1");
	switches->languages |= 1U << LANGUAGE_PYTHON;
}

static int compare_pids(const void *left, const void *right)
{
	return compare(*(const uint32_t *)left, *(const uint32_t *)right);
}

/* PIDs come round again, so the list has a ceiling. */
static void drop_repeated_pids(struct jit_switches *switches)
{
	size_t kept = 0;

	array_sort(&switches->pids, compare_pids);
	array_each(pid, &switches->pids)
		if (!kept || *pid != switches->pids.items[kept - 1])
			switches->pids.items[kept++] = *pid;
	switches->pids.count = kept;
}

void jit_switches_notice(void *context, const struct process_event *event)
{
	struct jit_switches *switches = context;

	if (event->kind != EVENT_EXEC && (event->kind != EVENT_FORK || event->pid == event->parent_pid))
		return;
	if (switches->pids.count == switches->pids.capacity) {
		drop_repeated_pids(switches);
		(void)array_reserve(&switches->pids, 2 * switches->pids.count);
	}
	(void)array_push(&switches->pids, event->pid);
}

/* Whether it is a regular file that was made since the command began. */
static bool is_new(const struct jit_switches *switches, const char *path)
{
	struct statx status;

	if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_TYPE | STATX_BTIME | STATX_MTIME, &status) < 0)
		return false;

	struct statx_timestamp time = status.stx_mask & STATX_BTIME ? status.stx_btime : status.stx_mtime;
	return S_ISREG(status.stx_mode) &&
	       timespec_ns((struct timespec){ time.tv_sec, time.tv_nsec }) >= switches->since_wall_ns;
}

/* A descendant may have had a switch of its own, such as Node's. Its names give it away. */
static bool is_our_doing(const struct jit_switches *switches, const char *map_path)
{
	scoped(close) int fd = open_regular_at(AT_FDCWD, map_path);
	scoped_value(jit_changes_done) struct jit_changes changes = { 0 };
	uint8_t start[FIRST_LINES_BYTES];
	ssize_t size = fd < 0 ? -1 : read(fd, start, sizeof(start));

	if (size > 0)
		perf_map_parse(&(struct perf_map_parser){ 0 }, cursor_over(start, size), &changes);
	array_each(change, &changes)
		if (change->code && change->code->name.language)
			return switches->languages & 1U << change->code->name.language;
	return false;
}

static void remove_files_of(const struct jit_switches *switches, uint32_t pid)
{
	static const char *const companions[][2] = { { "jit", "dump" }, { "perfinfo", "map" } };
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%u.map", pid);
	if (!is_new(switches, path) || !is_our_doing(switches, path))
		return;
	unlink(path);
	for (size_t i = 0; i < COUNT_OF(companions); i++) {
		snprintf(path, sizeof(path), "/tmp/%s-%u.%s", companions[i][0], pid, companions[i][1]);
		if (is_new(switches, path))
			unlink(path);
	}
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)remove(path);
	return 0;
}

void jit_switches_done(struct jit_switches *switches)
{
	drop_repeated_pids(switches);
	if (switches->languages)
		array_each(pid, &switches->pids)
			remove_files_of(switches, *pid);
	if (switches->directory)
		nftw(switches->directory, remove_entry, MAX_OPEN_DIRECTORIES,
		     FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
	free(switches->directory);
	buffer_done(&switches->variables);
	array_done(&switches->pids);
}
