/*
 * Where one thread's time goes. Between two sightings the scheduler says how long it ran and how long it
 * waited for a CPU, and the rest it slept; so the three add up to the time that has passed.
 */
#pragma once

#include "pipeline/sources/wall/time_account.h"

#include "sighting.h"

/* All zeros is a thread that no pass has seen yet. */
struct thread_time {
	struct time_account running, runnable, sleeping;
	struct sighting last;
	struct kept_stack *stack; /* of the last sighting, once it is unwound */
	int64_t counted_ns;       /* the time up to which the accounts go */
	int64_t weighed_ns;       /* and up to which `stack` has its weight */
	int64_t presumed_wait_ns; /* for a CPU; in the account, and not yet in the scheduler's count */
	int64_t unclear_ns; /* sleep, or a wait for a CPU that is not over yet, or stolen by a hypervisor */
	bool has_slept;     /* during that */
	bool is_latest_sleep_open; /* that began with the sleeping account's latest stack */
	int64_t timer_ns;          /* the weight of the timer's samples since the last sighting */
	int64_t first_period_ns;   /* between the passes around its birth; 0 if it was there before */
};

void thread_time_done(struct thread_time *thread);

/*
 * The pass before this one began at `previous_pass_ns`, and found the thread as it had been. Returns the
 * weight of the sighting's stack.
 */
int64_t thread_time_sight(struct thread_time *thread, const struct sighting *sighting,
                          int64_t previous_pass_ns, const struct time_payee *payee);

/* The stack of a sighting or of the timer, which stands for `share.amount_ns`. */
void thread_time_add_stack(struct thread_time *thread, struct time_share share);

/* If the thread was off the CPU, takes it to have stayed so. The next sighting corrects the amounts. */
void thread_time_extend(struct thread_time *thread, int64_t until_ns);

/* Counts the time from the last sighting to the thread's end, or else to the end of profiling. */
void thread_time_end(struct thread_time *thread, int64_t end_ns, bool has_exited);

void thread_time_settle(struct thread_time *thread, const struct time_payee *payee);
