/*
 * Threads that wait in known ways. Most modes print what they measured themselves.
 *
 * - shares SECONDS [migrate]: a thread computes 20%, sleeps 50% and waits on a lock 30%.
 * - idle THREADS: they wait for good, on a condition variable.
 * - switches ROUNDS: two threads on one CPU hand a byte back and forth.
 * - brief THREADS: one after another, each sleeps a millisecond.
 * - disk SECONDS: waits uninterruptibly, for the child of a vfork.
 * - contend ROUNDS: four threads fight for a lock.
 * - deadlock: waits for a lock that it holds itself.
 * - storm MILLISECONDS: a thread waits that long for a lock, having begun amid very many other waits.
 * - stuck MILLISECONDS: naps beside a child whose stack cannot be read without hanging.
 */
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define NAMED __attribute__((noipa))
#define KEEP_FRAME() __asm__ volatile("")
#define MILLISECOND_NS 1000000L
#define PAGE_BYTES 4096
#define CANNOT_TEST 77

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER, idle_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static sem_t is_held, may_hold, may_release;
static long amount;
static bool migrates;

static long read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

static long now_ns(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

static long count_sleeps(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw;
}

static pthread_t start(void *(*run)(void *), void *argument)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 65536);
	if (pthread_create(&thread, &attributes, run, argument))
		exit(1);
	pthread_attr_destroy(&attributes);
	return thread;
}

static void move_to(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	sched_setaffinity(0, sizeof(set), &set);
}

NAMED static void compute(int round)
{
	long end_ns = now_ns() + 20 * MILLISECOND_NS;

	if (migrates)
		move_to(round % sysconf(_SC_NPROCESSORS_ONLN));
	while (now_ns() < end_ns)
		continue;
}

NAMED static void take_nap(long milliseconds)
{
	usleep(milliseconds * 1000);
	KEEP_FRAME();
}

NAMED static void wait_for_lock(void)
{
	pthread_mutex_lock(&lock);
	pthread_mutex_unlock(&lock);
	KEEP_FRAME();
}

static void *hold_lock(void *unused)
{
	for (;;) {
		sem_wait(&may_hold);
		pthread_mutex_lock(&lock);
		sem_post(&is_held);
		sem_wait(&may_release);
		usleep(30000);
		pthread_mutex_unlock(&lock);
	}
}

NAMED static void *stay_idle(void *unused)
{
	pthread_mutex_lock(&idle_lock);
	for (;;)
		pthread_cond_wait(&never, &idle_lock);
}

static void *divide_time(void *unused)
{
	long start_ns = now_ns(), computing_ns = 0, napping_ns = 0, locking_ns = 0, contentions = 0;

	pthread_setname_np(pthread_self(), "divider");
	for (int round = 0; now_ns() - start_ns < amount * 1000 * MILLISECOND_NS; round++) {
		sem_post(&may_hold);
		long began_ns = now_ns();
		compute(round);
		long computed_ns = now_ns();
		take_nap(50);
		long napped_ns = now_ns();
		sem_wait(&is_held);
		sem_post(&may_release);
		long sleeps = count_sleeps(), asked_ns = now_ns();
		wait_for_lock();
		computing_ns += computed_ns - began_ns;
		napping_ns += napped_ns - computed_ns;
		locking_ns += now_ns() - asked_ns;
		contentions += count_sleeps() - sleeps;
	}
	printf("{\"elapsed\": %ld, \"compute\": %ld, \"take_nap\": %ld, \"wait_for_lock\": %ld, \"cpu\": "
	       "%ld, "
	       "\"contentions\": %ld}\n",
	       now_ns() - start_ns, computing_ns, napping_ns, locking_ns, read_clock(CLOCK_THREAD_CPUTIME_ID),
	       contentions);
	return NULL;
}

static void *echo(void *pipes)
{
	for (char byte; read(((int *)pipes)[0], &byte, 1) == 1 && write(((int *)pipes)[3], &byte, 1) == 1;)
		continue;
	return NULL;
}

static void switch_often(void)
{
	int pipes[4];
	char byte = 0;

	move_to(sched_getcpu());
	if (pipe(pipes) || pipe(pipes + 2))
		exit(1);
	start(echo, pipes);
	long start_ns = now_ns();
	for (long round = 0; round < amount; round++)
		if (write(pipes[1], &byte, 1) != 1 || read(pipes[2], &byte, 1) != 1)
			exit(1);
	printf("{\"elapsed\": %ld, \"cpu\": %ld}\n", now_ns() - start_ns,
	       read_clock(CLOCK_PROCESS_CPUTIME_ID));
}

static void *live_briefly(void *total_ns)
{
	long start_ns = now_ns();

	take_nap(1);
	*(long *)total_ns += now_ns() - start_ns;
	return NULL;
}

NAMED static void *contend(void *sums)
{
	struct rusage before, after;
	long waited_ns = 0, sleeps = 0;

	for (long round = 0; round < amount; round++) {
		getrusage(RUSAGE_THREAD, &before);
		long asked_ns = now_ns();
		pthread_mutex_lock(&lock);
		long held_ns = now_ns();
		getrusage(RUSAGE_THREAD, &after);
		sleeps += after.ru_nvcsw - before.ru_nvcsw;
		waited_ns += after.ru_nvcsw > before.ru_nvcsw ? held_ns - asked_ns : 0;
		usleep(1);
		pthread_mutex_unlock(&lock);
		usleep(1);
	}
	__atomic_add_fetch((long *)sums, sleeps, __ATOMIC_RELAXED);
	__atomic_add_fetch((long *)sums + 1, waited_ns, __ATOMIC_RELAXED);
	return NULL;
}

static void contend_in_threads(void)
{
	pthread_t threads[4];
	long sums[2] = { 0 };

	for (int i = 0; i < 4; i++)
		threads[i] = start(contend, sums);
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	printf("{\"contentions\": %ld, \"delay\": %ld}\n", sums[0], sums[1]);
}

NAMED static void await_child(void)
{
	if (vfork() == 0) {
		sleep(amount);
		_exit(0);
	}
	KEEP_FRAME();
}

static void *answer(void *unused)
{
	for (;;) {
		sem_wait(&may_hold);
		sem_post(&is_held);
	}
}

static void *wait_after_storm(void *unused)
{
	for (int round = 0; round < 20000; round++) {
		sem_post(&may_hold);
		sem_wait(&is_held);
	}
	sem_post(&may_release);
	wait_for_lock();
	return NULL;
}

static void storm(void)
{
	move_to(sched_getcpu());
	pthread_mutex_lock(&lock);
	start(answer, NULL);
	start(wait_after_storm, NULL);
	sem_wait(&may_release);
	take_nap(amount);
}

/* Nobody answers the faults on one page of its live stack. */
NAMED static void sleep_with_a_hole(int ready_fd)
{
	_Alignas(PAGE_BYTES) char hole[PAGE_BYTES];
	struct uffdio_register range = { { (unsigned long)hole, PAGE_BYTES }, UFFDIO_REGISTER_MODE_MISSING };
	int fd = syscall(SYS_userfaultfd, O_CLOEXEC);

	if (fd < 0 || ioctl(fd, UFFDIO_API, &(struct uffdio_api){ UFFD_API }) ||
	    madvise(hole, PAGE_BYTES, MADV_DONTNEED) || ioctl(fd, UFFDIO_REGISTER, &range) ||
	    write(ready_fd, "", 1) != 1)
		exit(1);
	pause();
}

NAMED static void nap_after_hang(void)
{
	take_nap(amount);
	KEEP_FRAME();
}

static void nap_beside_stuck_child(void)
{
	int ready[2];
	char byte;

	if (pipe(ready))
		exit(1);
	if (fork() == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		sleep_with_a_hole(ready[1]);
	}
	close(ready[1]);
	if (read(ready[0], &byte, 1) != 1)
		exit(CANNOT_TEST);
	take_nap(100);
	nap_after_hang();
}

int main(int argc, char **argv)
{
	long total_ns = 0;

	amount = argc > 2 ? atol(argv[2]) : 0;
	migrates = argc > 3;
	if (!strcmp(argv[1], "shares")) {
		start(stay_idle, NULL);
		start(hold_lock, NULL);
		pthread_join(start(divide_time, NULL), NULL);
	} else if (!strcmp(argv[1], "idle")) {
		for (long i = 0; i < amount; i++)
			start(stay_idle, NULL);
		puts("ready");
		fflush(stdout);
		pause();
	} else if (!strcmp(argv[1], "switches")) {
		switch_often();
	} else if (!strcmp(argv[1], "brief")) {
		for (long i = 0; i < amount; i++)
			pthread_join(start(live_briefly, &total_ns), NULL);
		printf("%ld\n", total_ns);
	} else if (!strcmp(argv[1], "contend")) {
		contend_in_threads();
	} else if (!strcmp(argv[1], "disk")) {
		await_child();
	} else if (!strcmp(argv[1], "storm")) {
		storm();
	} else if (!strcmp(argv[1], "stuck")) {
		nap_beside_stuck_child();
	} else {
		pthread_mutex_lock(&lock);
		puts("ready");
		fflush(stdout);
		wait_for_lock();
	}
	return 0;
}
