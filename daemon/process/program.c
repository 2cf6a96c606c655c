#include "process/program.h"

#include <string.h>

#include "base/arith.h"

enum {
	MAX_SERVICE_NAME_BYTES = 256
};

struct program *program_new(void)
{
	struct program *program = calloc(1, sizeof(*program));

	return program_ref(program);
}

struct program *program_ref(struct program *program)
{
	if (program)
		program->references++;
	return program;
}

void program_unref(struct program *program)
{
	if (!program || --program->references)
		return;
	free(program->exe);
	free(program->exec_name);
	free(program->service_variable);
	free(program->cgroup_lines);
	buffer_done(&program->arguments);
	free(program);
}

/* An entry that lacks its NUL was cut short, and does not count. */
static char *find_service_variable(const struct memory_window *environment)
{
	static const char prefix[] = "OTEL_SERVICE_NAME=";
	const char *entry = (const char *)environment->bytes;

	for (size_t left = environment->size, length; left && (length = strnlen(entry, left)) < left;) {
		if (length >= sizeof(prefix) && memcmp(entry, prefix, sizeof(prefix) - 1) == 0)
			return strndup(entry + sizeof(prefix) - 1, MAX_SERVICE_NAME_BYTES);
		entry += length + 1;
		left -= length + 1;
	}
	return NULL;
}

void program_learn_startup(struct program *program, const struct startup *startup)
{
	if (!program->arguments.size)
		buffer_append(&program->arguments, startup->arguments.bytes,
		              min(startup->arguments.size, (uint64_t)PROGRAM_MAX_ARGUMENT_BYTES));
	if (!program->exec_name && startup->exec_name.size)
		program->exec_name = strndup((const char *)startup->exec_name.bytes, startup->exec_name.size);
	if (!program->has_environment) {
		program->service_variable = find_service_variable(&startup->environment);
		program->has_environment = program->service_variable || startup->environment_is_complete;
	}
}

static void adopt_text(char **own, char **other)
{
	if (!*own)
		*own = take(*other);
}

void program_learn_from(struct program *program, struct program *other)
{
	adopt_text(&program->exe, &other->exe);
	adopt_text(&program->exec_name, &other->exec_name);
	adopt_text(&program->cgroup_lines, &other->cgroup_lines);
	if (!program->exe_address)
		program->exe_address = other->exe_address;
	if (!program->arguments.size)
		buffer_append(&program->arguments, other->arguments.bytes, other->arguments.size);
	if (!program->has_environment)
		adopt_text(&program->service_variable, &other->service_variable);
	program->has_environment |= other->has_environment;
	program->is_kernel_thread = other->is_kernel_thread;
}
