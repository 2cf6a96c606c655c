#include "capture/thread_watch.h"

#include <bpf/bpf.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/queue.h"
#include "base/thread.h"
#include "capture/bpf_companion.h"
#include "capture/host.h"
#include "capture/remote_stack.h"

#include "lock_wait.h"

#include "threads.skel.h"

#define PART_BYTES (128 * KIB)
#define MAX_QUEUED_PARTS 16
#define FULL_QUEUE_PAUSE_NS (5 * MILLISECOND_NS)
#define JOIN_PATIENCE_NS (500 * MILLISECOND_NS)
#define READ_PATIENCE_NS SECOND_NS
/* After a read that hung has returned, the process is left alone for this long. */
#define QUARANTINE_NS (10 * SECOND_NS)
#define MAX_STUCK_PROCESSES 16

struct thread_watch {
	atomic_uint references; /* the owner's and each reader's */
	struct thread_watch_pace pace;
	struct threads_bpf *programs;
	struct queue *queue;
	int stop_fd, managed_programs_fd;
	int64_t clock_offset_ns;
	bool adopts_waits;
	pthread_t thread;
	bool has_thread;
	atomic_bool is_stopping, has_stopped, has_begun, wants_roll_call, wants_new_epoch;

	/* Of the stack that is being copied. An owner that takes the time away abandons the reader. */
	_Atomic int64_t reading_since_ns;
	atomic_uint reading_pid;
	atomic_uint stuck_pids[MAX_STUCK_PROCESSES]; /* each holds an abandoned reader; 0 is free */
};

/* The thread that makes the passes. */
struct reader {
	struct thread_watch *watch;
	struct remote_stack *remote;
	atomic_uint *stuck_slot; /* once it is abandoned */
};

DEFINE_SCOPED(struct thread_watch *, thread_watch_free)

void sightings_free(struct sightings *sightings)
{
	if (sightings)
		buffer_done(&sightings->bytes);
	free(sightings);
}

static void release(struct thread_watch *watch)
{
	if (--watch->references)
		return;
	for (struct sightings *left; watch->queue && (left = queue_pop(watch->queue));)
		sightings_free(left);
	queue_free(watch->queue);
	threads_bpf__destroy(watch->programs);
	close_fd(&watch->stop_fd);
	close_fd(&watch->managed_programs_fd);
	free(watch);
}

/* Returns false if we are to stop. */
static bool pause_for(struct thread_watch *watch, int64_t duration_ns)
{
	struct timespec timeout = { duration_ns / SECOND_NS, duration_ns % SECOND_NS };

	(void)ppoll(&(struct pollfd){ watch->stop_fd, POLLIN }, 1, &timeout, NULL);
	return !watch->is_stopping;
}

/* Takes the bytes. Returns whether they were sent. */
static bool send_part(struct thread_watch *watch, struct sightings *part)
{
	scoped(sightings_free) struct sightings *message =
		part->bytes.failed ? NULL : malloc(sizeof(*message));

	if (!message)
		return false;
	*message = *part;
	part->bytes = (struct buffer){ 0 };
	while (queue_push(watch->queue, message) < 0)
		if (!pause_for(watch, FULL_QUEUE_PAUSE_NS))
			return false;
	return take(message) != NULL;
}

/* The iterator goes no further than it must to fill the buffer, so a sighting is fresh when it is read. */
static bool read_exactly(int fd, void *bytes, size_t size)
{
	ssize_t count;

	do
		count = read(fd, bytes, size);
	while (count < 0 && errno == EAGAIN);
	return (size_t)count == size;
}

static bool is_torn(const struct thread_watch *watch)
{
	LIBBPF_OPTS(bpf_test_run_opts, outcome);

	return bpf_prog_test_run_opts(bpf_program__fd(watch->programs->progs.has_sighted_thread_run),
	                              &outcome) == 0 &&
	       outcome.retval;
}

static atomic_uint *find_stuck(struct thread_watch *watch, uint32_t pid)
{
	for (size_t i = 0; i < MAX_STUCK_PROCESSES; i++)
		if (watch->stuck_pids[i] == pid)
			return &watch->stuck_pids[i];
	return NULL;
}

/* Returns the record, with the user memory unless its process is stuck. We may be abandoned meanwhile. */
static struct cursor complete_record(struct reader *reader, const struct sighting *sighting,
                                     const struct task_facts *facts)
{
	struct thread_watch *watch = reader->watch;
	uint32_t pid = remote_stack_record(reader->remote)->pid;
	int64_t since_ns = monotonic_ns();

	if (find_stuck(watch, pid))
		return cursor_over(remote_stack_record(reader->remote), sighting->record_bytes);
	watch->reading_pid = pid;
	watch->reading_since_ns = since_ns;
	struct cursor record = remote_stack_complete(reader->remote, sighting, facts);
	if (!atomic_compare_exchange_strong(&watch->reading_since_ns, &since_ns, 0))
		reader->stuck_slot = find_stuck(watch, pid);
	return record;
}

/* Returns false at the end of the pass. */
static bool add_sighting(struct reader *reader, int fd, struct buffer *out)
{
	struct thread_watch *watch = reader->watch;
	static const uint8_t padding[8];
	struct cursor record = { 0 };
	struct sighting sighting;
	struct task_facts facts;

	if (!read_exactly(fd, &sighting, sizeof(sighting)))
		return false;
	if (sighting.record_bytes) {
		if (sighting.record_bytes > MAX_SIGHTING_RECORD_BYTES ||
		    !read_exactly(fd, &facts, sizeof(facts)) ||
		    !read_exactly(fd, remote_stack_record(reader->remote), sighting.record_bytes))
			return false;
		record = complete_record(reader, &sighting, &facts);
		if (reader->stuck_slot)
			return false;
		sighting.record_bytes = is_torn(watch) ? 0 : record.left;
	}
	sighting.time_ns += watch->clock_offset_ns;
	sighting.born_ns += watch->clock_offset_ns;
	buffer_append(out, &sighting, sizeof(sighting));
	if (sighting.record_bytes) {
		buffer_append(out, record.next, record.left);
		buffer_append(out, padding, align_up(record.left, 8) - record.left);
	}
	return true;
}

/* Returns whether all of it was sent. */
static bool make_pass(struct reader *reader, struct sightings *part)
{
	struct thread_watch *watch = reader->watch;
	struct threads_bpf__bss *shared = watch->programs->bss;
	scoped(close) int fd = bpf_iter_create(bpf_link__fd(watch->programs->links.visit_thread));

	shared->epoch += atomic_exchange(&watch->wants_new_epoch, false);
	shared->is_roll_call = part->is_roll_call = atomic_exchange(&watch->wants_roll_call, false);
	shared->is_first_pass = !atomic_exchange(&watch->has_begun, true);
	shared->threads_present = 0;
	if (fd < 0)
		return false;
	while (add_sighting(reader, fd, &part->bytes))
		if (part->bytes.size >= PART_BYTES && !send_part(watch, part))
			return false;
	part->ends_pass = true;
	part->threads_present = shared->threads_present;
	return !reader->stuck_slot && send_part(watch, part);
}

/* By chance from half the period to one and a half, so that no periodic thread is always caught alike. */
static int64_t choose_pause_ns(const struct thread_watch_pace *pace, int64_t cost_ns)
{
	int64_t period_ns = min(max(cost_ns * pace->cpu_part, pace->least_period_ns), pace->most_period_ns);

	return period_ns / 2 + (int64_t)(seen_mix(seen_mix(0, monotonic_ns()), 0) % period_ns);
}

/* Returns when we are to stop, or have been abandoned. */
static void make_passes(struct reader *reader)
{
	struct thread_watch *watch = reader->watch;

	if (watch->pace.is_punctual)
		(void)setpriority(PRIO_PROCESS, gettid(), PRIO_MIN);
	for (int64_t used_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID), cost_ns = 0;;) {
		struct sightings part = { .pass_ns = monotonic_ns() };

		if (!make_pass(reader, &part))
			watch->wants_new_epoch = true;
		buffer_done(&part.bytes);

		/* A mean, so that what one pass finds has little say in when the next one looks. */
		int64_t before_ns = used_ns;
		used_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
		cost_ns += (min(used_ns - before_ns, watch->pace.most_period_ns / watch->pace.cpu_part) -
		            cost_ns) /
		           4;
		if (reader->stuck_slot || !pause_for(watch, choose_pause_ns(&watch->pace, cost_ns)))
			return;
	}
}

static void reader_free(struct reader *reader)
{
	if (!reader)
		return;
	remote_stack_free(reader->remote);
	release(reader->watch);
	free(reader);
}

DEFINE_SCOPED(struct reader *, reader_free)

static void *run(void *argument)
{
	scoped(reader_free) struct reader *reader = argument;
	struct thread_watch *watch = reader->watch;

	make_passes(reader);
	if (reader->stuck_slot) {
		pause_for(watch, QUARANTINE_NS);
		*reader->stuck_slot = 0;
		watch->wants_new_epoch = true;
	} else {
		watch->has_stopped = true;
	}
	return NULL;
}

static int start_reader(struct thread_watch *watch)
{
	struct reader *reader = malloc(sizeof(*reader));

	if (!reader)
		return -ENOMEM;
	watch->references++;
	*reader = (struct reader){ watch, remote_stack_new(watch->managed_programs_fd) };

	const char *name = watch->adopts_waits ? "everprof-locks" : "everprof-wall";
	int r = reader->remote ? thread_start(name, run, reader, &watch->thread) : -ENOMEM;
	if (r < 0)
		reader_free(reader);
	watch->has_thread = r == 0;
	return r;
}

/* What its pass has seen and not yet sent goes with it. */
static void abandon_if_stuck(struct thread_watch *watch)
{
	int64_t since_ns = watch->reading_since_ns;
	uint32_t pid = watch->reading_pid;
	atomic_uint *slot = find_stuck(watch, 0);

	if (!since_ns || monotonic_ns() - since_ns < READ_PATIENCE_NS)
		return;
	if (!slot) {
		log_warning_once("the memory of too many processes hangs; waiting threads are not looked at "
		                 "until one of those goes on");
		return;
	}
	*slot = pid;
	if (!atomic_compare_exchange_strong(&watch->reading_since_ns, &since_ns, 0)) {
		*slot = 0;
		return;
	}
	log_warning_once("reading the memory of process %u hangs; while it does, the stacks of its waiting "
	                 "threads are truncated",
	                 pid);
	pthread_detach(watch->thread);
	watch->has_thread = false;
	watch->wants_new_epoch = true;
}

/* Without `locks` these maps are not used, and as small as can be. */
static int share_waits(struct threads_bpf *programs, const struct bpf_object *locks)
{
	struct bpf_map *open_waits = programs->maps.open_waits, *ends = programs->maps.ends;

	programs->rodata->adopts_waits = locks != NULL;
	programs->rodata->lock_settings.wake_bytes = UINT64_MAX;
	if (!locks)
		return bpf_map__set_max_entries(open_waits, 1)
		               ?: bpf_map__set_max_entries(ends, getpagesize());
	return bpf_map__reuse_fd(open_waits, bpf_object__find_map_fd_by_name(locks, "open_waits"))
	               ?: bpf_map__reuse_fd(ends, bpf_object__find_map_fd_by_name(locks, "ends"));
}

static int load(struct thread_watch *watch, const struct bpf_companion *sampler,
                const struct bpf_object *locks)
{
	struct threads_bpf *programs = watch->programs = threads_bpf__open();

	if (!programs)
		return negative_errno();
	programs->rodata->settings = sampler->settings;
	programs->rodata->settings.max_record_bytes = MAX_SIGHTING_RECORD_BYTES;
	bpf_map__set_value_size(programs->maps.drafts, MAX_SIGHTING_RECORD_BYTES + DRAFT_OVERHEAD_BYTES);
	bpf_program__set_autoattach(programs->progs.has_sighted_thread_run, false);
	int r = bpf_companion_share_maps(sampler, programs->obj) ?: share_waits(programs, locks);
	return r ?: threads_bpf__load(programs) ?: threads_bpf__attach(programs);
}

static void follow_sampler(struct thread_watch *watch, const struct bpf_companion *sampler)
{
	watch->programs->bss->pace = sampler->pace;
	watch->programs->bss->wanted_cgroup_id = sampler->wanted_cgroup_id;
}

int thread_watch_new(struct capture *capture, struct thread_watch_pace pace, const struct bpf_object *locks,
                     struct thread_watch **ret, struct error *err)
{
	scoped(thread_watch_free) struct thread_watch *watch = malloc(sizeof(*watch));
	struct bpf_companion sampler;

	if (!watch)
		return error_no_memory(err);
	*watch = (struct thread_watch){ 1,
		                        pace,
		                        .stop_fd = -1,
		                        .managed_programs_fd = -1,
		                        .clock_offset_ns = host_clock_offset_ns(),
		                        .adopts_waits = locks != NULL };

	int r = capture_require_companion(capture, &sampler, err);
	if (r < 0)
		return r;

	r = load(watch, &sampler, locks);
	if (r < 0)
		return bpf_companion_refusal(r, err);
	follow_sampler(watch, &sampler);
	if ((watch->stop_fd = eventfd(0, EFD_CLOEXEC)) < 0 ||
	    (watch->managed_programs_fd = bpf_companion_open_map(&sampler, "managed_programs")) < 0 ||
	    !(watch->queue = queue_new(MAX_QUEUED_PARTS)))
		return error_errno(err, "setting up their thread");
	if ((r = start_reader(watch)) < 0)
		return error_code(err, r, "starting their thread");
	*ret = take(watch);
	return 0;
}

void thread_watch_free(struct thread_watch *watch)
{
	if (!watch)
		return;
	if (watch->has_thread) {
		thread_watch_stop(watch);
		thread_join_or_detach(watch->thread, monotonic_ns() + JOIN_PATIENCE_NS);
	}
	release(watch);
}

int thread_watch_fd(const struct thread_watch *watch)
{
	return queue_fd(watch->queue);
}

struct sightings *thread_watch_next(struct thread_watch *watch)
{
	return queue_pop(watch->queue);
}

bool thread_watch_stop(struct thread_watch *watch)
{
	watch->is_stopping = true;
	(void)eventfd_write(watch->stop_fd, 1);
	return watch->has_stopped || !watch->has_thread;
}

void thread_watch_upkeep(struct thread_watch *watch, struct capture *capture)
{
	struct bpf_companion sampler;

	if (capture_companion(capture, &sampler))
		follow_sampler(watch, &sampler);
	abandon_if_stuck(watch);
	if (!watch->has_thread && !watch->is_stopping)
		(void)start_reader(watch);
}

void thread_watch_call_roll(struct thread_watch *watch)
{
	watch->wants_roll_call = true;
}

void thread_watch_start_over(struct thread_watch *watch)
{
	watch->wants_new_epoch = true;
}

void thread_watch_exclude(struct thread_watch *watch, uint64_t rate_key)
{
	(void)bpf_map_update_elem(bpf_map__fd(watch->programs->maps.unwanted), &rate_key, &(uint8_t){ 0 },
	                          BPF_ANY);
}
