#include "rings.h"

#include <limits.h>
#include <linux/bpf.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "base/arith.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "capture/host.h"
#include "capture/sampler.h"

#include "records.h"

/* The agent's ring on a large machine, and the part of it at which the daemon is woken. */
#define RING_BYTES (32 * MIB)
#define WAKE_BYTES (RING_BYTES / 4)
#define LONGEST_RECORD_BYTES (2 * MIB)

struct rings {
	struct sampler *sampler;
	struct bpf_ring *samples;
	struct perf_ring *events;
	int reader_fd, wake_fd;
	int64_t clock_offset_ns;
	struct buffer encoded;
};

static struct rings latest;

/* The linker puts the first in the place of sampler_start(), and calls that the second. */
typeof(sampler_start) start_and_note __asm__("__wrap_sampler_start");
typeof(sampler_start) real_start __asm__("__real_sampler_start");

int start_and_note(struct sampler *sampler, const struct capture_options *options,
                   const struct event_type *event, int wake_fd, struct error *err)
{
	latest = (struct rings){ sampler, .reader_fd = wake_fd };
	return real_start(sampler, options, event, wake_fd, err);
}

/* The kernel's rings of events stay mapped, as their descriptors would otherwise always be ready. */
struct rings *rings_take_over(void)
{
	struct rings *rings = &latest;
	struct perf_set *perf = rings->sampler->events;

	perf_set_switch_sampling(perf, false);
	for (size_t cpu = 0; cpu < perf->cpu_count; cpu++)
		perf->cpus[cpu].events.ring = (struct perf_ring){ 0 };
	rings->events = &perf->cpus[0].events.ring;
	rings->samples = bpf_sampler_ring(rings->sampler->bpf);
	rings->clock_offset_ns = host_clock_offset_ns();
	rings->wake_fd = eventfd(0, EFD_CLOEXEC);
	bpf_ring_unmap(rings->samples);
	if (perf_ring_map(rings->events, -1, RING_BYTES) < 0 ||
	    bpf_ring_map(rings->samples, -1, RING_BYTES, LONGEST_RECORD_BYTES) < 0 ||
	    mprotect((void *)rings->samples->produced, rings->samples->mapped_bytes, PROT_READ | PROT_WRITE) <
	            0 ||
	    epoll_ctl(rings->reader_fd, EPOLL_CTL_ADD, rings->wake_fd,
	              &(struct epoll_event){ EPOLLIN | EPOLLET }) < 0)
		abort();

	/* So that they do not count as growth. */
	memset((void *)rings->samples->produced, 0, rings->samples->mapped_bytes);
	memset((void *)rings->events->data, 0, RING_BYTES);
	return rings;
}

static uint64_t unread_bytes(const struct rings *rings)
{
	const struct perf_event_mmap_page *control = rings->events->control;

	return max(*rings->samples->produced - __atomic_load_n(rings->samples->consumed, __ATOMIC_ACQUIRE),
	           (uint64_t)(control->data_head - __atomic_load_n(&control->data_tail, __ATOMIC_ACQUIRE)));
}

bool rings_are_full(const struct rings *rings)
{
	return unread_bytes(rings) + LONGEST_RECORD_BYTES > RING_BYTES;
}

static void write_sample(struct bpf_ring *ring, const struct tape_item *item, struct disguise disguise,
                         int64_t time_ns)
{
	uint8_t *header = (uint8_t *)ring->data + *ring->produced % RING_BYTES;
	struct sample_record *record = memcpy(header + BPF_RINGBUF_HDR_SZ, item->record, item->record_bytes);

	*(uint32_t *)header = item->record_bytes;
	record->time_ns = time_ns;
	record->pid += disguise.pid_offset;
	record->tid += disguise.pid_offset;
	record->start_time_ns += disguise.start_time_offset_ns;
	__atomic_fetch_add((uint64_t *)ring->produced, align_up(BPF_RINGBUF_HDR_SZ + item->record_bytes, 8),
	                   __ATOMIC_RELEASE);
}

static void put_pair(struct buffer *out, uint32_t first, uint32_t second)
{
	buffer_append(out, (uint32_t[]){ first, second }, 2 * sizeof(uint32_t));
}

static void put_word(struct buffer *out, uint64_t word)
{
	buffer_append(out, &word, sizeof(word));
}

/* With its NUL, and padded to a word. */
static void put_text(struct buffer *out, const char *text)
{
	buffer_append_text(out, text);
	buffer_append(out, &(uint64_t){ 0 }, sizeof(uint64_t) - out->size % sizeof(uint64_t));
}

static void put_mapping(struct buffer *out, const struct process_event *event, unsigned file_set)
{
	put_word(out, event->start);
	put_word(out, event->size);
	put_word(out, event->file_offset);
	put_pair(out, major(event->file.device), minor(event->file.device));
	put_word(out, event->file.inode);
	put_word(out, event->file.generation);
	put_pair(out, PROT_READ | PROT_EXEC, MAP_PRIVATE);
	/* The set's number in binary, in path components that lead nowhere else. */
	for (unsigned bits = event->file.inode ? file_set : 0; bits; bits /= 2)
		buffer_append_text(out, bits % 2 ? "/." : "//.");
	put_text(out, event->text);
}

/* Returns its header, without the size. */
static struct perf_event_header put_event(struct buffer *out, const struct process_event *event,
                                          struct disguise disguise)
{
	uint32_t offset = disguise.pid_offset;

	if (event->kind == EVENT_FORK || event->kind == EVENT_EXIT) {
		put_pair(out, event->pid + offset, event->parent_pid + offset);
		put_pair(out, event->tid + offset, event->parent_tid + offset);
		return (struct perf_event_header){ event->kind == EVENT_FORK ? PERF_RECORD_FORK
			                                                     : PERF_RECORD_EXIT };
	}
	put_pair(out, event->pid + offset, event->tid + offset);
	if (event->kind == EVENT_MAP) {
		put_mapping(out, event, disguise.file_set);
		return (struct perf_event_header){ PERF_RECORD_MMAP2 };
	}
	put_text(out, event->text);
	return (struct perf_event_header){ PERF_RECORD_COMM,
		                           event->kind == EVENT_EXEC ? PERF_RECORD_MISC_COMM_EXEC : 0 };
}

static void write_event(struct rings *rings, const struct process_event *event, struct disguise disguise,
                        int64_t time_ns)
{
	struct buffer *out = &rings->encoded;
	struct perf_ring *ring = rings->events;

	buffer_truncate(out, 0);
	put_word(out, 0);
	struct perf_event_header header = put_event(out, event, disguise);
	put_word(out, time_ns);
	if (out->failed)
		abort();
	header.size = out->size;
	memcpy(out->bytes, &header, sizeof(header));

	size_t at = ring->control->data_head % RING_BYTES, before_wrap = min(out->size, RING_BYTES - at);
	memcpy((uint8_t *)ring->data + at, out->bytes, before_wrap);
	memcpy((uint8_t *)ring->data, out->bytes + before_wrap, out->size - before_wrap);
	__atomic_fetch_add(&ring->control->data_head, out->size, __ATOMIC_RELEASE);
}

void rings_write(struct rings *rings, const struct tape_item *item, struct disguise disguise)
{
	int64_t time_ns = monotonic_ns() - rings->clock_offset_ns;

	if (item->record)
		write_sample(rings->samples, item, disguise, time_ns);
	else
		write_event(rings, &item->event, disguise, time_ns);
	if (unread_bytes(rings) >= WAKE_BYTES)
		eventfd_write(rings->wake_fd, 1);
}
