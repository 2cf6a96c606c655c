/*
 * A program without libc that prints its own registers and stack, as a scene's thread, from below frames of
 * many shapes. Its stack is static, so that every run prints the same.
 */
#include <stddef.h>

#define KEPT __attribute__((noinline, used))

__attribute__((used, aligned(16))) static char stack[32768];
__attribute__((used)) static long head[2 + 17 + 8];
static volatile int choice = 3;

static inline long system_call(long number, long a, long b, long c, long d)
{
	register long fourth __asm__("r10") = d;

	__asm__ volatile("syscall"
	                 : "+a"(number)
	                 : "D"(a), "S"(b), "d"(c), "r"(fourth)
	                 : "rcx", "r11", "memory");
	return number;
}

KEPT void *malloc(size_t size)
{
	return size > 64 ? NULL : stack;
}

KEPT void free(void *memory)
{
	choice += memory != NULL;
}

KEPT static void leaf(int signal)
{
	__asm__ volatile("mov %%rbx, 40(%0); mov %%rbp, 64(%0); mov %%rsp, 72(%0);"
	                 "lea (%%rip), %%rax; mov %%rax, 144(%0)" ::"r"(head)
	                 : "rax", "memory");
	system_call(1, 1, (long)head, sizeof(head), 0);
	system_call(1, 1, head[9], (long)(stack + sizeof(stack)) - head[9], 0);
}

void return_from_signal(void);

KEPT static int inner(int depth)
{
#ifdef IN_HANDLER
	long action[] = { (long)leaf, 0x04000000, (long)return_from_signal, 0 };

	system_call(13, 10, (long)action, 0, 8);
	system_call(62, system_call(39, 0, 0, 0, 0), 10, 0, 0);
#else
	leaf(depth);
#endif
	return choice;
}

static inline __attribute__((always_inline)) int inlined(int depth)
{
	return inner(depth) * choice;
}

KEPT static int realigned(int size)
{
	volatile char aligned[64] __attribute__((aligned(64))), *grown = __builtin_alloca(size);

	aligned[0] = grown[0] = 1;
	return inlined(size) + aligned[0] + grown[0];
}

KEPT static int middle(int depth)
{
	switch (depth) {
	case 0:
		return realigned(choice * 8) + 1;
	case 1:
		return middle(0) * choice;
	case 2:
		return middle(1) ^ choice;
	case 3:
		return middle(2) / choice;
	case 4:
		free(malloc(choice));
		return 7;
	default:
		return choice;
	}
}

KEPT void outer(void)
{
	system_call(60, middle(choice) & 0, 0, 0, 0);
}

__asm__(".text; return_from_signal: .byte 0x48, 0xc7, 0xc0, 15, 0, 0, 0; syscall;"
        ".globl _start; _start: xor %ebp, %ebp; lea stack+32768(%rip), %rsp; call outer; hlt");
