#include "pipeline/sources/wall/wall.h"

#include "base/arith.h"
#include "base/clock.h"
#include "pipeline/sources/passes.h"
#include "pipeline/sources/wall/thread_time.h"

/* When no pass comes. Longer than the agent's usual pause between them, to spare it the wake-up. */
#define UPKEEP_PERIOD_NS (1600 * MILLISECOND_NS)
/* Without a pass for this long, no thread is taken to be as it was. */
#define STALL_NS (20 * SECOND_NS)
/* A longer time between two passes is not by chance. */
#define MOST_MEAN_PERIODS 4
/* Longer than a sample may wait for a file. */
#define LATE_STACK_NS (5 * SECOND_NS)

static const struct thread_watch_pace continuous_pace = { SECOND_NS, 5 * SECOND_NS, 400 };
static const struct thread_watch_pace recording_pace = { 5 * MILLISECOND_NS, SECOND_NS, 10,
	                                                 .is_punctual = true };

/* A sample's details. The timer's samples have zeros. */
enum {
	DETAIL_STATE,
	DETAIL_WEIGHT_NS,
};

struct watched_thread {
	struct thread_time time;
	int64_t heard_ns;  /* the latest pass that listed it, or sample of the timer */
	int64_t exited_ns; /* or 0 */
};

struct wall {
	struct type_source source;
	struct thread_watch *watch;
	struct map threads;       /* by TID */
	int64_t previous_pass_ns; /* the start of the last whole pass, or our own */
	int64_t least_period_ns, mean_period_ns;
	int64_t stop_ns; /* 0 until we finish */
	size_t present,
		exited; /* of the threads: those that a pass has seen and that live; those that have exited */
	bool has_passed, is_backlogged;
};

static void pay_as(struct wall *wall, enum profile_type type, const struct time_share *share)
{
	struct collector *collector = wall->source.collector;
	int64_t period_ns = share->state == THREAD_RUNNING
	                            ? (int64_t)capture_measure(wall->source.capture)->period
	                            : wall->mean_period_ns;
	int64_t samples = max((share->amount_ns + period_ns / 2) / period_ns, INT64_C(1));

	if (!(wall->source.types & type))
		return;
	collector->open->periods[type_index(type)] = wall->least_period_ns;
	collector_add(collector, collector->open, share->stack,
	              &(struct reading){
			      type, share->state, share->time_ns, { 1, { samples, share->amount_ns } } });
}

/* The kernel has hundreds of threads that sleep for want of work, and each would get a profile. */
static void pay(void *wall, const struct time_share *share)
{
	if (share->state == THREAD_SLEEPING && !share->stack->process->fingerprint.start_code)
		return;
	pay_as(wall, PROFILE_WALL, share);
	if (share->state != THREAD_RUNNING)
		pay_as(wall, PROFILE_OFF_CPU, share);
}

/* For time that the counters tell of, and that no sample has shown. */
static void pay_without_stack(struct wall *wall, const struct time_share *other, struct time_account *account,
                              enum thread_state state)
{
	if (account->owed_ns <= 0)
		return;

	struct placed_frame frame = { names_placeholder(wall->source.collector->names, FRAME_MARKER,
		                                        "[not sampled]") };
	struct sample_key key = other->stack->key;
	key.end = UNWIND_WHOLE;
	scoped(kept_stack_unref) struct kept_stack *stack =
		frame.frame ? kept_stack_new(other->stack->process, other->stack->cgroup_id, key, &frame, 1)
			    : NULL;
	if (stack)
		pay(wall, &(struct time_share){ stack, state, other->time_ns, account->owed_ns });
	account->owed_ns = 0;
}

static void settle(struct wall *wall, struct thread_time *time, bool awaits_stacks)
{
	const struct time_share *any = time->sleeping.latest.stack   ? &time->sleeping.latest
	                               : time->runnable.latest.stack ? &time->runnable.latest
	                                                             : &time->running.latest;

	thread_time_settle(time, &(struct time_payee){ pay, wall });
	if (!any->stack || awaits_stacks)
		return;
	pay_without_stack(wall, any, &time->running, THREAD_RUNNING);
	pay_without_stack(wall, any, &time->runnable, THREAD_RUNNABLE);
	pay_without_stack(wall, any, &time->sleeping, THREAD_SLEEPING);
}

static void mark_exited(struct wall *wall, struct watched_thread *thread, int64_t time_ns)
{
	if (thread->exited_ns)
		return;
	thread->exited_ns = time_ns;
	wall->present -= thread->time.last.state != 0;
	wall->exited++;
}

/* Leaves it as zeros. */
static void close_thread(struct wall *wall, struct watched_thread *thread, int64_t end_ns)
{
	bool has_exited = thread->exited_ns;

	mark_exited(wall, thread, end_ns);
	thread_time_end(&thread->time, min(thread->exited_ns, end_ns), has_exited);
	settle(wall, &thread->time, false);
	thread_time_done(&thread->time);
	*thread = (struct watched_thread){ 0 };
	wall->exited--;
}

static struct watched_thread *thread_for(struct wall *wall, uint32_t tid)
{
	struct watched_thread *known = map_get(&wall->threads, tid);
	scoped(free) struct watched_thread *thread = known ? NULL : calloc(1, sizeof(*thread));

	return thread && map_put(&wall->threads, tid, thread) == 0 ? take(thread) : known;
}

static void on_stack(struct type_source *source, const struct sample *sample, struct kept_stack *stack,
                     struct interval *interval)
{
	struct watched_thread *thread = sample->tid ? thread_for((struct wall *)source, sample->tid) : NULL;
	enum thread_state state = sample->details[DETAIL_STATE];

	if (!thread)
		return;
	thread->heard_ns = thread->heard_ns ?: sample->time_ns;
	thread_time_add_stack(
		&thread->time,
		(struct time_share){ stack, state ?: THREAD_RUNNING, sample->time_ns,
	                             (int64_t)(state ? sample->details[DETAIL_WEIGHT_NS] : sample->weight) });
}

/*
 * When the previous pass was, as far as it concerns a thread that is seen for the first time. The passes
 * pause while we are busy, as with loading another type. A thread that comes into scope after such a pause,
 * like the command of a recording, does not stand for all of it.
 */
static int64_t pass_before_first(const struct wall *wall, const struct sighting *sighting)
{
	int64_t time_ns = (int64_t)sighting->time_ns, born_ns = (int64_t)sighting->born_ns;

	if (!wall->has_passed)
		return wall->previous_pass_ns;
	if (born_ns < wall->previous_pass_ns)
		return max(wall->previous_pass_ns, time_ns - wall->mean_period_ns);
	return max(wall->previous_pass_ns, min(born_ns, time_ns - MOST_MEAN_PERIODS * wall->mean_period_ns));
}

static void take_sighting(struct wall *wall, struct sighting *sighting, int64_t pass_ns)
{
	struct watched_thread *thread = thread_for(wall, sighting->tid);
	int64_t time_ns = (int64_t)sighting->time_ns;

	if (!thread)
		return;
	if (sighting->flags & SIGHTING_IS_UNCHANGED) {
		thread->heard_ns = pass_ns;
		return;
	}
	/* The TID is another thread's now. */
	if ((thread->exited_ns && thread->exited_ns < time_ns) ||
	    (thread->time.last.state && thread->time.last.born_ns != sighting->born_ns))
		close_thread(wall, thread, thread->exited_ns ?: wall->previous_pass_ns);
	thread->heard_ns = pass_ns;
	wall->present += !thread->time.last.state && !thread->exited_ns;
	int64_t previous_ns =
		thread->time.last.state ? wall->previous_pass_ns : pass_before_first(wall, sighting);
	int64_t weight_ns =
		thread_time_sight(&thread->time, sighting, previous_ns, &(struct time_payee){ pay, wall });
	if (!sighting->record_bytes)
		return;
	sighting_record(sighting)->details[DETAIL_STATE] = sighting->state;
	sighting_record(sighting)->details[DETAIL_WEIGHT_NS] = weight_ns;
	passes_take_record(&wall->source, sighting);
}

static bool close_if_over(void *value, void *context)
{
	struct watched_thread *thread = value;
	struct wall *wall = context;
	int64_t quiet_ns =
		wall->previous_pass_ns - (wall->source.collector->waiting.first ? LATE_STACK_NS : 0);

	if (!thread->exited_ns || thread->exited_ns >= quiet_ns)
		return false;
	close_thread(wall, thread, thread->exited_ns);
	free(thread);
	return true;
}

/* A thread can go without an event: when that is lost, or when it leaves the scope. */
static void end_pass(struct wall *wall, const struct sightings *pass)
{
	if (pass->is_roll_call) {
		map_each(slot, &wall->threads)
			if (((struct watched_thread *)slot->value)->heard_ns < pass->pass_ns)
				mark_exited(wall, slot->value, wall->previous_pass_ns);
	} else if (wall->present > pass->threads_present) {
		thread_watch_call_roll(wall->watch);
	}
	int64_t period_ns =
		min(pass->pass_ns - wall->previous_pass_ns, MOST_MEAN_PERIODS * wall->mean_period_ns);
	wall->mean_period_ns += (period_ns - wall->mean_period_ns) / 8;
	wall->has_passed = true;
	wall->previous_pass_ns = pass->pass_ns;
	if (wall->exited)
		map_remove_if(&wall->threads, close_if_over, wall);
}

static void work(struct type_source *source, int64_t now_ns)
{
	struct wall *wall = (struct wall *)source;

	thread_watch_upkeep(wall->watch, source->capture);
	for (struct sightings *part; (part = passes_next(source, wall->watch)); sightings_free(part)) {
		sightings_each(sighting, part)
			take_sighting(wall, sighting, part->pass_ns);
		if (part->ends_pass)
			end_pass(wall, part);
	}
	wall->is_backlogged = passes_must_wait(source);
	source->fd = wall->is_backlogged ? -1 : thread_watch_fd(wall->watch);
	source->due_ns = now_ns + (wall->is_backlogged ? PASSES_PAUSE_NS : UPKEEP_PERIOD_NS);
}

static void on_event(struct type_source *source, const struct process_event *event)
{
	struct wall *wall = (struct wall *)source;
	struct watched_thread *thread =
		event->kind == EVENT_EXIT ? map_get(&wall->threads, event->tid) : NULL;

	if (thread)
		mark_exited(wall, thread, event->time_ns);
}

static void on_verdict(struct type_source *source, const struct sample *sample, struct process *process,
                       unsigned types)
{
	if (sample->source_types & source->types && !(types & source->types))
		thread_watch_exclude(((struct wall *)source)->watch, sample->rate_key);
}

static void end_interval(struct type_source *source)
{
	struct wall *wall = (struct wall *)source;
	int64_t end_ns = min(source->collector->open->end_ns, wall->previous_pass_ns + STALL_NS);

	map_each(slot, &wall->threads) {
		struct watched_thread *thread = slot->value;

		if (wall->stop_ns) {
			close_thread(wall, thread, end_ns);
		} else if (!thread->time.last.state && thread->heard_ns < wall->previous_pass_ns) {
			mark_exited(wall, thread, thread->heard_ns);
		} else if (thread->time.last.state && !thread->exited_ns) {
			thread_time_extend(&thread->time, end_ns);
			settle(wall, &thread->time, source->collector->waiting.first);
		}
	}
}

static bool finish(struct type_source *source)
{
	struct wall *wall = (struct wall *)source;
	bool has_stopped = thread_watch_stop(wall->watch);

	wall->stop_ns = wall->stop_ns ?: monotonic_ns();
	work(source, monotonic_ns());
	return (has_stopped || monotonic_ns() > wall->stop_ns + SECOND_NS) && !wall->is_backlogged;
}

static void reconfigure(struct type_source *source)
{
	struct wall *wall = (struct wall *)source;

	thread_watch_upkeep(wall->watch, source->capture);
	thread_watch_start_over(wall->watch);
}

static int start(struct type_source *source, struct error *err)
{
	struct wall *wall = (struct wall *)source;
	const struct capture_options *options = &source->options->capture;
	struct thread_watch_pace pace = options->continuous ? continuous_pace : recording_pace;

	pace.least_period_ns = max(pace.least_period_ns, SECOND_NS / options->frequency_hz);
	wall->least_period_ns = wall->mean_period_ns = pace.least_period_ns;
	wall->previous_pass_ns = monotonic_ns();
	int r = thread_watch_new(source->capture, pace, NULL, &wall->watch, err);
	if (r < 0)
		return error_wrap(err, r, "cannot take wall and offcpu profiles");
	source->fd = thread_watch_fd(wall->watch);
	source->due_ns = wall->previous_pass_ns + UPKEEP_PERIOD_NS;
	return 0;
}

static void done(struct type_source *source)
{
	struct wall *wall = (struct wall *)source;

	thread_watch_free(wall->watch);
	map_each(slot, &wall->threads) {
		thread_time_done(&((struct watched_thread *)slot->value)->time);
		free(slot->value);
	}
	map_done(&wall->threads);
}

const struct type_source_kind wall_source = {
	.types = PROFILE_WALL | PROFILE_OFF_CPU,
	.state_bytes = sizeof(struct wall),
	.start = start,
	.done = done,
	.reconfigure = reconfigure,
	.on_verdict = on_verdict,
	.on_event = on_event,
	.on_stack = on_stack,
	.work = work,
	.end_interval = end_interval,
	.finish = finish,
};
