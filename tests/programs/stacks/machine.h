/* What shapes.c has in machine code. Each piece calls its last argument. */
#pragma once

#if defined(__aarch64__)

/* stp x29, x30, [sp, #-80]!; mov x29, sp; blr x0; ldp x29, x30, [sp], #80; ret */
#define FRAMED_CODE "\xfd\x7b\xbb\xa9\xfd\x03\x00\x91\x00\x00\x3f\xd6\xfd\x7b\xc5\xa8\xc0\x03\x5f\xd6"
/* str x30, [sp, #-32]!; blr x0; ldr x30, [sp], #32; ret */
#define FRAMELESS_CODE "\xfe\x0f\x1e\xf8\x00\x00\x3f\xd6\xfe\x07\x42\xf8\xc0\x03\x5f\xd6"
#define MISDESCRIBED_CODE                                                                                    \
	"stp x0, x30, [sp, #-16]!\n.cfi_def_cfa_offset 16\n.cfi_offset x30, -16\nblr x1\nldp x0, x30, "      \
	"[sp], #16\nret\n"
#define TRAP_SIGNAL SIGTRAP

#else

/* push %rbp; mov %rsp, %rbp; sub $64, %rsp; call *%rdi; leave; ret */
#define FRAMED_CODE "\x55\x48\x89\xe5\x48\x83\xec\x40\xff\xd7\xc9\xc3"
/* sub $24, %rsp; call *%rdi; add $24, %rsp; ret */
#define FRAMELESS_CODE "\x48\x83\xec\x18\xff\xd7\x48\x83\xc4\x18\xc3"
#define MISDESCRIBED_CODE "push %rdi\ncall *%rsi\npop %rdi\nret\n"
#define TRAP_SIGNAL SIGILL

#endif
