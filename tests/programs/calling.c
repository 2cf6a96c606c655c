/* Makes known numbers of calls. `calling MODE N`; with -DLIBRARY, the library that it can be linked with or
 * load. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))
#define NO_TAIL_CALL __asm__ volatile("")

static volatile long sink;

#ifdef LIBRARY
KEPT void plugin_step(void)
{
	sink++;
}
#else
void plugin_step(void) __attribute__((weak));

static inline __attribute__((always_inline)) void add_to_sink(long i)
{
	sink += i;
}

/* Its first instruction belongs to another function. */
KEPT void parse_digit(long i)
{
	add_to_sink(i);
}

static inline __attribute__((always_inline)) void parse_inlined(long i)
{
	sink ^= i;
}

KEPT void parse_number(long i)
{
	parse_digit(i);
	parse_inlined(i);
}

KEPT void read_header(long i)
{
	parse_number(i);
	NO_TAIL_CALL;
}

KEPT void read_body(long i)
{
	parse_number(i);
	NO_TAIL_CALL;
}

/* A quarter of the calls come by way of the header. */
KEPT void *read_all(void *count)
{
	for (long i = 0; i < (long)count; i++)
		(i % 4 ? read_body : read_header)(i);
	return NULL;
}

/* Each of its 2^(depth + 1) - 1 calls has a stack of its own. */
KEPT void branch(int depth)
{
	volatile char padding[256] __attribute__((unused));

	padding[0] = 0;
	if (depth) {
		branch(depth - 1);
		branch(depth - 1);
	}
	NO_TAIL_CALL;
}

#ifdef __aarch64__
#define ODD_LOOP "subs w0, w0, #1; b.gt odd_loop"
#define ODD_LOCK "ldxr w0, [x0]"
#else
#define ODD_LOOP "dec %edi; jg odd_loop"
#define ODD_LOCK "lock incl (%rdi)"
#endif

__asm__(".text\n"
        ".type odd_loop, @function\n"
        "odd_loop: " ODD_LOOP "; ret\n"
        ".size odd_loop, . - odd_loop\n"
        ".type odd_lock, @function\n"
        "odd_lock: " ODD_LOCK "; ret\n"
        ".size odd_lock, . - odd_lock\n");

static void in_threads(long count)
{
	pthread_t threads[4];

	for (int i = 0; i < 4; i++)
		pthread_create(&threads[i], NULL, read_all, (void *)(count / 4));
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
}

/* Ten forks, of which every other one execs. */
static void in_children(char **argv)
{
#ifndef CHILDLESS
	for (int i = 0; i < 10; i++) {
		if (fork())
			continue;
		if (i % 2)
			execl(argv[0], argv[0], "plain", argv[2], NULL);
		read_all((void *)atol(argv[2]));
		_exit(0);
	}
	while (wait(NULL) > 0)
		;
#endif
}

/* Answers each line: "code" with the first byte of a function, and a number with that many calls. */
static inline __attribute__((always_inline)) void serve(void)
{
	char line[64];

	for (puts("ready"); fflush(stdout) == 0 && fgets(line, sizeof(line), stdin);) {
		if (strcmp(line, "code\n") == 0) {
			printf("%02x\n", *(volatile unsigned char *)parse_digit);
		} else if (strcmp(line, "branch\n") == 0) {
			branch(15);
			puts("done");
		} else if (strcmp(line, "burn\n") == 0) {
			for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
				;
			puts("done");
		} else {
			in_threads(atol(line));
			puts("done");
		}
	}
}

static inline __attribute__((always_inline)) double seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	long count = argc > 2 ? atol(argv[2]) : 0;
	double start = seconds();

	if (strcmp(argv[1], "threads") == 0) {
		in_threads(count);
	} else if (strcmp(argv[1], "children") == 0) {
		in_children(argv);
	} else if (strcmp(argv[1], "serve") == 0) {
		serve();
#ifndef CHILDLESS
	} else if (strcmp(argv[1], "library") == 0) {
		void (*step)(void) = plugin_step ?: dlsym(dlopen(getenv("PLUGIN"), RTLD_NOW), "plugin_step");

		while (count--)
			step();
#endif
	} else {
		read_all((void *)count);
		printf("%f\n", seconds() - start);
	}
	return 0;
}
#endif
