#include "pipeline/sources/go/go.h"

#include "base/arith.h"
#include "base/clock.h"
#include "base/log.h"
#include "capture/scope_filter.h"
#include "pipeline/sources/go/census.h"
#include "pipeline/sources/go/notices.h"
#include "pipeline/sources/go/target.h"

#define READING_DEADLINE_NS (10 * SECOND_NS)
#define WATCHDOG_NS SECOND_NS
#define CGROUP_CENSUS_PERIOD_NS (5 * SECOND_NS)
/* A command's exec is listened for eagerly, as it may not live long. */
#define EAGER_NS (200 * MILLISECOND_NS)
#define EAGER_LISTEN_PERIOD_NS MILLISECOND_NS
#define LISTEN_PERIOD_NS (10 * MILLISECOND_NS)

enum {
	WORKER_THREADS = 2,
	MAX_JOBS = 256,
};

struct go_profiles {
	struct type_source source;
	struct workers *workers;
	struct map targets;     /* by the process's ID */
	struct map passed_over; /* processes that need no second look, by their ID */
	struct tick_mark start;
	size_t jobs, go_count;
	int64_t census_due_ns, census_allowed_ns, listen_due_ns;
	bool is_counting, is_finishing;

	/* For the notice that there is no Go program. */
	bool needs_no_notice;
	char last_comm[COMM_BYTES];
	int last_result;
};

static const struct capture_scope *scope_of(const struct go_profiles *go)
{
	return &go->source.options->capture.scope;
}

static void read_events(struct go_profiles *go)
{
	struct capture_sink sink = collector_sink(go->source.collector);

	capture_read(go->source.capture, &sink);
}

static void consider(struct go_profiles *go, struct process *process)
{
	if (!process || map_get(&go->targets, process->id) || map_get(&go->passed_over, process->id))
		return;

	struct go_target *target =
		go_target_new(&go->source, process,
	                      go_reader_new(process, process->began_ns >= go->start.time_ns, go->start));
	if (!target || map_put(&go->targets, process->id, target) < 0)
		go_target_free(target);
	go->source.due_ns = 0;
}

static void want_census(struct go_profiles *go)
{
	go->census_due_ns = min(go->census_due_ns, go->census_allowed_ns);
	go->source.due_ns = min(go->source.due_ns, go->census_due_ns);
}

/* With a cgroup, the events are those of all processes. */
static void on_event(struct type_source *source, const struct process_event *event)
{
	struct go_profiles *go = (struct go_profiles *)source;
	bool may_join =
		event->kind == EVENT_EXEC ||
		(event->kind == EVENT_RENAME && event->pid == event->tid && scope_of(go)->kind == SCOPE_COMM);

	if (event->kind == EVENT_LOSS || (may_join && scope_of(go)->kind == SCOPE_CGROUP))
		want_census(go);
	else if (may_join)
		consider(go, process_table_get(&source->collector->processes, event->pid));
}

static void send_census(struct go_profiles *go, int64_t now_ns)
{
	const struct capture_scope *scope = scope_of(go);
	bool is_cgroup = scope->kind == SCOPE_CGROUP;
	struct census *census = census_new(is_cgroup ? scope->cgroup_dir : NULL);

	go->census_allowed_ns = now_ns + capture_read_period_ns(go->source.capture);
	go->census_due_ns = is_cgroup ? now_ns + CGROUP_CENSUS_PERIOD_NS : NO_DEADLINE;
	if (!census)
		return;
	census->job.tag = go;
	go->is_counting = workers_submit(go->workers, &census->job) == 0;
}

static void take_census(struct go_profiles *go, struct census *census)
{
	struct process_table *processes = &go->source.collector->processes;

	map_each(slot, &go->targets)
		((struct go_target *)slot->value)->is_outside = census->cgroup_dir;
	array_each(pid, &census->pids) {
		if (!census->cgroup_dir && !capture_has_process(go->source.capture, *pid))
			continue;

		struct process *process =
			process_table_get(processes, *pid)
				?: process_table_identify(processes,
		                                          &(struct sample){ monotonic_ns(), .pid = *pid });
		struct go_target *known = process ? map_get(&go->targets, process->id) : NULL;
		if (known)
			known->is_outside = false;
		else
			consider(go, process);
	}
	census->job.free(&census->job);
}

static void take_reading(struct go_profiles *go, struct go_target *target, struct go_reader *reader)
{
	bool was_go = target->is_go;

	/* What was read is of this process only if no exec came first. */
	if (!was_go && reader->is_go)
		read_events(go);
	go_target_end_reading(target, reader, max(go->go_count, (size_t)1));
	go->go_count += target->is_go && !was_go;
	go->needs_no_notice |= target->is_go;
	if (target->has_ended && !target->process->superseded) {
		memcpy(go->last_comm, reader->comm[0] ? reader->comm : target->process->comm, COMM_BYTES);
		go->last_result = reader->result;
	}
}

static void collect(struct go_profiles *go)
{
	for (struct job_outcome outcome; workers_collect(go->workers, &outcome);) {
		if (outcome.tag == go) {
			go->is_counting = false;
			read_events(go);
			if (outcome.job)
				take_census(go, (struct census *)outcome.job);
			continue;
		}

		struct go_target *target = outcome.tag;
		go->jobs--;
		if (outcome.job) {
			take_reading(go, target, (struct go_reader *)outcome.job);
			continue;
		}
		if (target->is_go)
			log_warning_once("gave up the Go profiles of %s, as a read of its memory is stuck",
			                 target->comm);
		target->has_ended = true;
	}
}

static bool wants_reading(const struct go_profiles *go, const struct go_target *target)
{
	return target->reader && !target->has_ended &&
	       !(go->is_finishing && (target->is_last || target->is_outside));
}

static void advance(struct go_profiles *go, struct go_target *target, int64_t now_ns)
{
	go_target_file(target);
	if (!wants_reading(go, target) || go->jobs == MAX_JOBS)
		return;
	if (now_ns >= target->due_ns) {
		struct job *job = go_target_begin_reading(target, now_ns);

		if (job && workers_submit(go->workers, job) < 0)
			target->has_ended = true;
		else
			go->jobs += job != NULL;
		target->is_last = go->is_finishing;
	}
	if (wants_reading(go, target))
		go->source.due_ns = min(go->source.due_ns, target->due_ns);
}

static void retire(struct go_profiles *go, struct go_target *target)
{
	if (!target->process->ended_ns &&
	    map_put(&go->passed_over, target->process->id, target->process) == 0)
		process_ref(target->process);
	go->go_count -= target->is_go;
	go_target_free(target);
}

static bool drop_if_not_go(void *value, void *go)
{
	struct go_target *target = value;
	bool drops = target->has_ended && !target->is_go;

	if (drops)
		retire(go, target);
	return drops;
}

/* Not before an interval has passed, as a script may be about to start one. */
static void notice_if_none(struct go_profiles *go)
{
	bool is_all = scope_of(go)->kind == SCOPE_ALL;

	if (go->needs_no_notice || go->targets.count || go->is_counting ||
	    (is_all && go->source.options->capture.continuous))
		return;
	go_notice_no_program(go->source.options->types, is_all ? "" : go->last_comm, go->last_result);
	go->needs_no_notice = true;
}

static void work(struct type_source *source, int64_t now_ns)
{
	struct go_profiles *go = (struct go_profiles *)source;

	if (now_ns >= go->listen_due_ns) {
		read_events(go);
		go->listen_due_ns = now_ns + (now_ns - go->start.time_ns < EAGER_NS ? EAGER_LISTEN_PERIOD_NS
		                                                                    : LISTEN_PERIOD_NS);
	}
	collect(go);
	if (now_ns >= go->census_due_ns && !go->is_counting && !go->is_finishing)
		send_census(go, now_ns);

	now_ns = monotonic_ns();
	source->due_ns =
		min(go->listen_due_ns, go->is_counting || go->is_finishing ? NO_DEADLINE : go->census_due_ns);
	map_each(slot, &go->targets)
		advance(go, slot->value, now_ns);
	map_remove_if(&go->targets, drop_if_not_go, go);
	if (go->jobs || go->is_counting)
		source->due_ns = min(source->due_ns, now_ns + WATCHDOG_NS);
}

static bool drop_if_done(void *value, void *go)
{
	struct go_target *target = value;
	bool drops = target->has_ended && !target->unfiled.count;

	if (drops)
		retire(go, target);
	return drops;
}

static bool drop_if_ended(void *value, void *context)
{
	struct process *process = value;
	bool drops = process->ended_ns;

	if (drops)
		process_unref(process);
	return drops;
}

static void end_interval(struct type_source *source)
{
	struct go_profiles *go = (struct go_profiles *)source;

	map_each(slot, &go->targets)
		go_target_end_interval(slot->value, go->is_finishing);
	map_remove_if(&go->targets, drop_if_done, go);
	map_remove_if(&go->passed_over, drop_if_ended, NULL);
	notice_if_none(go);
}

static void make_all_due(struct type_source *source)
{
	map_each(slot, &((struct go_profiles *)source)->targets)
		((struct go_target *)slot->value)->due_ns = 0;
	source->due_ns = 0;
}

static bool finish(struct type_source *source)
{
	struct go_profiles *go = (struct go_profiles *)source;
	bool is_done = true;

	if (!go->is_finishing)
		read_events(go);
	go->is_finishing = true;
	go->listen_due_ns = NO_DEADLINE;
	collect(go);
	make_all_due(source);
	work(source, monotonic_ns());
	map_each(slot, &go->targets) {
		const struct go_target *target = slot->value;

		is_done &= !target->unfiled.count && !wants_reading(go, target);
	}
	return is_done && !go->jobs && !go->is_counting;
}

static int start(struct type_source *source, struct error *err)
{
	struct go_profiles *go = (struct go_profiles *)source;
	bool is_command = scope_of(go)->kind == SCOPE_COMMAND;

	go->workers = workers_new("everprof-go", WORKER_THREADS, READING_DEADLINE_NS);
	if (!go->workers)
		return error_errno(err, "cannot take the profiles of Go programs");
	go->start = tick_mark_now();
	go->listen_due_ns = is_command ? 0 : NO_DEADLINE;
	go->census_due_ns = is_command ? NO_DEADLINE : 0;
	source->fd = workers_fd(go->workers);
	source->due_ns = 0;
	return 0;
}

static void done(struct type_source *source)
{
	struct go_profiles *go = (struct go_profiles *)source;

	workers_free(go->workers);
	map_each(slot, &go->targets)
		go_target_free(slot->value);
	map_done(&go->targets);
	map_each(slot, &go->passed_over)
		process_unref(slot->value);
	map_done(&go->passed_over);
}

const struct type_source_kind go_source = {
	.types = GO_TYPES,
	.state_bytes = sizeof(struct go_profiles),
	.finds_processes = true,
	.start = start,
	.done = done,
	.reconfigure = make_all_due,
	.on_event = on_event,
	.work = work,
	.end_interval = end_interval,
	.finish = finish,
};
