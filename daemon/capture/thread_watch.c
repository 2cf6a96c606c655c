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

#include "threads.skel.h"

#define PART_BYTES (128 * KIB)
#define MAX_QUEUED_PARTS 16
#define FULL_QUEUE_PAUSE_NS (5 * MILLISECOND_NS)
#define JOIN_PATIENCE_NS (500 * MILLISECOND_NS)

struct thread_watch {
	atomic_uint references; /* the owner's and the thread's */
	struct thread_watch_pace pace;
	struct threads_bpf *programs;
	struct queue *queue;
	int stop_fd, managed_programs_fd;
	pthread_t thread;
	bool has_thread;
	atomic_bool is_stopping, has_stopped, wants_roll_call, wants_new_epoch;

	/* The thread's. */
	struct remote_stack *remote;
	int64_t clock_offset_ns;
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
	remote_stack_free(watch->remote);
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

/* Returns false at the end of the pass. */
static bool add_sighting(struct thread_watch *watch, int fd, struct buffer *out)
{
	static const uint8_t padding[8];
	struct cursor record = { 0 };
	struct sighting sighting;
	struct task_facts facts;

	if (!read_exactly(fd, &sighting, sizeof(sighting)))
		return false;
	if (sighting.record_bytes) {
		if (sighting.record_bytes > MAX_SIGHTING_RECORD_BYTES ||
		    !read_exactly(fd, &facts, sizeof(facts)) ||
		    !read_exactly(fd, remote_stack_record(watch->remote), sighting.record_bytes))
			return false;
		record = remote_stack_complete(watch->remote, &sighting, &facts);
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
static bool make_pass(struct thread_watch *watch, struct sightings *part)
{
	struct threads_bpf__bss *shared = watch->programs->bss;
	scoped(close) int fd = bpf_iter_create(bpf_link__fd(watch->programs->links.visit_thread));

	shared->epoch += atomic_exchange(&watch->wants_new_epoch, false);
	shared->is_roll_call = part->is_roll_call = atomic_exchange(&watch->wants_roll_call, false);
	shared->threads_present = 0;
	if (fd < 0)
		return false;
	while (add_sighting(watch, fd, &part->bytes))
		if (part->bytes.size >= PART_BYTES && !send_part(watch, part))
			return false;
	part->ends_pass = true;
	part->threads_present = shared->threads_present;
	return send_part(watch, part);
}

/* By chance from half the period to one and a half, so that no periodic thread is always caught alike. */
static int64_t choose_pause_ns(const struct thread_watch_pace *pace, int64_t cost_ns)
{
	int64_t period_ns = min(max(cost_ns * pace->cpu_part, pace->least_period_ns), pace->most_period_ns);

	return period_ns / 2 + (int64_t)(seen_mix(seen_mix(0, monotonic_ns()), 0) % period_ns);
}

static void *run(void *argument)
{
	struct thread_watch *watch = argument;

	if (watch->pace.is_punctual)
		(void)setpriority(PRIO_PROCESS, gettid(), PRIO_MIN);
	for (int64_t used_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID), cost_ns = 0;;) {
		struct sightings part = { .pass_ns = monotonic_ns() };

		if (!make_pass(watch, &part))
			watch->wants_new_epoch = true;
		buffer_done(&part.bytes);

		/* A mean, so that what one pass finds has little say in when the next one looks. */
		int64_t before_ns = used_ns;
		used_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
		cost_ns += (min(used_ns - before_ns, watch->pace.most_period_ns / watch->pace.cpu_part) -
		            cost_ns) /
		           4;
		if (!pause_for(watch, choose_pause_ns(&watch->pace, cost_ns)))
			break;
	}
	watch->has_stopped = true;
	release(watch);
	return NULL;
}

static int load(struct thread_watch *watch, const struct bpf_companion *sampler)
{
	struct threads_bpf *programs = watch->programs = threads_bpf__open();

	if (!programs)
		return negative_errno();
	programs->rodata->settings = sampler->settings;
	programs->rodata->settings.max_record_bytes = MAX_SIGHTING_RECORD_BYTES;
	bpf_map__set_value_size(programs->maps.drafts, MAX_SIGHTING_RECORD_BYTES + DRAFT_OVERHEAD_BYTES);
	bpf_program__set_autoattach(programs->progs.has_sighted_thread_run, false);
	return bpf_companion_share_maps(sampler, programs->obj) ?: threads_bpf__load(programs) ?: threads_bpf__attach(programs);
}

int thread_watch_new(struct capture *capture, struct thread_watch_pace pace, struct thread_watch **ret,
                     struct error *err)
{
	scoped(thread_watch_free) struct thread_watch *watch = malloc(sizeof(*watch));
	struct bpf_companion sampler;

	if (!watch)
		return error_no_memory(err);
	*watch = (struct thread_watch){ 1, pace, .stop_fd = -1, .managed_programs_fd = -1,
		                        .clock_offset_ns = host_clock_offset_ns() };
	if (!capture_companion(capture, &sampler))
		return error_set(err, -ENOTSUP,
		                 "the BPF sampler is not in use; run as root, or grant CAP_BPF, CAP_PERFMON "
		                 "and CAP_SYS_PTRACE");

	int r = load(watch, &sampler);
	if (r < 0)
		return error_set(err, r, "the kernel refuses their BPF program (%s); --verbose shows why",
		                 strerror(-r));
	thread_watch_follow(watch, capture);
	if ((watch->stop_fd = eventfd(0, EFD_CLOEXEC)) < 0 ||
	    (watch->managed_programs_fd = bpf_companion_open_map(&sampler, "managed_programs")) < 0 ||
	    !(watch->queue = queue_new(MAX_QUEUED_PARTS)) ||
	    !(watch->remote = remote_stack_new(watch->managed_programs_fd)))
		return error_errno(err, "setting up their thread");

	watch->references++;
	if ((r = thread_start("everprof-wall", run, watch, &watch->thread)) < 0) {
		watch->references--;
		return error_code(err, r, "starting their thread");
	}
	watch->has_thread = true;
	*ret = take(watch);
	return 0;
}

void thread_watch_free(struct thread_watch *watch)
{
	if (!watch)
		return;
	if (watch->has_thread) {
		int64_t end_ns = wall_clock_ns() + JOIN_PATIENCE_NS;

		thread_watch_stop(watch);
		if (pthread_timedjoin_np(watch->thread, NULL,
		                         &(struct timespec){ end_ns / SECOND_NS, end_ns % SECOND_NS }) != 0)
			pthread_detach(watch->thread);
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
	return watch->has_stopped;
}

void thread_watch_follow(struct thread_watch *watch, struct capture *capture)
{
	struct bpf_companion sampler;

	if (!capture_companion(capture, &sampler))
		return;
	watch->programs->bss->pace = sampler.pace;
	watch->programs->bss->wanted_cgroup_id = sampler.wanted_cgroup_id;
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
