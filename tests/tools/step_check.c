/*
 * step_check MAX_STEPS COMMAND...
 *
 * Runs a command one instruction at a time, keeps its own list of the calls under way, and unwinds
 * at every instruction. Prints how many stacks were exact, cut short and wrong, then the places
 * where they were not exact. With MAX_STEPS negative it starts when the command first gets
 * SIGUSR2, and trusts the stack that it finds there.
 */
#include <elf.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "base/arith.h"
#include "base/map.h"
#include "base/text.h"
#include "stepping.h"
#include "unwind/address_space.h"

enum {
	COPY_BYTES = 64 * KIB,
};

struct checker {
	struct address_space space;
	struct unwinder *unwinder;
	struct map threads, reported;
	bool trusts_next_stack;
	uint64_t exact, cut, wrong;
	struct unwind_result result;
	uint8_t stack[COPY_BYTES];
};

static void report(struct checker *checker, const char *verdict, const struct unwind_frame *frame)
{
	const struct mapped_code *mapped = frame->owner;

	if (!mapped || map_get(&checker->reported, frame->runtime_address))
		return;
	map_put(&checker->reported, frame->runtime_address, checker);
	fprintf(stderr, "%s after %s+%#" PRIx64 " (%s)\n", verdict, path_base_name(mapped->path),
	        frame->runtime_address - mapped->code.bias, unwind_end_text(checker->result.end));
}

static void judge(struct checker *checker, const struct thread *thread)
{
	const struct unwind_result *result = &checker->result;
	size_t depth = thread->calls.count;
	size_t same = 1;

	while (same < result->count && same <= depth &&
	       result->frames[same].runtime_address == thread->calls.items[depth - same].frame_address)
		same++;
	if (same < result->count || (result->end == UNWIND_WHOLE && same <= depth)) {
		checker->wrong++;
		report(checker, "wrong", &result->frames[same - 1]);
	} else if (result->end != UNWIND_WHOLE) {
		checker->cut++;
		report(checker, "cut", &result->frames[same - 1]);
	} else {
		checker->exact++;
	}
}

static void check(struct checker *checker, pid_t tid, struct thread *thread)
{
	struct user_regs_struct r;
	uint64_t top_word;

	if (ptrace(PTRACE_GETREGSET, tid, (void *)NT_PRSTATUS, &(struct iovec){ &r, sizeof(r) }) < 0)
		return;
	struct user_registers registers = registers_of(&r);
	uint64_t sp = registers.values[REGISTER_SP];
	if (!thread->stack_end)
		thread->stack_end = address_space_mapping_end(&checker->space, sp);
	size_t size = min(thread->stack_end - sp, (uint64_t)COPY_BYTES);
	struct memory_window window = { sp, address_space_read(&checker->space, sp, checker->stack, size),
		                        checker->stack };
	struct unwind_input input = {
		.registers = registers,
		.windows = &window,
		.window_count = 1,
		.find_code = address_space_find_code,
		.context = &checker->space,
	};

	memcpy(&top_word, checker->stack, sizeof(top_word));
	follow_calls(thread, &registers, top_word);
	thread->is_entering_handler = false;
	thread->pc = registers.values[REGISTER_PC];
	thread->sp = sp;
	unwind_stack(checker->unwinder, &input, &checker->result);

	for (size_t i = checker->result.count; checker->trusts_next_stack && i-- > 1;)
		push_call(thread, checker->result.frames[i].stack_pointer - CALL_PUSHED_BYTES,
		          checker->result.frames[i].runtime_address);
	checker->trusts_next_stack = false;
	judge(checker, thread);
}

static struct thread *thread_of(struct checker *checker, pid_t tid)
{
	struct thread *thread = map_get(&checker->threads, tid);

	if (!thread &&
	    (!(thread = calloc(1, sizeof(*thread))) || map_put(&checker->threads, tid, thread) < 0))
		abort();
	return thread;
}

static void step_through(struct checker *checker, uint64_t max_steps)
{
	pid_t tid = checker->space.pid;
	int status;

	check(checker, tid, thread_of(checker, tid));
	ptrace(PTRACE_SINGLESTEP, tid, NULL, NULL);
	for (uint64_t steps = 0; steps < max_steps && (tid = waitpid(-1, &status, __WALL)) > 0; steps++) {
		if (!WIFSTOPPED(status))
			continue;
		struct thread *thread = thread_of(checker, tid);
		long signal = WSTOPSIG(status) == SIGUSR1 ? SIGUSR1 : 0;

		check(checker, tid, thread);
		thread->is_entering_handler = signal;
		ptrace(PTRACE_SINGLESTEP, tid, NULL, (void *)signal);
	}
}

int main(int argc, char **argv)
{
	static struct checker checker;
	int status;

	if (argc < 3)
		return 2;
	long max_steps = strtol(argv[1], NULL, 10);
	pid_t pid = fork();
	if (pid == 0) {
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		execvp(argv[2], argv + 2);
		_exit(127);
	}
	if (waitpid(pid, &status, 0) < 0 || !WIFSTOPPED(status))
		return 1;
	ptrace(PTRACE_SETOPTIONS, pid, NULL, (void *)(PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL));
	checker.trusts_next_stack = max_steps < 0;
	while (checker.trusts_next_stack && WSTOPSIG(status) != SIGUSR2)
		if (ptrace(PTRACE_CONT, pid, NULL, NULL) < 0 || waitpid(pid, &status, 0) < 0)
			return 1;

	checker.space.pid = pid;
	checker.unwinder = unwinder_new();
	step_through(&checker, labs(max_steps));
	printf("%" PRIu64 " exact, %" PRIu64 " cut, %" PRIu64 " wrong\n", checker.exact, checker.cut,
	       checker.wrong);
	return 0;
}
