#include "process/process_table.h"

#include <signal.h>
#include <string.h>

#include "base/arith.h"
#include "base/clock.h"
#include "process/suspects.h"

/* A process is still sampled after its exit event, while it frees its memory. */
#define LINGER_NS (500 * MILLISECOND_NS)

/* An exit can go unseen, so a process that is silent for this long is asked whether it exists. */
#define SILENCE_NS (30 * SECOND_NS)

static void retire(struct process *process, int64_t time_ns)
{
	if (!process)
		return;
	process->superseded = true;
	process->ended_ns = process->ended_ns ?: time_ns;
	process_unref(process);
}

/* Makes a process the holder of its PID. On failure the PID has none, rather than a wrong one. */
static struct process *begin(struct process_table *table, uint32_t pid, struct program *program,
                             int64_t time_ns)
{
	struct process *process = process_new(++table->last_id, pid, program);

	retire(map_remove(&table->by_pid, pid), time_ns);
	if (!process || map_put(&table->by_pid, pid, process) < 0) {
		process_unref(process);
		return NULL;
	}
	process->seen_ns = time_ns;
	return process;
}

/* From here on only /proc can say what was mapped before. */
static void forget_mappings(struct process *process)
{
	space_unref(take(process->space));
	snapshot_unref(process->snapshot);
	process->snapshot = snapshot_new(process->pid);
	process->knows_runtimes = process->has_missed_events = process->doubts_mappings = false;
}

/* For a process whose `maps` is too long to be read again so soon. */
static void suspect_mappings(struct process *process)
{
	struct space *suspects = suspects_choose(process);

	forget_mappings(process);
	process->has_missed_events = true;
	if (process->snapshot)
		process->snapshot->suspects = suspects;
	else
		space_unref(suspects);
}

static void note_loss(struct process *process, int64_t time_ns)
{
	if (time_ns < process->keeps_mappings_until_ns)
		process->has_missed_events = process->doubts_mappings = true;
	else
		forget_mappings(process);
}

static struct process *begin_unseen(struct process_table *table, uint32_t pid, int64_t time_ns)
{
	struct process *process = begin(table, pid, NULL, time_ns);

	if (process)
		forget_mappings(process);
	return process;
}

static struct process *get_or_begin(struct process_table *table, uint32_t pid, int64_t time_ns)
{
	return process_table_get(table, pid) ?: begin_unseen(table, pid, time_ns);
}

static void on_fork(struct process_table *table, const struct process_event *event)
{
	/* A parent outside our PID namespace has no number. */
	struct process *parent =
		event->parent_pid ? get_or_begin(table, event->parent_pid, event->time_ns) : NULL;
	struct process *child = parent ? begin(table, event->pid, parent->program, event->time_ns)
	                               : begin_unseen(table, event->pid, event->time_ns);

	if (!child)
		return;
	child->began_ns = event->time_ns;
	if (!parent)
		return;
	child->parent_pid = parent->pid;
	child->space = space_ref(parent->space);
	child->snapshot = snapshot_ref(parent->snapshot);
	child->has_missed_events = parent->has_missed_events;
	child->exec_count = parent->exec_count;
	child->fingerprint = parent->fingerprint;
	memcpy(child->comm, parent->comm, sizeof(child->comm));
}

static void on_exec(struct process_table *table, const struct process_event *event)
{
	const struct process *old = process_table_get(table, event->pid);
	uint32_t parent_pid = old ? old->parent_pid : 0;
	struct process *process = begin(table, event->pid, NULL, event->time_ns);

	if (!process)
		return;
	process->parent_pid = parent_pid;
	process->began_ns = event->time_ns;
	snprintf(process->comm, sizeof(process->comm), "%s", event->text);
	memcpy(process->program->exec_comm, process->comm, sizeof(process->comm));
}

/* Anonymous memory in the place of a file's code may be a copy of it, on huge pages. */
static int map_anonymous(struct process *process, const struct mapping *mapping)
{
	const struct mapping *old = space_find_overlap(process->space, mapping->start, mapping->end);

	if (!old && process->snapshot)
		old = space_find_overlap(process->snapshot->space, mapping->start, mapping->end);
	if (!old || !old->file || old->file->copy == COPY_REFUTED)
		return space_map(&process->space, mapping);

	scoped(mapped_file_unref) struct mapped_file *file =
		mapped_file_new_copy(old->file, old->file->image_start);
	uint64_t start = max(mapping->start, old->start);
	struct mapping copy = { start, min(mapping->end, old->end), old->file_offset + (start - old->start),
		                old->mapped_ns, file };
	return space_map(&process->space, mapping) ?: space_map(&process->space, &copy);
}

static int map_file(struct process_table *table, struct process *process, struct mapping *mapping,
                    const struct process_event *event)
{
	scoped(mapped_file_unref) struct mapped_file *file =
		mapped_file_share(&table->files, mapped_file_new(event->file, event->text));
	struct program *program = process->program;

	if (!file)
		return -ENOMEM;

	/* The kernel maps the executable before its interpreter. */
	if (!process->snapshot && !program->exe && file->identity.inode) {
		program->exe = strdup(file->path);
		program->exe_address = mapping->start;
	}
	process->knows_runtimes = false;
	mapping->file = file;
	mapping->file_offset = file->identity.inode ? event->file_offset : 0;
	return space_map(&process->space, mapping);
}

static void on_map(struct process_table *table, const struct process_event *event)
{
	struct process *process = get_or_begin(table, event->pid, event->time_ns);
	struct mapping mapping = { event->start, event->start + event->size, .mapped_ns = event->time_ns };

	if (!process)
		return;

	int r = mapping_is_anonymous(event->file, event->text) ? map_anonymous(process, &mapping)
	                                                       : map_file(table, process, &mapping, event);
	if (r < 0)
		forget_mappings(process);
}

void process_table_apply(struct process_table *table, const struct process_event *event)
{
	struct process *process = event->pid == event->tid ? process_table_get(table, event->pid) : NULL;

	switch (event->kind) {
	case EVENT_FORK:
		if (event->pid != event->parent_pid)
			on_fork(table, event);
		break;
	case EVENT_EXEC:
		on_exec(table, event);
		break;
	case EVENT_MAP:
		on_map(table, event);
		break;
	case EVENT_RENAME:
		if (process)
			snprintf(process->comm, sizeof(process->comm), "%s", event->text);
		break;
	case EVENT_EXIT:
		if (process)
			process->ended_ns = process->seen_ns = event->time_ns;
		break;
	case EVENT_LOSS:
		map_each(slot, &table->by_pid)
			note_loss(slot->value, event->time_ns);
		break;
	default:
		break;
	}
}

void process_table_pass_over(struct process_table *table, const struct process_event *event)
{
	struct process *process = process_table_get(table, event->pid);

	if (event->kind == EVENT_EXEC || (event->kind == EVENT_FORK && event->pid != event->parent_pid))
		retire(map_remove(&table->by_pid, event->pid), event->time_ns);
	else if (event->kind == EVENT_MAP && process)
		note_loss(process, event->time_ns);
	else if (event->kind != EVENT_MAP)
		process_table_apply(table, event);
}

static bool contradicts(const struct process *process, const struct sample *sample)
{
	if (process->start_time_ns && sample->start_time_ns &&
	    process->start_time_ns != sample->start_time_ns)
		return true;
	if (!sample->has_user_stack || !sample->fingerprint.start_code || !process->fingerprint.start_code)
		return false;
	return process->exec_count != sample->exec_count ||
	       memcmp(&process->fingerprint, &sample->fingerprint, sizeof(sample->fingerprint)) != 0;
}

struct process *process_table_identify(struct process_table *table, const struct sample *sample)
{
	struct process *process = process_table_get(table, sample->pid);

	if (!process || contradicts(process, sample))
		process = begin_unseen(table, sample->pid, sample->time_ns);
	if (!process)
		return NULL;

	if (process->has_missed_events && sample->time_ns >= process->keeps_mappings_until_ns)
		forget_mappings(process);
	if (process->doubts_mappings)
		suspect_mappings(process);
	process->seen_ns = sample->time_ns;
	if (!process->start_wall_ns && sample->start_time_ns)
		process->start_wall_ns =
			wall_clock_ns() - clock_read_ns(CLOCK_BOOTTIME) + (int64_t)sample->start_time_ns;
	process->start_time_ns = sample->start_time_ns;
	process->mount_namespace = sample->mount_namespace ?: process->mount_namespace;
	if (sample->comm[0] && (sample->has_user_stack || !process->comm[0]))
		memcpy(process->comm, sample->comm, sizeof(process->comm));
	if (sample->has_user_stack) {
		process->exec_count = sample->exec_count;
		process->fingerprint = sample->fingerprint;
		if (sample->startup)
			program_learn_startup(process->program, sample->startup);
	}
	return process;
}

static bool drop_if_gone(void *value, void *context)
{
	struct process *process = value;
	int64_t now_ns = *(int64_t *)context;

	if (now_ns - process->seen_ns < (process->ended_ns ? LINGER_NS : SILENCE_NS))
		return false;
	if (!process->ended_ns && (!process->pid || kill((pid_t)process->pid, 0) == 0 || errno == EPERM)) {
		process->seen_ns = now_ns;
		return false;
	}
	retire(process, now_ns);
	return true;
}

void process_table_sweep(struct process_table *table, int64_t now_ns)
{
	map_remove_if(&table->by_pid, drop_if_gone, &now_ns);
	mapped_files_drop_unused(&table->files);
}

static bool drop_if_unused(void *value, void *context)
{
	struct process *process = value;

	if (process->references > 1)
		return false;
	retire(process, *(int64_t *)context);
	return true;
}

void process_table_shed(struct process_table *table, int64_t now_ns)
{
	map_remove_if(&table->by_pid, drop_if_unused, &now_ns);
	mapped_files_drop_unused(&table->files);
}

void process_table_done(struct process_table *table)
{
	map_each(slot, &table->by_pid)
		process_unref(slot->value);
	map_done(&table->by_pid);
	map_each(slot, &table->files)
		mapped_file_unref(slot->value);
	map_done(&table->files);
}
