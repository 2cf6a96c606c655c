#include "pipeline/sources/go/goroutines.h"

#include "base/arith.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/headroom.h"
#include "pipeline/sources/go/label_set.h"

enum {
	WORD = sizeof(uint64_t),
	G_WORDS = 48, /* up to the labels, in every release */
	STACK_WINDOW_WORDS = 512,
	TRIES = 3,
	/* Of all goroutines together. Beyond it a stack is cut, so that a reading takes bounded time. */
	MAX_STEPS = 4 << 20,
	STEPS_ALWAYS_ALLOWED = 8,
	/* Where a call is injected, the link register of the interrupted code is kept in this much. */
	INJECTED_FRAME_BYTES = 16,
};

/* runtime.g's atomicstatus */
enum status {
	G_IDLE = 0,
	G_RUNNABLE = 1,
	G_RUNNING = 2,
	G_IN_SYSCALL = 3,
	G_DEAD = 6,
	G_COPYING_STACK = 8,
	G_PREEMPTED = 9,
	G_DEAD_EXTRA = 11,
	G_BEING_SCANNED = 0x1000,
};

/* Its stack has stayed as it was if all of this has. */
struct goroutine {
	uint64_t status, stack_low, stack_high, sp, pc, link, start_pc, labels;
	uint64_t is_in_syscall;
};

struct pass {
	struct go_program *program;
	struct go_findings *findings;
	struct map labels; /* one more than the findings' number, by the set's address */
	uint64_t steps;

	/* Of the current goroutine. */
	uint64_t window_address, window_words;
	uint64_t window[STACK_WINDOW_WORDS];
	struct go_stack_trace trace;
	bool runs_own_code;
};

static int read_goroutine(const struct go_program *program, uint64_t address, struct goroutine *ret)
{
	const struct go_layout *layout = &program->layout;
	uint64_t words[G_WORDS];

	int r = process_memory_read(program->memory, address, words, layout->labels + WORD);
	if (r < 0)
		return r;

	bool is_in_syscall = words[layout->syscall_sp / WORD];
	const uint64_t *saved = &words[(is_in_syscall ? layout->syscall_sp : layout->saved_sp) / WORD];
	*ret = (struct goroutine){
		.status = (uint32_t)words[layout->status / WORD] & ~G_BEING_SCANNED,
		.stack_low = words[0],
		.stack_high = words[1],
		.sp = saved[0],
		.pc = saved[1],
		.link = words[layout->saved_link / WORD],
		.start_pc = words[layout->start_pc / WORD],
		.labels = words[layout->labels / WORD],
		.is_in_syscall = is_in_syscall,
	};
	return 0;
}

static bool exists(const struct goroutine *goroutine)
{
	return goroutine->status != G_IDLE && goroutine->status != G_DEAD &&
	       goroutine->status != G_DEAD_EXTRA;
}

static enum thread_state state_of(const struct goroutine *goroutine)
{
	if (goroutine->is_in_syscall)
		return THREAD_IN_SYSCALL;
	switch (goroutine->status) {
	case G_RUNNING:
	case G_IN_SYSCALL: /* on its way in or out */
	case G_COPYING_STACK:
		return THREAD_RUNNING;
	case G_RUNNABLE:
	case G_PREEMPTED:
		return THREAD_RUNNABLE;
	default:
		return THREAD_SLEEPING;
	}
}

static bool read_stack(struct pass *pass, const struct goroutine *goroutine, uint64_t address, uint64_t *ret)
{
	if (address % WORD || address < goroutine->stack_low || address >= goroutine->stack_high)
		return false;
	if ((address - pass->window_address) / WORD >= pass->window_words) {
		pass->window_address = address;
		pass->window_words =
			min((goroutine->stack_high - address) / WORD, (uint64_t)STACK_WINDOW_WORDS);
		if (!pass->window_words || process_memory_read(pass->program->memory, address, pass->window,
		                                               pass->window_words * WORD) < 0)
			return false;
	}
	*ret = pass->window[(address - pass->window_address) / WORD];
	return true;
}

struct registers {
	uint64_t pc, sp, link;
};

static bool step_to_caller(struct pass *pass, const struct goroutine *goroutine, const struct go_place *place,
                           struct registers *registers)
{
	uint64_t sp = registers->sp;

	registers->sp += (uint64_t)place->frame_bytes + CALL_PUSHED_BYTES;
	if (!HAS_LINK_REGISTER)
		return read_stack(pass, goroutine, sp + place->frame_bytes, &registers->pc);

	registers->pc = registers->link;
	registers->link = 0;
	if (place->frame_bytes && !read_stack(pass, goroutine, sp, &registers->pc))
		return false;
	if (!place->interrupts)
		return true;
	registers->sp += INJECTED_FRAME_BYTES;
	return read_stack(pass, goroutine, registers->sp - INJECTED_FRAME_BYTES, &registers->link);
}

/* The saved PC is a return address, unless the goroutine has not yet started. */
static enum unwind_end walk(struct pass *pass, const struct goroutine *goroutine)
{
	struct go_stack_trace *trace = &pass->trace;
	struct registers registers = { goroutine->pc, goroutine->sp, goroutine->link };
	bool is_exact = go_program_place(pass->program, registers.pc).is_entry;

	trace->count = pass->window_words = 0;
	pass->runs_own_code = false;
	for (int step = 0; step < UNWIND_MAX_FRAMES; step++) {
		struct go_place place = go_program_place(pass->program, registers.pc - !is_exact);

		if (++pass->steps > MAX_STEPS && step >= STEPS_ALWAYS_ALLOWED)
			return UNWIND_TOO_COSTLY;
		if (!place.is_known || place.frame_bytes < 0)
			return UNWIND_NO_RULE;
		if (!place.is_wrapper || !step)
			trace->addresses[trace->count++] = registers.pc - !is_exact;
		pass->runs_own_code |= !place.is_runtime;
		if (place.is_outermost)
			return UNWIND_WHOLE;
		if (!step_to_caller(pass, goroutine, &place, &registers))
			return UNWIND_UNREADABLE_PAGE;
		is_exact = place.interrupts;
	}
	return UNWIND_TOO_DEEP;
}

/* Its registers are in a CPU, and its stack changes faster than it can be read. Its start is certain. */
static void trace_running(struct pass *pass, const struct goroutine *goroutine)
{
	pass->trace.end = UNWIND_WHOLE;
	pass->trace.count = 2;
	pass->trace.addresses[0] = GO_RUNNING_FRAME;
	pass->trace.addresses[1] = goroutine->start_pc;
	pass->runs_own_code = true;
}

/* The runtime's own goroutines are left out, as in its profile. */
static bool is_programs(struct pass *pass, const struct goroutine *goroutine)
{
	struct go_place start = go_program_place(pass->program, goroutine->start_pc);

	/* That of a C thread has no start. */
	return !start.is_runtime || start.is_user_start || start.is_outermost ||
	       (start.runs_finalizers && pass->runs_own_code);
}

static uint32_t labels_of(struct pass *pass, const struct goroutine *goroutine)
{
	uintptr_t known = goroutine->labels ? (uintptr_t)map_get(&pass->labels, goroutine->labels) : 1;
	struct go_label_set set;

	if (known)
		return known - 1;
	go_label_set_read(pass->program, goroutine->labels, &set);
	uint32_t number = go_findings_add_labels(pass->findings, set.encoded, set.size);
	(void)map_put(&pass->labels, goroutine->labels, (void *)((uintptr_t)number + 1));
	return number;
}

/* A stack counts if the goroutine was the same before and after. One that never keeps still is running. */
static int take_goroutine(struct pass *pass, uint64_t address, int64_t weight)
{
	struct goroutine now, before;
	bool kept_still = false;
	uint32_t labels = 0;

	int r = read_goroutine(pass->program, address, &now);
	for (int try = 0; r == 0 && try < TRIES && !kept_still && exists(&now); try++) {
		labels = labels_of(pass, &now);
		if (state_of(&now) == THREAD_RUNNING)
			break;
		before = now;
		pass->trace.end = walk(pass, &before);
		r = read_goroutine(pass->program, address, &now);
		kept_still = memcmp(&before, &now, sizeof(now)) == 0;
	}
	if (r < 0 || !exists(&now))
		return r;
	if (!kept_still)
		trace_running(pass, &now);
	if (is_programs(pass, &now))
		go_findings_add(pass->findings, &pass->trace, labels,
		                kept_still ? state_of(&now) : THREAD_RUNNING,
		                (int64_t[MAX_TYPE_VALUES]){ weight });
	return 0;
}

/* Goroutines are often made in a pattern, so a fixed stride would see only some kinds. */
static uint64_t choose_among(uint64_t first, uint64_t count, uint64_t seed)
{
	return first + hash_bytes((uint64_t[]){ first, seed }, sizeof(uint64_t[2])) % count;
}

struct slice {
	uint64_t address, count;
};

/* Returns -EAGAIN if the list has moved meanwhile, as the collector may then have had its old place. */
static int copy_list(const struct go_program *program, uint64_t **ret, uint64_t *ret_count)
{
	uint64_t variable = program->bias + program->variables.goroutines;
	struct slice before, after = { 0 };

	int r = process_memory_read(program->memory, variable, &before, sizeof(before));
	if (r < 0 || before.count > GO_MAX_GOROUTINES)
		return r ?: -EFAULT;

	size_t size = (before.count + 1) * WORD;
	scoped(free) uint64_t *addresses = headroom_allows(size) ? malloc(size) : NULL;
	if (!addresses)
		return -ENOMEM;
	r = process_memory_read(program->memory, before.address, addresses, before.count * WORD)
	            ?: process_memory_read(program->memory, variable, &after, sizeof(after));
	if (r < 0 || after.address != before.address)
		return r ?: -EAGAIN;
	*ret = take(addresses);
	*ret_count = before.count;
	return 0;
}

static int take_all(struct pass *pass, const uint64_t *addresses, uint64_t count)
{
	uint64_t group = (count + GO_MAX_GOROUTINES_READ - 1) / GO_MAX_GOROUTINES_READ;
	uint64_t seed = monotonic_ns();

	pass->findings->is_over_limit = group > 1;
	for (uint64_t first = 0; first < count; first += group) {
		uint64_t weight = min(group, count - first);
		int r = take_goroutine(pass, addresses[choose_among(first, weight, seed)], (int64_t)weight);

		/* The list's length may have grown ahead of its last item. */
		if (r < 0 && r != -EFAULT)
			return r;
	}
	return 0;
}

int go_goroutines_read(struct go_program *program, struct go_findings *findings)
{
	scoped(free) uint64_t *addresses = NULL;
	struct pass pass = { program, findings };
	uint64_t count = 0;
	int r = -EAGAIN;

	if (!program->variables.goroutines) {
		findings->rate_state = GO_RATE_NOT_FOUND;
		return 0;
	}
	for (int try = 0; try < TRIES && r == -EAGAIN; try++)
		r = copy_list(program, &addresses, &count);
	if (r == 0)
		r = take_all(&pass, addresses, count);
	map_done(&pass.labels);
	explicit_bzero(pass.window, sizeof(pass.window));
	return r;
}
