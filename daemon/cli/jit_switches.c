#include "cli/jit_switches.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "profile/language.h"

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

/* An option that a runtime does not know would keep it from starting, so it is tried first. */
static bool succeeds(struct jit_switches *switches, char *const *trial)
{
	posix_spawn_file_actions_t actions;
	int status = 1;
	int64_t start_ns = monotonic_ns();
	pid_t pid;

	if (posix_spawn_file_actions_init(&actions) != 0)
		return false;
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
	if (posix_spawnp(&pid, trial[0], &actions, NULL, trial, environ) == 0) {
		TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
		jit_leftovers_notice(&switches->leftovers,
		                     &(struct process_event){ EVENT_EXEC, start_ns, pid, pid });
		jit_leftovers_notice(&switches->leftovers,
		                     &(struct process_event){ EVENT_EXIT, monotonic_ns(), pid, pid });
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
	switches->leftovers.languages |= 1U << LANGUAGE_RUBY;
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
	switches->leftovers.languages |= 1U << LANGUAGE_ERLANG;
}

void jit_switches_choose(struct jit_switches *switches, char *const *command)
{
	if (!IS_ANY_SET("ENABLE_JITPROFILING", "JITDUMPDIR") &&
	    jit_leftovers_make_directory(&switches->leftovers)) {
		set(switches, "ENABLE_JITPROFILING", "1");
		set(switches, "JITDUMPDIR", switches->leftovers.directory);
	}
	/* The map alone: the dump has no more in it. */
	if (!IS_ANY_SET("DOTNET_PerfMapEnabled", "COMPlus_PerfMapEnabled", "DOTNET_PerfMapJitDumpPath",
	                "COMPlus_PerfMapJitDumpPath")) {
		set(switches, "DOTNET_PerfMapEnabled", "3");
		switches->leftovers.languages |= 1U << LANGUAGE_DOTNET;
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
	switches->leftovers.languages |= 1U << LANGUAGE_PYTHON;
}

void jit_switches_done(struct jit_switches *switches)
{
	jit_leftovers_done(&switches->leftovers);
	buffer_done(&switches->variables);
}
