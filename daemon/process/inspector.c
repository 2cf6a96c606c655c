#include "process/inspector.h"

#include "base/arith.h"
#include "base/clock.h"
#include "process/process_job.h"
#include "process/suspects.h"

enum {
	PROC_WORKERS = 2,
	FAILURE_PAUSE_FACTOR = 50,
	MANY_MAPS_LINES = 5000,
};
#define JOB_DEADLINE_NS (3 * SECOND_NS)
#define FAILURE_RETRY_NS (50 * MILLISECOND_NS)
#define HUNG_RETRY_NS (2 * MINUTE_NS)
#define FIRST_REREAD_NS SECOND_NS
#define LAST_REREAD_NS (10 * MINUTE_NS)

/* Reading `maps` holds up the process's own mmap calls: the longer the file, the longer the pause. */
#define REREAD_PER_LINE_NS (5 * MILLISECOND_NS)
#define KEEP_THROUGH_LOSS_PER_LINE_NS (MILLISECOND_NS / 2)

struct reading {
	struct process *processes[2]; /* those of the job's threads */
	struct snapshot *snapshot;    /* NULL for a reading of details */
	struct process_job *job;      /* once it is done, unless it hung */
	bool done;
};

struct inspector {
	struct process_table *table;
	struct workers *workers;
	ARRAY(struct reading *) readings;
};

struct inspector *inspector_new(struct process_table *table)
{
	scoped(free) struct inspector *inspector = calloc(1, sizeof(*inspector));

	if (!inspector)
		return NULL;
	inspector->table = table;
	inspector->workers = workers_new("everprof-proc", PROC_WORKERS, JOB_DEADLINE_NS);
	return inspector->workers ? take(inspector) : NULL;
}

static void reading_free(struct reading *reading)
{
	process_unref(reading->processes[0]);
	process_unref(reading->processes[1]);
	snapshot_unref(reading->snapshot);
	if (reading->job)
		reading->job->job.free(&reading->job->job);
	free(reading);
}

void inspector_free(struct inspector *inspector)
{
	if (!inspector)
		return;
	workers_free(inspector->workers);
	array_each(reading, &inspector->readings)
		reading_free(*reading);
	array_done(&inspector->readings);
	free(inspector);
}

/* If the process is gone by then, one that has the same image stands in for it. */
static struct process *stand_in(const struct inspector *inspector, struct process *process,
                                const struct snapshot *snapshot)
{
	struct process *relative =
		process_table_get(inspector->table, snapshot ? snapshot->owner_pid : process->parent_pid);

	if (relative && (snapshot ? relative->snapshot == snapshot : relative->program == process->program))
		return relative;
	return process;
}

static bool start_reading(struct inspector *inspector, struct process *process, uint32_t tid,
                          struct snapshot *snapshot)
{
	struct reading *reading = calloc(1, sizeof(*reading));

	if (!reading)
		return false;
	reading->processes[0] = process_ref(process);
	reading->processes[1] = process_ref(stand_in(inspector, process, snapshot));
	reading->snapshot = snapshot_ref(snapshot);

	struct process_job *job = array_reserve(&inspector->readings, inspector->readings.count + 1) == 0
	                                  ? process_job_new()
	                                  : NULL;
	if (job) {
		job->job.tag = reading;
		job->tids[0] = tid;
		job->tids[1] = reading->processes[1]->pid == tid ? 0 : reading->processes[1]->pid;
		job->fingerprint = process->fingerprint;
		job->suspects = snapshot && snapshot->suspects ? suspects_copy(snapshot->suspects) : NULL;
		job->wants_maps = snapshot && !job->suspects;
		job->wants_details = !snapshot;
	}
	if (!job || workers_submit(inspector->workers, &job->job) < 0) {
		reading_free(reading);
		return false;
	}
	return array_push(&inspector->readings, reading) == 0;
}

bool inspector_need_snapshot(struct inspector *inspector, const struct process_view *view, uint32_t tid,
                             int64_t time_ns)
{
	struct snapshot *snapshot = view->snapshot;

	if (!snapshot)
		return true;
	if (snapshot->state == SNAPSHOT_UNREAD ||
	    (snapshot->state == SNAPSHOT_FAILED && time_ns > snapshot->retry_ns))
		snapshot->state = start_reading(inspector, view->process, tid, snapshot) ? SNAPSHOT_READING
		                                                                         : SNAPSHOT_FAILED;
	return snapshot->state != SNAPSHOT_READING;
}

bool inspector_doubt_mappings(struct process_view *view, int64_t time_ns)
{
	struct process *process = view->process;

	if (process->superseded || time_ns < process->next_reread_ns ||
	    (view->snapshot && view->snapshot->state != SNAPSHOT_READ))
		return false;

	struct snapshot *snapshot = snapshot_new(process->pid);
	if (!snapshot)
		return false;
	process->reread_backoff_ns =
		min(max(process->reread_backoff_ns * 4, FIRST_REREAD_NS), LAST_REREAD_NS);
	process->next_reread_ns = time_ns + process->reread_backoff_ns;

	/* What was known stays, in case the reading fails. */
	snapshot->space = process->snapshot ? space_ref(process->snapshot->space) : NULL;
	snapshot_unref(process->snapshot);
	snapshot_unref(view->snapshot);
	process->snapshot = snapshot;
	view->snapshot = snapshot_ref(snapshot);
	return true;
}

void inspector_want_details(struct inspector *inspector, struct process *process, uint32_t tid)
{
	struct program *program = process->program;

	if (program->details == DETAILS_UNREAD && !process->superseded &&
	    start_reading(inspector, process, tid, NULL))
		program->details = DETAILS_READING;
}

bool inspector_gather(struct inspector *inspector)
{
	struct job_outcome outcome;
	bool any = false;

	for (; workers_collect(inspector->workers, &outcome); any = true) {
		struct reading *reading = outcome.tag;

		reading->job = (struct process_job *)outcome.job;
		reading->done = true;
	}
	return any;
}

/* The process that was read, or NULL if what was read may be another's. */
static struct process *source_of(const struct reading *reading)
{
	const struct process_job *job = reading->job;

	if (!job || job->source < 0)
		return NULL;

	struct process *process = reading->processes[job->source];
	return job->fingerprint.start_code || !process->superseded ? process : NULL;
}

/* Where an event has mapped something since, /proc does not show what earlier samples saw. */
static int remove_overtaken(struct space **space, const struct space *from_events)
{
	for (size_t i = 0; from_events && i < from_events->mappings.count; i++) {
		const struct mapping *mapping = &from_events->mappings.items[i];

		if (space_unmap(space, mapping->start, mapping->end) < 0)
			return -ENOMEM;
	}
	return 0;
}

static void file_snapshot(struct inspector *inspector, const struct reading *reading, struct process *source)
{
	struct snapshot *snapshot = reading->snapshot;
	struct process_job *job = reading->job;
	int64_t now_ns = monotonic_ns();

	if (!source || !job->space || remove_overtaken(&job->space, source->space) < 0) {
		snapshot->state = SNAPSHOT_FAILED;
		snapshot->retry_ns =
			now_ns +
			(job ? max(FAILURE_RETRY_NS, job->took_ns * FAILURE_PAUSE_FACTOR) : HUNG_RETRY_NS);
		return;
	}
	array_each(mapping, &job->space->mappings)
		mapping->file = mapped_file_share(&inspector->table->files, mapping->file);
	space_unref(snapshot->space);
	snapshot->space = take(job->space);
	snapshot->state = SNAPSHOT_READ;
	source->next_reread_ns =
		max(source->next_reread_ns, now_ns + (int64_t)job->maps_line_count * REREAD_PER_LINE_NS);

	/* Only a fingerprint would show an exec whose event was lost. */
	if (job->maps_line_count >= MANY_MAPS_LINES && job->fingerprint.start_code)
		source->keeps_mappings_until_ns =
			now_ns + (int64_t)job->maps_line_count * KEEP_THROUGH_LOSS_PER_LINE_NS;
}

static void file_reading(struct inspector *inspector, const struct reading *reading)
{
	struct process *source = source_of(reading);
	struct program *program = reading->processes[0]->program;

	if (source) {
		source->parent_pid = source->parent_pid ?: reading->job->parent_pid;
		program_learn_from(program, reading->job->program);
	}
	if (reading->snapshot)
		file_snapshot(inspector, reading, source);
	else if (reading->job && reading->job->lacked_descriptors)
		program->details = DETAILS_UNREAD;
	else /* A child that was gone too soon leaves the task to the next one. */
		program->details = source || !reading->job || !reading->processes[0]->ended_ns
		                           ? DETAILS_READ
		                           : DETAILS_UNREAD;
}

bool inspector_file(struct inspector *inspector)
{
	size_t kept = 0, count = inspector->readings.count;

	array_each(reading, &inspector->readings) {
		if ((*reading)->done) {
			file_reading(inspector, *reading);
			reading_free(*reading);
		} else {
			inspector->readings.items[kept++] = *reading;
		}
	}
	inspector->readings.count = kept;
	return kept < count;
}

int inspector_fd(const struct inspector *inspector)
{
	return workers_fd(inspector->workers);
}
