#include "pipeline/sources/calls/call_ledger.h"

#include "base/clock.h"
#include "process/code_finder.h"

/* Longer than a sample waits for its files. */
#define PATIENCE_NS (6 * SECOND_NS)
#define KEEP_ENDED_NS (20 * SECOND_NS)

struct account {
	struct kept_stack *stack;
	uint64_t found, paid;
	int64_t since_ns, seen_ns;
	bool serves_once; /* it has an interpreter's frames, which the kernel does not compare */
};

struct known_process {
	struct process *process;
	struct known_process *earlier; /* that had the PID */
};

static void account_free(struct account *account)
{
	kept_stack_unref(account->stack);
	free(account);
}

static void forget_processes(struct known_process *known)
{
	for (struct known_process *earlier; known; known = earlier) {
		earlier = known->earlier;
		process_unref(known->process);
		free(known);
	}
}

void call_ledger_done(struct call_ledger *ledger)
{
	map_each(slot, &ledger->accounts)
		account_free(slot->value);
	map_done(&ledger->accounts);
	map_each(slot, &ledger->processes)
		forget_processes(slot->value);
	map_done(&ledger->processes);
}

void call_ledger_note_process(struct call_ledger *ledger, struct process *process)
{
	struct known_process *latest = map_get(&ledger->processes, process->pid);
	scoped(free) struct known_process *known =
		latest && latest->process->id >= process->id ? NULL : malloc(sizeof(*known));

	if (known && map_put(&ledger->processes, process->pid, known) == 0)
		*take(known) = (struct known_process){ process_ref(process), latest };
}

static struct account *account_for(struct call_ledger *ledger, uint64_t id)
{
	struct account *known = map_get(&ledger->accounts, id);
	scoped(free) struct account *account = known ? NULL : malloc(sizeof(*account));

	if (!account || map_put(&ledger->accounts, id, account) < 0)
		return known;
	*account = (struct account){ .since_ns = monotonic_ns() };
	account->seen_ns = account->since_ns;
	return take(account);
}

/* Then the return address in its entry tells more. */
static bool lacks_caller(const struct kept_stack *stack)
{
	return stack->key.end != UNWIND_WHOLE && stack->count < 3;
}

void call_ledger_add_stack(struct call_ledger *ledger, const struct sample *sample, struct kept_stack *stack)
{
	struct account *account = account_for(ledger, sample->details[CALL_ID]);

	call_ledger_note_process(ledger, stack->process);
	if (!account || account->stack || lacks_caller(stack))
		return;
	account->stack = kept_stack_ref(stack);
	for (size_t i = 0; i < stack->count; i++)
		account->serves_once |= stack->frames[i].frame->language != NULL;
}

static struct process *process_of(struct call_ledger *ledger, const struct call_count *entry)
{
	for (struct known_process *known = map_get(&ledger->processes, entry->pid); known;
	     known = known->earlier)
		if (known->process->began_ns <= (int64_t)entry->first_ns)
			return known->process;
	return process_table_identify(&ledger->collector->processes,
	                              &(struct sample){ .time_ns = ledger->now_ns, .pid = entry->pid });
}

/* Returns false if it would be better for waiting. */
static bool add_frame(struct unwind_result *result, struct code_finder *finder, uint64_t address)
{
	struct code code = code_finder_find(finder, address);
	struct function_extent extent = { 0 };
	int r = code.kind == CODE_OBJECT
	                ? object_find_function(code.object, code.source, address - code.bias, &extent)
	                : 0;

	result->frames[result->count++] = (struct unwind_frame){ address, r == 0 ? extent.start : 0,
		                                                 .kind = code.kind, .owner = code.owner };
	return code.kind != CODE_PENDING && r != -EAGAIN;
}

/* The function, its caller, and the mark of a stack that is not whole. NULL means: try again. */
static struct kept_stack *stack_of_caller(struct call_ledger *ledger, const struct call_key *call,
                                          const struct call_count *entry, bool may_wait)
{
	struct collector *collector = ledger->collector;
	struct process *process = process_of(ledger, entry);
	struct unwind_result *result = &collector->unwound;

	if (!process)
		return NULL;

	scoped_value(process_view_done) struct process_view view = process_view_now(process);
	struct code_finder finder = { collector->inspector, collector->modules, &view,
		                      sample_origin_of(&collector->processes, process, process->pid,
		                                       (int64_t)entry->first_ns) };
	struct sample_key key = { .tid = call->tid, .end = UNWIND_NOT_COPIED };

	result->count = 0;
	result->end = UNWIND_NOT_COPIED;
	bool is_placed = add_frame(result, &finder, call->address);
	is_placed &= add_frame(result, &finder, call->return_address - 1);
	if (!is_placed && may_wait)
		return NULL;
	memcpy(key.comm, entry->comm, strnlen(entry->comm, COMM_BYTES - 1));
	memcpy(key.thread_name, entry->thread_name, strnlen(entry->thread_name, COMM_BYTES - 1));

	size_t count = frames_of_sample(collector->names, &(struct sample){ .has_user_stack = true }, result,
	                                collector->placed);
	return count ? kept_stack_new(process, entry->cgroup_id, key, collector->placed, count) : NULL;
}

static void pay(struct call_ledger *ledger, struct account *account, uint64_t count)
{
	struct collector *collector = ledger->collector;

	collector_add(collector, collector->open, account->stack,
	              &(struct reading){ PROFILE_CALLS,
	                                 THREAD_NO_STATE,
	                                 ledger->now_ns,
	                                 { (int64_t)count, { (int64_t)count } } });
	account->paid += count;
}

/* Returns whether all of the entry's calls have been added. */
static bool settle(struct call_ledger *ledger, struct account *account, const struct call_key *key,
                   const struct call_count *entry)
{
	bool may_wait = ledger->now_ns - account->since_ns < PATIENCE_NS;
	bool may_get_stack = key->stack && !account->paid && ledger->may_get_stacks;

	/* Its process's events may be yet to come. */
	if ((int64_t)entry->first_ns >= ledger->now_ns)
		return false;
	if (account->serves_once) {
		pay(ledger, account, 1);
		kept_stack_unref(take(account->stack));
		account->serves_once = false;
	} else if (!account->stack && may_get_stack && may_wait) {
		return false;
	}
	if (account->paid == entry->count)
		return true;
	account->stack = account->stack ?: stack_of_caller(ledger, key, entry, may_wait);
	if (account->stack)
		pay(ledger, account, entry->count - account->paid);
	return account->stack;
}

static bool visit(void *context, const struct call_key *key, const struct call_count *entry, bool is_final)
{
	struct call_ledger *ledger = context;
	struct account *account = account_for(ledger, entry->id);
	bool is_settled = account && settle(ledger, account, key, entry);

	ledger->unsettled += !is_settled;
	if (account) {
		ledger->new_calls += entry->count - account->found;
		account->found = entry->count;
	}
	if (account && is_settled && is_final)
		account_free(map_remove(&ledger->accounts, entry->id));
	else if (account)
		account->seen_ns = ledger->now_ns;
	return is_settled;
}

/* A stack whose entry found no room. */
static bool drop_if_orphan(void *value, void *context)
{
	struct account *account = value;
	bool is_orphan =
		!account->paid && ((struct call_ledger *)context)->now_ns - account->seen_ns > KEEP_ENDED_NS;

	if (is_orphan)
		account_free(account);
	return is_orphan;
}

static bool has_long_ended(const struct known_process *known, int64_t now_ns)
{
	return known->process->ended_ns && now_ns - known->process->ended_ns > KEEP_ENDED_NS;
}

static bool drop_if_ended(void *value, void *context)
{
	int64_t now_ns = ((struct call_ledger *)context)->now_ns;
	struct known_process *known = value;

	if (has_long_ended(known, now_ns)) {
		forget_processes(known);
		return true;
	}
	while (known->earlier && !has_long_ended(known->earlier, now_ns))
		known = known->earlier;
	forget_processes(take(known->earlier));
	return false;
}

/* A stack goes into the ring before its entry is made, so those of older entries have come or are waiting. */
void call_ledger_read(struct call_ledger *ledger, struct call_watch *watch)
{
	struct collector *collector = ledger->collector;
	struct capture_sink sink = collector_sink(collector);

	ledger->now_ns = capture_read(collector->options.capture, &sink);
	ledger->may_get_stacks = collector->waiting.first;
	ledger->unsettled = ledger->new_calls = 0;
	call_watch_read(watch, visit, ledger);
	map_remove_if(&ledger->accounts, drop_if_orphan, ledger);
	map_remove_if(&ledger->processes, drop_if_ended, ledger);
}
