/* The name of the C library's loader, and the jump to it with the registers that the kernel would set. */
#pragma once

#if defined(__x86_64__)

#define LOADER_NAME "ld-linux-x86-64.so.2"

/* %rdx would be a function to call at exit. */
static inline _Noreturn void enter_loader(void *stack, const void *entry)
{
	__asm__ volatile("mov %0, %%rsp; jmp *%1" : : "r"(stack), "r"(entry), "d"(0) : "memory");
	__builtin_unreachable();
}

#else

#define LOADER_NAME "ld-linux-aarch64.so.1"

static inline _Noreturn void enter_loader(void *stack, const void *entry)
{
	__asm__ volatile("mov sp, %0; mov x16, %1; mov x0, #0; br x16"
	                 :
	                 : "r"(stack), "r"(entry)
	                 : "x0", "x16", "memory");
	__builtin_unreachable();
}

#endif
