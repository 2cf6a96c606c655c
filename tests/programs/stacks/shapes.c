/* shapes NAME [NUMBER] spends its time in a stack of an unusual shape. */
#include <alloca.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "burn.h"
#include "machine.h"

enum {
	OTHER_STACK_BYTES = 65536,
	PAGE_BYTES = 4096,
};

FUNCTION void recursion(int depth)
{
	if (depth > 1)
		recursion(depth - 1);
	else
		burn();
	KEEP_FRAME();
}

FUNCTION void wide_recursion(int depth)
{
	volatile char used[512];

	used[0] = 0;
	if (depth > 1)
		wide_recursion(depth - 1);
	else
		burn();
	KEEP_FRAME();
}

FUNCTION void large_frames(int depth)
{
	char untouched[100000];

	__asm__ volatile("" : : "r"(untouched));
	if (depth > 1)
		large_frames(depth - 1);
	else
		burn();
	KEEP_FRAME();
}

FUNCTION _Noreturn void never_returns(void)
{
	burn();
	_exit(0);
}

FUNCTION void ends_in_call(int unused)
{
	never_returns();
}

FUNCTION void on_signal(int number)
{
	burn();
	_exit(0);
}

/* The signal arrives at its very first byte, where the address before is another function's. */
FUNCTION void interrupted(void)
{
	__builtin_trap();
}

FUNCTION void handler(int uses_other_stack)
{
	stack_t other = { .ss_sp = malloc(OTHER_STACK_BYTES), .ss_size = OTHER_STACK_BYTES };
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = uses_other_stack ? SA_ONSTACK : 0 };

	sigaltstack(&other, NULL);
	sigaction(TRAP_SIGNAL, &action, NULL);
	interrupted();
	KEEP_FRAME();
}

FUNCTION void realigned(int size)
{
	_Alignas(128) char aligned[128];

	__asm__ volatile("" : : "r"(aligned), "r"(alloca(size)));
	burn();
	KEEP_FRAME();
}

FUNCTION void in_vdso(int unused)
{
	struct timespec now;

	while (has_time())
		for (int i = 0; i < 10000; i++)
			clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

typedef void generated_function(void (*work)(void));

static generated_function *generate(const char *code, size_t size)
{
	void *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(page, code, size);
	__builtin___clear_cache(page, (char *)page + size);
	mprotect(page, size, PROT_READ | PROT_EXEC);
	return page;
}

FUNCTION void generated(int unused)
{
	static const char code[] = FRAMED_CODE;

	generate(code, sizeof(code))(burn);
	KEEP_FRAME();
}

/* Its frame pointer is all that the generated code has. */
FUNCTION void generated_frameless(void)
{
	static const char code[] = FRAMELESS_CODE;

	__asm__ volatile("" : : "r"(__builtin_frame_address(0)));
	generate(code, sizeof(code))(burn);
	KEEP_FRAME();
}

FUNCTION void calls_generated_frameless(int unused)
{
	generated_frameless();
	KEEP_FRAME();
}

/* Pushes its first argument where its unwind data says that the return address is, and calls the second. */
void misdescribed(void *word, void (*work)(void));
__asm__(".pushsection .text\n"
        ".type misdescribed, @function\n"
        "misdescribed:\n"
        ".cfi_startproc\n" MISDESCRIBED_CODE ".cfi_endproc\n"
        ".size misdescribed, . - misdescribed\n"
        ".popsection");

FUNCTION void wrong_unwind_data(int which)
{
	void *words[] = { NULL, &which, (void *)recursion };

	misdescribed(words[which], burn);
	KEEP_FRAME();
}

/* Gives up the stack pages of its callers, and so cannot return. */
FUNCTION void lose_callers(void *start, size_t size)
{
	madvise(start, size, MADV_DONTNEED);
	never_returns();
}

FUNCTION void missing_page(int unused)
{
	char room[4 * PAGE_BYTES];
	uintptr_t start = (uintptr_t)room / PAGE_BYTES * PAGE_BYTES + PAGE_BYTES;

	lose_callers((void *)start, (uintptr_t)__builtin_frame_address(0) + 16 - start);
	KEEP_FRAME();
}

#ifdef __GLIBC__
FUNCTION void coroutine_body(void)
{
	recursion(3);
	KEEP_FRAME();
}

FUNCTION void coroutine(int unused)
{
	ucontext_t home, away;

	getcontext(&away);
	away.uc_stack = (stack_t){ .ss_sp = malloc(OTHER_STACK_BYTES), .ss_size = OTHER_STACK_BYTES };
	away.uc_link = &home;
	makecontext(&away, coroutine_body, 0);
	swapcontext(&home, &away);
}
#endif

static jmp_buf landing;

FUNCTION void leap(void)
{
	longjmp(landing, 1);
}

FUNCTION void long_jumps(int unused)
{
	while (has_time())
		for (volatile int i = 0; i < 10000; i++)
			if (!setjmp(landing))
				leap();
}

FUNCTION void *do_nothing(void *argument)
{
	return argument;
}

FUNCTION void new_threads(int unused)
{
	pthread_t thread;

	while (has_time() && pthread_create(&thread, NULL, do_nothing, NULL) == 0)
		pthread_join(thread, NULL);
}

FUNCTION void vforks(int unused)
{
	while (has_time()) {
		pid_t child = vfork();

		if (child == 0)
			_exit(0);
		waitpid(child, NULL, 0);
	}
}

/* Each path spells a 17-bit number, and then the same number inverted. */
static void spell(unsigned long bits, int left);

FUNCTION void zero(unsigned long bits, int left)
{
	spell(bits, left);
	KEEP_FRAME();
}

FUNCTION void one(unsigned long bits, int left)
{
	spell(bits, left);
	KEEP_FRAME();
}

FUNCTION void spell(unsigned long bits, int left)
{
	if (left == 0)
		spin(3000);
	else
		(bits & 1 ? one : zero)(bits >> 1, left - 1);
	KEEP_FRAME();
}

FUNCTION void paths(int count)
{
	for (unsigned long number = 0; number < (unsigned long)count; number++)
		spell(number | ~number << 17, 34);
}

#define SHAPE(function)                                                                                      \
	{                                                                                                    \
		#function, function                                                                          \
	}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(int number);
	} shapes[] = {
		SHAPE(recursion),
		SHAPE(large_frames),
		SHAPE(ends_in_call),
		SHAPE(handler),
		SHAPE(realigned),
		SHAPE(in_vdso),
		SHAPE(generated),
		SHAPE(long_jumps),
		SHAPE(new_threads),
		SHAPE(vforks),
		SHAPE(paths),
		SHAPE(calls_generated_frameless),
		SHAPE(wrong_unwind_data),
		SHAPE(missing_page),
		SHAPE(wide_recursion),
#ifdef __GLIBC__
		SHAPE(coroutine),
#endif
	};

	for (size_t i = 0; argc > 1 && i < sizeof(shapes) / sizeof(shapes[0]); i++)
		if (strcmp(argv[1], shapes[i].name) == 0) {
			shapes[i].run(argc > 2 ? atoi(argv[2]) : 0);
			return 0;
		}
	return 2;
}
