#include "capture/perf_merge.h"

#include <assert.h>

#include "capture/perf_record.h"
#include "capture/secret_memory.h"

int perf_merge_init(struct perf_merge *merge, size_t ring_count, const struct perf_event_attr *sampling,
                    int64_t clock_offset_ns)
{
	*merge = (struct perf_merge){ .sampling = sampling, .clock_offset_ns = clock_offset_ns };
	merge->spare = secret_memory_map(PERF_RECORD_LIMIT_BYTES, PROT_READ | PROT_WRITE, -1, 0);
	return merge->spare ? array_reserve(&merge->heap, ring_count) : -ENOMEM;
}

void perf_merge_done(struct perf_merge *merge)
{
	secret_memory_unmap(take(merge->spare), PERF_RECORD_LIMIT_BYTES);
	array_done(&merge->heap);
}

void perf_merge_begin_pass(struct perf_merge *merge)
{
	merge->heap.count = 0;
}

void perf_merge_add(struct perf_merge *merge, struct perf_ring *ring)
{
	struct perf_merge_entry *heap = merge->heap.items;
	struct perf_merge_entry entry = { ring, perf_ring_peek(ring) };

	if (entry.item.kind == PERF_ITEM_NONE)
		return;
	assert(merge->heap.count < merge->heap.capacity);
	size_t at = merge->heap.count++;
	for (; at > 0 && heap[(at - 1) / 2].item.time_ns > entry.item.time_ns; at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = entry;
}

static struct perf_merge_entry take_earliest(struct perf_merge *merge)
{
	struct perf_merge_entry *heap = merge->heap.items;
	struct perf_merge_entry earliest = heap[0], last = heap[--merge->heap.count];
	size_t at = 0;

	for (size_t child = 1; child < merge->heap.count; at = child, child = 2 * at + 1) {
		if (child + 1 < merge->heap.count && heap[child + 1].item.time_ns < heap[child].item.time_ns)
			child++;
		if (last.item.time_ns <= heap[child].item.time_ns)
			break;
		heap[at] = heap[child];
	}
	heap[at] = last;
	return earliest;
}

static void deliver_loss(int64_t time_ns, const struct capture_sink *sink)
{
	sink->on_event(sink->context,
	               &(struct process_event){ .kind = EVENT_LOSS, .time_ns = time_ns, .text = "" });
}

static void deliver_record(struct perf_merge *merge, const struct perf_ring *ring, int64_t time_ns,
                           const struct capture_sink *sink)
{
	struct perf_record record;

	perf_record_decode(perf_ring_record(ring, merge->spare), merge->sampling, &record);
	if (record.kind == PERF_RECORD_IS_EVENT) {
		record.event.time_ns = time_ns;
		sink->on_event(sink->context, &record.event);
	} else if (record.kind == PERF_RECORD_IS_SAMPLE) {
		record.sample.time_ns = time_ns;
		sink->on_sample(sink->context, &record.sample);
	} else if (record.kind == PERF_RECORD_IS_LOSS && ring->holds_samples) {
		merge->samples_lost += record.lost_count;
	} else if (record.kind == PERF_RECORD_IS_LOSS) {
		merge->events_lost += record.lost_count;
		deliver_loss(time_ns, sink);
	}
}

void perf_merge_deliver_until(struct perf_merge *merge, int64_t time_ns, const struct capture_sink *sink)
{
	while (merge->heap.count && merge->heap.items[0].item.time_ns <= time_ns) {
		struct perf_merge_entry next = take_earliest(merge);

		if (next.item.kind == PERF_ITEM_RECORD)
			deliver_record(merge, next.ring, next.item.time_ns, sink);
		else
			deliver_loss(next.item.time_ns, sink);
		perf_ring_consume(next.ring, next.item, merge->clock_offset_ns);
		perf_merge_add(merge, next.ring);
	}
}
