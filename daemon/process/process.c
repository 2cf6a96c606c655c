#include "process/process.h"

struct snapshot *snapshot_new(uint32_t owner_pid)
{
	struct snapshot *snapshot = malloc(sizeof(*snapshot));

	if (snapshot)
		*snapshot = (struct snapshot){ .references = 1, .owner_pid = owner_pid };
	return snapshot;
}

struct snapshot *snapshot_ref(struct snapshot *snapshot)
{
	if (snapshot)
		snapshot->references++;
	return snapshot;
}

void snapshot_unref(struct snapshot *snapshot)
{
	if (!snapshot || --snapshot->references)
		return;
	space_unref(snapshot->space);
	space_unref(snapshot->suspects);
	free(snapshot);
}

struct process *process_new(uint64_t id, uint32_t pid, struct program *program)
{
	scoped(free) struct process *process = malloc(sizeof(*process));

	if (!process)
		return NULL;
	*process = (struct process){
		.references = 1, .id = id, .pid = pid, .program = program_ref(program) ?: program_new()
	};
	return process->program ? take(process) : NULL;
}

struct process *process_ref(struct process *process)
{
	if (process)
		process->references++;
	return process;
}

void process_unref(struct process *process)
{
	if (!process || --process->references)
		return;
	program_unref(process->program);
	space_unref(process->space);
	snapshot_unref(process->snapshot);
	free(process);
}

struct process_view process_view_now(struct process *process)
{
	return (struct process_view){ process_ref(process), space_ref(process->space),
		                      snapshot_ref(process->snapshot) };
}

void process_view_done(struct process_view *view)
{
	process_unref(take(view->process));
	space_unref(take(view->space));
	snapshot_unref(take(view->snapshot));
}
