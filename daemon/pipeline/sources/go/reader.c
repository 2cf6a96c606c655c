#include "pipeline/sources/go/reader.h"

#include "base/clock.h"
#include "base/file.h"
#include "pipeline/sources/go/goroutines.h"

_Static_assert(PROFILE_HEAP << GO_MUTEX == PROFILE_MUTEX && PROFILE_HEAP << GO_BLOCK == PROFILE_BLOCK &&
                       PROFILE_HEAP << GO_GOROUTINE == PROFILE_GOROUTINE,
               "go_profile_type() holds");

static void read_comm(struct go_reader *reader, int directory_fd)
{
	scoped_value(buffer_done) struct buffer line = { 0 };

	if (read_file_at(directory_fd, "comm", COMM_BYTES, &line) == 0 && line.size)
		memcpy(reader->comm, line.bytes, line.size - 1);
}

/* A child that has not yet called exec shows its parent's memory. */
static int open_program(struct go_reader *reader)
{
	scoped(close) int directory_fd = procfs_open(reader->pid);

	if (directory_fd < 0 || procfs_read_status(directory_fd, &reader->status) < 0)
		return -ESRCH;
	if (reader->status.is_kernel_thread || reader->status.lacks_exec)
		return -ENOENT;
	if (!reader->status.fingerprint.start_code)
		return reader->status.is_exiting ? -ESRCH : -EAGAIN;
	read_comm(reader, directory_fd);

	int r = go_program_open(&reader->program, directory_fd, reader->memory);
	reader->is_go = reader->program.table || r == -ENOTSUP || r == -EBADMSG;
	if (r < 0)
		go_program_done(&reader->program);
	return r;
}

static int read_type(struct go_reader *reader, enum go_type type)
{
	struct go_findings *findings = reader->findings[type] = calloc(1, sizeof(*findings));

	if (!findings)
		return -ENOMEM;

	int r = type == GO_GOROUTINE ? go_goroutines_read(&reader->program, findings)
	                             : go_counters_read(&reader->counters[type], &reader->program,
	                                                tick_length_ns(reader->tick_mark), findings);
	findings->is_complete = r == 0;
	findings->dropped += r == -ENOMEM;
	return r;
}

static void run(struct job *job)
{
	struct go_reader *reader = (struct go_reader *)job;

	reader->result = reader->program.table ? 0 : open_program(reader);
	if (reader->result < 0)
		return;

	int64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	for (enum go_type type = 0; type < GO_TYPE_COUNT; type++) {
		int r = reader->types & go_profile_type(type) ? read_type(reader, type) : 0;

		if (r == -ESRCH || r == -EACCES)
			reader->result = r;
	}
	reader->cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
}

static void free_job(struct job *job)
{
	go_reader_free((struct go_reader *)job);
}

struct go_reader *go_reader_new(const struct process *process, bool is_new, struct tick_mark tick_mark)
{
	scoped(free) struct go_reader *reader = malloc(sizeof(*reader));

	if (!reader)
		return NULL;
	*reader = (struct go_reader){
		.job = { .run = run, .free = free_job },
		.pid = process->pid,
		.memory = process_memory_new(process),
		.program = GO_PROGRAM_NONE,
		.tick_mark = tick_mark,
		.counters = { [GO_HEAP] = { .list.kind = GO_HEAP_BUCKET, .has_baseline = is_new },
		              [GO_MUTEX] = { .list.kind = GO_MUTEX_BUCKET, .has_baseline = is_new },
		              [GO_BLOCK] = { .list.kind = GO_BLOCK_BUCKET, .has_baseline = is_new } },
	};
	return reader->memory ? take(reader) : NULL;
}

void go_reader_free(struct go_reader *reader)
{
	if (!reader)
		return;
	for (enum go_type type = 0; type < GO_TYPE_COUNT; type++)
		go_findings_free(reader->findings[type]);
	for (enum go_type type = 0; type < GO_GOROUTINE; type++)
		go_bucket_list_done(&reader->counters[type].list);
	go_program_done(&reader->program);
	process_memory_unref(reader->memory);
	free(reader);
}

void go_reader_skip(struct go_reader *reader, unsigned types)
{
	for (enum go_type type = 0; type < GO_GOROUTINE; type++)
		if (types & go_profile_type(type))
			reader->counters[type].has_baseline = false;
}
