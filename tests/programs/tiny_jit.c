/*
 * A JIT that does as its arguments say. Generated functions call a native one, which shows in each sample
 * what the generated frame must be called.
 *
 *   map, append, dump, odd-clock   start /tmp/perf-PID.map, add to it, or start ./jit-PID.dump
 *   load SLOT NAME                 generate a function that keeps a frame pointer
 *   bare SLOT NAME                 one that spoils it, and has unwind data
 *   secret SLOT                    one that is not announced
 *   move FROM TO
 *   run SLOT a|b|c MILLISECONDS    have the function call leaf_a, leaf_b or leaf_c
 *   spin SLOT MILLIONS             call it with a leaf that returns at once
 *   junk BYTES, grow BYTES         add random bytes or a hole to the file
 *   fork                           go on in a child, and wait for it
 *   wait                           print the PID and read a line
 */
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

#define SLOTS ((uint8_t *)0x20000000)
#define SLOT_BYTES 64

#ifdef __aarch64__
/* stp x29, x30, [sp, #-16]!; mov x29, sp; blr x0; ldp x29, x30, [sp], #16; ret. `bare` is not for it. */
static const uint32_t framed[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0 };
#else
/* push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret */
static const uint8_t framed[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
#endif

/* push %rbp; xor %ebp,%ebp; call *%rdi; pop %rbp; ret */
static const uint8_t bare[] = { 0x55, 0x31, 0xed, 0xff, 0xd7, 0x5d, 0xc3 };

/* A CIE, and an FDE for the 7 bytes that start 8 before them. */
static const char bare_eh_frame[] = "\x14\0\0\0\0\0\0\0\x01zR\0\x01\x78\x10\x01\x1b\x0c\x07\x08\x90\x01\0\0"
				    "\x18\0\0\0\x1c\0\0\0\xd8\xff\xff\xff\x07\0\0\0\0"
				    "\x41\x0e\x10\x86\x02\x45\x0e\x08\0\0\0";

static FILE *file;
static bool is_dump;
static uint64_t clock_shift_ns;
static double milliseconds;

#define LEAF(name)                                                                                           \
	__attribute__((noipa)) static void name(void)                                                        \
	{                                                                                                    \
		burn(milliseconds);                                                                          \
	}
LEAF(leaf_a)
LEAF(leaf_b)
LEAF(leaf_c)

__attribute__((noipa)) static void leaf_empty(void)
{
}

static uint8_t *slot(const char *number)
{
	return SLOTS + atol(number) * SLOT_BYTES;
}

static void put(uint64_t number, size_t bytes)
{
	fwrite(&number, bytes, 1, file);
}

static void put_header(uint32_t kind, size_t body_bytes)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	put(kind, 4);
	put(16 + body_bytes, 4);
	put(now.tv_sec * 1000000000ULL + now.tv_nsec + clock_shift_ns, 8);
}

static void start_file(const char *kind)
{
	char path[64];

	is_dump = strcmp(kind, "map") != 0 && strcmp(kind, "append") != 0;
	clock_shift_ns = strcmp(kind, "odd-clock") == 0 ? 1ULL << 60 : 0;
	snprintf(path, sizeof(path), is_dump ? "jit-%d.dump" : "/tmp/perf-%d.map", getpid());
	file = fopen(path, strcmp(kind, "append") == 0 ? "a" : "w+");
	if (!file)
		exit(2);
	if (!is_dump)
		return;
	mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file), 0);
	fwrite((uint32_t[]){ 0x4a695444, 1, 40, 62, 0, getpid(), 0, 0, 0, 0 }, 40, 1, file);
}

/* The function starts in line 10, and makes its call in line 11. */
static void put_lines(const uint8_t *code)
{
	put_header(2, 16 + 2 * (16 + sizeof("tiny.src")));
	put((uintptr_t)code, 8);
	put(2, 8);
	for (int i = 0; i < 2; i++) {
		put((uintptr_t)code + 3 * i, 8);
		put(10 + i, 8);
		fwrite("tiny.src", sizeof("tiny.src"), 1, file);
	}
}

static void put_unwind_data(void)
{
	size_t size = sizeof(bare_eh_frame) - 1;

	put_header(4, 24 + size);
	fwrite((uint64_t[]){ size, 0, size }, 24, 1, file);
	fwrite(bare_eh_frame, size, 1, file);
}

static void load(uint8_t *code, const char *name, bool is_bare)
{
	size_t size = is_bare ? sizeof(bare) : sizeof(framed);

	memcpy(code, is_bare ? bare : (const void *)framed, size);
	__builtin___clear_cache(code, code + size);
	if (!is_dump) {
		fprintf(file, "%lx %zx %s\n", (uintptr_t)code, size, name);
		return;
	}
	put_lines(code);
	if (is_bare)
		put_unwind_data();
	put_header(0, 40 + strlen(name) + 1 + size);
	fwrite((uint64_t[]){ 0, (uintptr_t)code, (uintptr_t)code, size, 0 }, 40, 1, file);
	fwrite(name, strlen(name) + 1, 1, file);
	fwrite(code, size, 1, file);
}

static void move(const uint8_t *from, uint8_t *to)
{
	memcpy(to, from, sizeof(framed));
	put_header(1, 48);
	fwrite((uint64_t[]){ 0, (uintptr_t)to, (uintptr_t)from, (uintptr_t)to, sizeof(framed), 0 }, 48, 1,
	       file);
}

__attribute__((noipa)) static void enter(const uint8_t *code, void (*leaf)(void), long times)
{
	while (times--)
		((void (*)(void (*)(void)))code)(leaf);
}

/* Returns how many words it took. */
static int obey(char **word)
{
	if (strcmp(*word, "load") == 0 || strcmp(*word, "bare") == 0)
		return load(slot(word[1]), word[2], **word == 'b'), 3;
	if (strcmp(*word, "secret") == 0)
		return memcpy(slot(word[1]), framed, sizeof(framed)), 2;
	if (strcmp(*word, "move") == 0)
		return move(slot(word[1]), slot(word[2])), 3;
	if (strcmp(*word, "spin") == 0)
		return enter(slot(word[1]), leaf_empty, atol(word[2]) * 1000000), 3;
	if (strcmp(*word, "grow") == 0)
		return ftruncate(fileno(file), atol(word[1])) == 0 ? 2 : -1;
	if (strcmp(*word, "fork") == 0)
		return fork() ? wait(NULL), exit(0), 0 : 1;
	if (strcmp(*word, "wait") == 0)
		return dprintf(1, "%d\n", getpid()), getchar(), 1;
	if (strcmp(*word, "run") == 0) {
		milliseconds = atof(word[3]);
		enter(slot(word[1]), *word[2] == 'a' ? leaf_a : *word[2] == 'b' ? leaf_b : leaf_c, 1);
		return 4;
	}
	if (strcmp(*word, "junk") == 0) {
		for (long left = atol(word[1]); left; left--)
			put(left > 1 ? random() : '\n', 1);
		return 2;
	}
	start_file(*word);
	return 1;
}

int main(int argc, char **argv)
{
	if (mmap(SLOTS, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
	         MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) != SLOTS)
		return 2;
	for (int at = 1, taken; at < argc; at += taken) {
		if ((taken = obey(argv + at)) < 0)
			return 2;
		fflush(NULL);
	}
	return 0;
}
