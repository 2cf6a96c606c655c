#include "process/process_job.h"

#include <limits.h>
#include <string.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/descriptors.h"
#include "base/file.h"
#include "process/procfs.h"
#include "process/suspects.h"

static struct memory_window window_of(const struct buffer *buffer)
{
	return (struct memory_window){ .size = buffer->size, .bytes = buffer->bytes };
}

static void read_details(int process_fd, uint32_t tid, struct program *program)
{
	scoped_value(buffer_done) struct buffer arguments = { 0 }, environment = { 0 }, cgroups = { 0 };
	char exec_name[PATH_MAX];
	struct startup startup = { 0 };

	(void)read_file_at(process_fd, "cmdline", PROGRAM_MAX_ARGUMENT_BYTES, &arguments);
	startup.environment_is_complete = read_file_at(process_fd, "environ", 2 * MIB, &environment) == 0;
	startup.arguments = window_of(&arguments);
	startup.environment = window_of(&environment);
	if (procfs_read_exec_name(process_fd, tid, exec_name, sizeof(exec_name)) == 0)
		startup.exec_name =
			(struct memory_window){ .size = strlen(exec_name), .bytes = (uint8_t *)exec_name };
	program_learn_startup(program, &startup);
	if (environment.size)
		explicit_bzero(environment.bytes, environment.size);
	if (read_file_at(process_fd, "cgroup", 64 * KIB, &cgroups) == 0)
		program->cgroup_lines = strdup(buffer_text(&cgroups));
}

static bool shows_image(int process_fd, const struct image_fingerprint *expected,
                        struct procfs_status *status)
{
	return procfs_read_status(process_fd, status) == 0 &&
	       (!expected->start_code || memcmp(expected, &status->fingerprint, sizeof(*expected)) == 0);
}

static bool read_thread(struct process_job *job, uint32_t tid)
{
	scoped(close) int process_fd = procfs_open(tid);
	struct procfs_status before, after;
	char exe[PATH_MAX];

	if (process_fd < 0 || !shows_image(process_fd, &job->fingerprint, &before))
		return false;
	job->program = program_new();
	if (job->suspects)
		job->space = suspects_confirm(job->suspects, process_fd);
	if (!job->program ||
	    (job->wants_maps && procfs_read_maps(process_fd, &job->space, &job->maps_line_count) < 0))
		return false;

	if (procfs_read_link(process_fd, "exe", exe, sizeof(exe)) == 0)
		job->program->exe = strdup(exe);
	job->program->exe_address = job->program->exe ? before.fingerprint.start_code : 0;
	job->program->is_kernel_thread = before.is_kernel_thread;
	job->parent_pid = before.parent_pid;
	if (job->wants_details)
		read_details(process_fd, tid, job->program);

	/* An exec or exit in the meantime would have left a mixture. */
	return shows_image(process_fd, &before.fingerprint, &after);
}

static void discard_results(struct process_job *job)
{
	space_unref(take(job->space));
	program_unref(take(job->program));
}

static void run(struct job *base)
{
	struct process_job *job = (struct process_job *)base;
	unsigned shortages = descriptor_shortages();
	int64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

	for (int i = 0; i < (int)COUNT_OF(job->tids) && job->source < 0; i++) {
		if (read_thread(job, job->tids[i]) && descriptor_shortages() == shortages)
			job->source = i;
		else
			discard_results(job);
	}
	job->lacked_descriptors = descriptor_shortages() != shortages;
	job->took_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
}

static void process_job_free(struct job *base)
{
	discard_results((struct process_job *)base);
	space_unref(((struct process_job *)base)->suspects);
	free(base);
}

struct process_job *process_job_new(void)
{
	struct process_job *job = malloc(sizeof(*job));

	if (job)
		*job = (struct process_job){ .job = { .run = run, .free = process_job_free }, .source = -1 };
	return job;
}
