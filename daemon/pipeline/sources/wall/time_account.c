#include "pipeline/sources/wall/time_account.h"

#include "base/arith.h"

enum {
	MAX_SHARES = 4096
};

static void clear_shares(struct time_account *account)
{
	array_each(share, &account->shares)
		kept_stack_unref(share->stack);
	array_done(&account->shares);
}

void time_account_done(struct time_account *account)
{
	clear_shares(account);
	kept_stack_unref(take(account->latest.stack));
}

void time_account_add(struct time_account *account, struct time_share share)
{
	struct kept_stack *previous = account->latest.stack;
	size_t count = account->shares.count;

	share.amount_ns = max(share.amount_ns, INT64_C(1));
	if (count && account->shares.items[count - 1].stack == share.stack)
		account->shares.items[count - 1].amount_ns += share.amount_ns;
	else if (count < MAX_SHARES && array_push(&account->shares, share) == 0)
		kept_stack_ref(share.stack);
	account->latest = share;
	kept_stack_ref(share.stack);
	kept_stack_unref(previous);
}

static void pay(struct time_account *account, struct time_share share, int64_t amount_ns,
                const struct time_payee *payee)
{
	if (amount_ns <= 0)
		return;
	share.amount_ns = amount_ns;
	account->owed_ns -= amount_ns;
	payee->pay(payee->context, &share);
}

void time_account_settle(struct time_account *account, const struct time_payee *payee)
{
	int64_t weight_left = 0;

	array_each(share, &account->shares)
		weight_left += share->amount_ns;
	for (const struct time_share *share = account->shares.items; weight_left > 0; share++) {
		pay(account, *share, (int64_t)((__int128)account->owed_ns * share->amount_ns / weight_left),
		    payee);
		weight_left -= share->amount_ns;
	}
	clear_shares(account);
	if (account->latest.stack)
		pay(account, account->latest, account->owed_ns, payee);
}
