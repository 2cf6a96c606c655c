#include "unit.h"

#include <poll.h>

#include "base/clock.h"
#include "base/workers.h"

/* Reads a byte, if it has something to read from, and writes one when it is freed. */
struct pipe_job {
	struct job job;
	int read_fd, freed_fd;
};

static void run(struct job *job)
{
	char byte;

	if (((struct pipe_job *)job)->read_fd >= 0 && read(((struct pipe_job *)job)->read_fd, &byte, 1) != 1)
		abort();
}

static void release(struct job *job)
{
	int fd = ((struct pipe_job *)job)->freed_fd;

	free(job);
	if (write(fd, "", 1) != 1)
		abort();
}

static void submit(struct workers *workers, void *tag, int read_fd, int freed_fd)
{
	struct pipe_job *job = malloc(sizeof(*job));

	*job = (struct pipe_job){ { run, release, tag }, read_fd, freed_fd };
	assert_int_equal(workers_submit(workers, &job->job), 0);
}

static struct job_outcome next_outcome(struct workers *workers)
{
	struct job_outcome outcome;

	while (!workers_collect(workers, &outcome))
		poll(&(struct pollfd){ workers_fd(workers), POLLIN }, 1, 10);
	return outcome;
}

static void a_hung_job_is_abandoned_and_the_next_one_runs(void **state)
{
	struct workers *workers = workers_new("test", 1, 500 * MILLISECOND_NS);
	int gate[2], freed[2], hung, quick;
	char byte;

	assert_int_equal(pipe(gate) | pipe(freed), 0);
	submit(workers, &hung, gate[0], freed[1]);
	submit(workers, &quick, -1, freed[1]);

	struct job_outcome outcome = next_outcome(workers);
	assert_ptr_equal(outcome.tag, &hung);
	assert_null(outcome.job);

	outcome = next_outcome(workers);
	assert_ptr_equal(outcome.tag, &quick);
	release(outcome.job);
	assert_int_equal(read(freed[0], &byte, 1), 1);

	/* The abandoned job outlives its pool, and still frees itself. */
	workers_free(workers);
	assert_int_equal(write(gate[1], "", 1), 1);
	assert_int_equal(read(freed[0], &byte, 1), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(a_hung_job_is_abandoned_and_the_next_one_runs) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
