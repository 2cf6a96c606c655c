/* A short tour of libc and of awkward kinds of frame, for checking the stack at every instruction. */
#include <alloca.h>
#include <math.h>
#include <pthread.h>
#include <regex.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline, used)) static

static volatile int sink;

FUNCTION void format(int number)
{
	char text[128];
	double parsed;

	snprintf(text, sizeof(text), "%g %d %s %x", number * 1.25, number, "text", number);
	sink = sscanf(text, "%lf", &parsed) + (int)pow(parsed, 0.3);
}

FUNCTION int by_value(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

FUNCTION void with_alloca(int count)
{
	int *numbers = alloca(count * sizeof(int));

	for (int i = 0; i < count; i++)
		numbers[i] = i * 7 % 5;
	qsort(numbers, count, sizeof(int), by_value);
	sink = numbers[0];
}

/* A variable size on top of a large alignment makes gcc describe the frame with expressions. */
FUNCTION void realigned(int size)
{
	_Alignas(64) char aligned[64];
	char *more = alloca(size);

	snprintf(aligned, sizeof(aligned), "%d", size);
	strcpy(more, aligned);
	sink = (int)strtol(more, NULL, 10);
}

FUNCTION int with_switch(int choice)
{
	switch (choice) {
	case 0:
		return (int)time(NULL) + 1;
	case 1:
		free(strdup(getenv("PATH") ?: ""));
		return 7;
	case 2:
		return clock_gettime(CLOCK_MONOTONIC, &(struct timespec){ 0 }) + 2;
	case 3:
		realigned(sink % 2 + 32);
		return 3;
	case 4:
		with_alloca(sink % 2 + 6);
		return 11;
	default:
		return getpid();
	}
}

FUNCTION void match(void)
{
	regex_t pattern;

	if (regcomp(&pattern, "a+b", REG_EXTENDED) != 0)
		abort();
	sink = regexec(&pattern, "caab", 0, NULL, 0);
	regfree(&pattern);
}

FUNCTION void on_signal(int number)
{
	sink = with_switch(2) + number;
}

FUNCTION void *in_thread(void *argument)
{
	format(3);
	return argument;
}

FUNCTION void spawn(void)
{
	pid_t child = vfork();

	if (child == 0)
		_exit(0);
	waitpid(child, NULL, 0);
}

FUNCTION _Noreturn void finish(void)
{
	format(5);
	exit(0);
}

int main(int argc, char **argv)
{
	pthread_t thread;

	/* With an argument, tell the checker that the loader is done. */
	if (argc > 1)
		raise(SIGUSR2);
	for (volatile int choice = 0; choice < 6; choice++)
		sink = with_switch(choice) & 0xff;
	match();
	signal(SIGUSR1, on_signal);
	raise(SIGUSR1);
	pthread_create(&thread, NULL, in_thread, NULL);
	pthread_join(thread, NULL);
	spawn();
	finish();
}
