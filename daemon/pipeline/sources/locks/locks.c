#include "pipeline/sources/locks/locks.h"

#include "base/arith.h"
#include "base/clock.h"
#include "base/log.h"
#include "capture/lock_watch.h"
#include "pipeline/sources/locks/lock_names.h"
#include "pipeline/sources/passes.h"

/* How long one half of a wait is kept for the other, and a stack for its names. */
#define HALF_PATIENCE_NS (6 * SECOND_NS)
#define NAME_PATIENCE_NS (30 * SECOND_NS)

enum {
	MAX_WAITS = 131072
};

/* Its stack and its end come by different ways, in either order. */
struct lock_wait {
	uint64_t id;
	int64_t since_ns; /* when it began, or else when its end came */
	struct kept_stack *stack;
	enum wait_kind kind;
	enum lock_wait_origin origin;
	uint32_t kernel_tid, weight;
	bool has_ended;
	int64_t duration_ns, paid_ns;
};

struct locks {
	struct type_source source;
	struct lock_watch *watch; /* NULL if BPF cannot be had */
	struct map waits;         /* by ID */
	int64_t now_ns;
	int64_t stop_ns; /* 0 until we finish */
	size_t undecided;
	bool is_amid_pass;
};

static void wait_free(struct lock_wait *wait)
{
	kept_stack_unref(wait->stack);
	free(wait);
}

static struct lock_wait *wait_for(struct locks *locks, uint64_t id)
{
	struct collector *collector = locks->source.collector;
	struct lock_wait *known = map_get(&locks->waits, id);
	scoped(free) struct lock_wait *wait =
		known || locks->waits.count >= MAX_WAITS ? NULL : malloc(sizeof(*wait));

	if (wait && map_put(&locks->waits, id, wait) == 0) {
		*wait = (struct lock_wait){ id, locks->now_ns };
		return take(wait);
	}
	if (!known)
		collector_count_loss(collector, &collector->dropped_no_memory, 1);
	return known;
}

/* Such a process has the records of its runtime instead, which blame the holder and not the waiter. */
static bool is_go_program(struct collector *collector, struct member *member)
{
	collector_describe(collector, member);
	return member->executable && object_go_table(member->executable->object);
}

static void on_stack(struct type_source *source, const struct sample *sample, struct kept_stack *stack,
                     struct interval *interval)
{
	struct locks *locks = (struct locks *)source;
	uint64_t id = sample->details[LOCK_WAIT_ID];

	if (is_go_program(source->collector, interval->members.items[stack->key.member])) {
		if (sample->rate_key)
			lock_watch_exclude(locks->watch, sample->rate_key);
		return;
	}

	struct lock_wait *wait = id ? wait_for(locks, id) : NULL;
	if (!wait || wait->stack)
		return;
	wait->stack = kept_stack_ref(stack);
	wait->since_ns = sample->time_ns;
	wait->weight = sample->weight;
	wait->kernel_tid = sample->details[LOCK_WAIT_KERNEL_TID];
	wait->origin = sample->details[LOCK_WAIT_ORIGIN];
}

/* A wait that spans intervals is a contention of the first, and a delay of each. */
static void pay_up_to(struct locks *locks, struct lock_wait *wait, int64_t duration_ns)
{
	struct collector *collector = locks->source.collector;
	bool is_counted = wait->paid_ns || wait->origin == LOCK_WAIT_CONTINUED;
	struct tally tally = {
		1, { is_counted ? 0 : wait->weight, (duration_ns - wait->paid_ns) * wait->weight }
	};

	if (duration_ns <= wait->paid_ns)
		return;
	collector_add(
		collector, collector->open, wait->stack,
		&(struct reading){ PROFILE_MUTEX, THREAD_NO_STATE, wait->since_ns + wait->paid_ns, tally });
	wait->paid_ns = duration_ns;
}

/* Returns whether it is over. If it went sooner, its end would be kept for a stack that never comes. */
static bool dismiss_idle(struct locks *locks, struct lock_wait *wait, int64_t age_ns)
{
	if (wait->has_ended || wait->origin == LOCK_WAIT_SAMPLED)
		return wait->has_ended || age_ns > HALF_PATIENCE_NS;
	lock_watch_forget(locks->watch, wait->kernel_tid, wait->id);
	return true;
}

/* Returns whether it is of no more use. */
static bool advance(struct locks *locks, struct lock_wait *wait)
{
	int64_t age_ns = locks->now_ns - wait->since_ns;

	if (!wait->stack)
		return age_ns > HALF_PATIENCE_NS;
	wait->kind = wait->kind ?: wait_kind_of(wait->stack);
	if (wait->kind == WAIT_UNDECIDED) {
		locks->undecided++;
		return age_ns > NAME_PATIENCE_NS;
	}
	if (wait->kind == WAIT_NAMELESS)
		log_warning_once("some waits of %s are left out of mutex, as their functions have no names "
		                 "that tell a "
		                 "lock from a condition variable; install its symbols, or use --type offcpu",
		                 wait->stack->key.comm);
	if (wait->kind != WAIT_FOR_LOCK)
		return dismiss_idle(locks, wait, age_ns);
	if (wait->has_ended)
		pay_up_to(locks, wait, wait->duration_ns);
	return wait->has_ended;
}

static bool drop_if_done(void *wait, void *locks)
{
	bool is_done = advance(locks, wait);

	if (is_done)
		wait_free(wait);
	return is_done;
}

static void read_ends(struct locks *locks)
{
	struct collector *collector = locks->source.collector;

	locks->now_ns = monotonic_ns();
	collector_count_loss(collector, &collector->dropped_ring_full,
	                     lock_watch_upkeep(locks->watch, locks->source.capture));
	for (struct lock_wait_end end; lock_watch_next_end(locks->watch, &end);) {
		struct lock_wait *wait = wait_for(locks, end.id);

		if (!wait)
			continue;
		wait->has_ended = true;
		wait->duration_ns = (int64_t)end.duration_ns;
	}
}

static void read_passes(struct locks *locks)
{
	struct thread_watch *passes = lock_watch_passes(locks->watch);

	for (struct sightings *part; (part = passes_next(&locks->source, passes)); sightings_free(part)) {
		sightings_each(sighting, part)
			if (sighting->record_bytes)
				passes_take_record(&locks->source, sighting);
		locks->is_amid_pass = !part->ends_pass;
	}
}

static void catch_up(struct locks *locks)
{
	read_passes(locks);
	read_ends(locks);
	locks->undecided = 0;
	map_remove_if(&locks->waits, drop_if_done, locks);
	locks->source.due_ns =
		locks->now_ns +
		(locks->is_amid_pass ? PASSES_PAUSE_NS : capture_read_period_ns(locks->source.capture));
}

static void work(struct type_source *source, int64_t now_ns)
{
	struct locks *locks = (struct locks *)source;

	if (locks->watch && now_ns >= source->due_ns)
		catch_up(locks);
	else if (locks->watch)
		read_ends(locks);
}

/* A wait that is not over counts as far as it has come, so that a deadlock shows. */
static void end_interval(struct type_source *source)
{
	struct locks *locks = (struct locks *)source;

	if (!locks->watch)
		return;
	catch_up(locks);
	map_each(slot, &locks->waits) {
		struct lock_wait *wait = slot->value;

		if (wait->kind != WAIT_FOR_LOCK)
			continue;
		/* If its end was lost, no more of it is known. If it is on its way, it replaces this. */
		if (lock_watch_is_open(locks->watch, wait->kernel_tid, wait->id))
			pay_up_to(locks, wait, source->collector->open->end_ns - wait->since_ns);
		else
			wait->has_ended = true;
	}
}

static bool finish(struct type_source *source)
{
	struct locks *locks = (struct locks *)source;
	struct capture_sink sink = collector_sink(source->collector);

	if (!locks->watch)
		return true;
	locks->stop_ns = locks->stop_ns ?: monotonic_ns();
	bool has_stopped = lock_watch_stop(locks->watch) || monotonic_ns() > locks->stop_ns + SECOND_NS;
	read_passes(locks);
	capture_read(source->capture, &sink);
	bool has_all_stacks = !source->collector->waiting.first;
	catch_up(locks);
	return has_stopped && has_all_stacks && !locks->undecided;
}

static void on_verdict(struct type_source *source, const struct sample *sample, struct process *process,
                       unsigned types)
{
	struct locks *locks = (struct locks *)source;

	if (locks->watch && sample->source_types & ~types & PROFILE_MUTEX)
		lock_watch_exclude(locks->watch, sample->rate_key);
}

/* A thread that the rules left out may be waiting still. */
static void reconfigure(struct type_source *source)
{
	struct locks *locks = (struct locks *)source;

	if (!locks->watch)
		return;
	read_ends(locks);
	thread_watch_start_over(lock_watch_passes(locks->watch));
}

/* Go's locks need no BPF, so the type goes on without us. */
static int start(struct type_source *source, struct error *err)
{
	struct locks *locks = (struct locks *)source;
	struct error why;

	if (lock_watch_new(source->capture, PROFILE_MUTEX, source->options->capture.continuous, &locks->watch,
	                   &why) < 0) {
		log_warning_once("mutex leaves out the locks of native programs: %s", why.message);
		return 0;
	}
	source->fd = lock_watch_fd(locks->watch);
	source->due_ns = monotonic_ns() + PASSES_PAUSE_NS;
	return 0;
}

static void done(struct type_source *source)
{
	struct locks *locks = (struct locks *)source;

	lock_watch_free(locks->watch);
	map_each(slot, &locks->waits)
		wait_free(slot->value);
	map_done(&locks->waits);
}

const struct type_source_kind locks_source = {
	.types = PROFILE_MUTEX,
	.state_bytes = sizeof(struct locks),
	.start = start,
	.done = done,
	.reconfigure = reconfigure,
	.on_verdict = on_verdict,
	.on_stack = on_stack,
	.work = work,
	.end_interval = end_interval,
	.finish = finish,
};
