/*
 * Time that a thread has spent in one way, and the stacks that it was seen with meanwhile. The amount comes
 * from the scheduler's counters, and the stacks only say how to divide it. All zeros is an empty account.
 */
#pragma once

#include "pipeline/kept_stack.h"

struct time_share {
	struct kept_stack *stack;
	enum thread_state state;
	int64_t time_ns; /* when it was seen */
	int64_t amount_ns;
};

struct time_account {
	int64_t owed_ns;                 /* below 0 if more was paid than there turned out to be */
	ARRAY(struct time_share) shares; /* their amounts are weights */
	struct time_share latest;        /* gets the time for which there is no other */
};

struct time_payee {
	void (*pay)(void *context, const struct time_share *share);
	void *context;
};

void time_account_done(struct time_account *account);

/* Takes a reference to the stack. */
void time_account_add(struct time_account *account, struct time_share share);

/* Divides what is owed among the stacks. If there has never been one, it stays owed. */
void time_account_settle(struct time_account *account, const struct time_payee *payee);
