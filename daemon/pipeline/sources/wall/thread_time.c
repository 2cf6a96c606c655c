#include "pipeline/sources/wall/thread_time.h"

#include "base/arith.h"

/* Enough stacks to divide by, and few enough to keep for every thread. */
enum {
	SHARES_TO_SETTLE = 32
};

_Static_assert((int)SIGHTED_RUNNING == (int)THREAD_RUNNING && (int)SIGHTED_RUNNABLE == (int)THREAD_RUNNABLE &&
                       (int)SIGHTED_SLEEPING == (int)THREAD_SLEEPING && (int)SIGHTED_DISK == (int)THREAD_DISK,
               "one numbering of the states");

void thread_time_done(struct thread_time *thread)
{
	time_account_done(&thread->running);
	time_account_done(&thread->runnable);
	time_account_done(&thread->sleeping);
	kept_stack_unref(take(thread->stack));
}

static bool is_asleep(enum thread_state state)
{
	return state == THREAD_SLEEPING || state == THREAD_DISK;
}

static struct time_account *account_for(struct thread_time *thread, enum thread_state state)
{
	return is_asleep(state)           ? &thread->sleeping
	       : state == THREAD_RUNNABLE ? &thread->runnable
	                                  : &thread->running;
}

void thread_time_extend(struct thread_time *thread, int64_t until_ns)
{
	enum thread_state state = thread->last.state;
	struct time_account *account = account_for(thread, state);

	if (account == &thread->running)
		return;
	if (thread->stack && until_ns > thread->weighed_ns) {
		time_account_add(account, (struct time_share){ thread->stack, state, thread->weighed_ns,
		                                               until_ns - thread->weighed_ns });
		thread->weighed_ns = until_ns;
		thread->is_latest_sleep_open |= is_asleep(state);
	}
	if (until_ns <= thread->counted_ns)
		return;
	account->owed_ns += until_ns - thread->counted_ns;
	thread->presumed_wait_ns += state == THREAD_RUNNABLE ? until_ns - thread->counted_ns : 0;
	thread->counted_ns = until_ns;
}

static void clear_up(struct thread_time *thread)
{
	(thread->has_slept ? &thread->sleeping : &thread->runnable)->owed_ns += thread->unclear_ns;
	thread->unclear_ns = 0;
	thread->has_slept = is_asleep(thread->last.state);
}

/*
 * Sleep between two sightings goes to the ends at which the thread slept, which is exact for long sleeps
 * with work between them. Returns the weight of the later end.
 */
static int64_t weigh_sleep(struct thread_time *thread)
{
	struct time_share earlier = thread->sleeping.latest;
	int64_t later_ns = thread->unclear_ns;

	if (thread->is_latest_sleep_open) {
		later_ns = is_asleep(thread->last.state) ? later_ns / 2 : 0;
		earlier.amount_ns = thread->unclear_ns - later_ns;
		time_account_add(&thread->sleeping, earlier);
	}
	thread->is_latest_sleep_open = false;
	return later_ns;
}

/* Of an older thread's counts, we cannot know how much is recent. */
static void begin(struct thread_time *thread, const struct sighting *sighting, int64_t previous_pass_ns)
{
	bool is_new = (int64_t)sighting->born_ns >= previous_pass_ns;

	thread->counted_ns = is_new ? (int64_t)sighting->born_ns : (int64_t)sighting->time_ns;
	if (is_new) {
		thread->first_period_ns = (int64_t)sighting->time_ns - previous_pass_ns;
		return;
	}
	thread->last = *sighting;
	account_for(thread, sighting->state)->owed_ns += thread->counted_ns - previous_pass_ns;
}

static void settle_if_full(struct time_account *account, const struct time_payee *payee)
{
	if (account->shares.count >= SHARES_TO_SETTLE)
		time_account_settle(account, payee);
}

int64_t thread_time_sight(struct thread_time *thread, const struct sighting *sighting,
                          int64_t previous_pass_ns, const struct time_payee *payee)
{
	if (thread->last.state)
		thread_time_extend(thread, previous_pass_ns);
	else
		begin(thread, sighting, previous_pass_ns);

	int64_t running_ns = (int64_t)(sighting->running_ns - thread->last.running_ns);
	int64_t runnable_ns =
		(int64_t)(sighting->runnable_ns - thread->last.runnable_ns) - thread->presumed_wait_ns;
	thread->running.owed_ns += running_ns;
	thread->runnable.owed_ns += runnable_ns;
	thread->unclear_ns += (int64_t)sighting->time_ns - thread->counted_ns - running_ns - runnable_ns;
	thread->has_slept |= sighting->sleeps != thread->last.sleeps || is_asleep(sighting->state);
	thread->counted_ns = thread->weighed_ns = (int64_t)sighting->time_ns;
	thread->presumed_wait_ns = thread->timer_ns = 0;
	thread->last = *sighting;
	kept_stack_unref(take(thread->stack));

	settle_if_full(&thread->running, payee);
	if (sighting->state == SIGHTED_RUNNABLE)
		return thread->counted_ns - previous_pass_ns;

	int64_t weight_ns = weigh_sleep(thread);
	clear_up(thread);
	settle_if_full(&thread->runnable, payee);

	/* What belongs to the stack that is still to come stays owed. */
	int64_t coming_ns = is_asleep(sighting->state) ? weight_ns : 0;
	thread->sleeping.owed_ns -= coming_ns;
	settle_if_full(&thread->sleeping, payee);
	thread->sleeping.owed_ns += coming_ns;
	return max(coming_ns, INT64_C(0));
}

void thread_time_add_stack(struct thread_time *thread, struct time_share share)
{
	bool is_current = share.time_ns == (int64_t)thread->last.time_ns;

	time_account_add(account_for(thread, share.state), share);
	if (is_asleep(share.state))
		thread->is_latest_sleep_open = is_current;
	if (share.state == THREAD_RUNNING)
		thread->timer_ns += share.time_ns > (int64_t)thread->last.time_ns ? share.amount_ns : 0;
	else if (is_current && !thread->stack)
		thread->stack = kept_stack_ref(share.stack);
}

/*
 * A thread that lives for less than a period is seen only by chance. One that is seen off the CPU then
 * stands for those that were not, which keeps the sums fair. The timer sees them all run.
 */
void thread_time_end(struct thread_time *thread, int64_t end_ns, bool has_exited)
{
	int64_t running_ns = thread->timer_ns;

	if (thread->last.state == SIGHTED_RUNNING)
		running_ns = max(end_ns - thread->counted_ns, INT64_C(0));
	else if (thread->last.state)
		running_ns = min(running_ns, max(end_ns - thread->counted_ns, INT64_C(0)));
	thread->running.owed_ns += running_ns;
	if (has_exited && thread->first_period_ns)
		end_ns = max(end_ns, (int64_t)thread->last.born_ns + thread->first_period_ns);
	thread_time_extend(thread, end_ns - running_ns);
}

void thread_time_settle(struct thread_time *thread, const struct time_payee *payee)
{
	clear_up(thread);
	time_account_settle(&thread->running, payee);
	time_account_settle(&thread->runnable, payee);
	time_account_settle(&thread->sleeping, payee);
}
