#include "pipeline/waiting.h"

#include <string.h>

#include "base/arith.h"
#include "base/clock.h"

/* The copy's parts follow the waiting_sample in one allocation, each aligned to 8. */
static size_t copy_bytes(const struct sample *sample)
{
	size_t bytes = sizeof(*sample) + sample->kernel_frame_count * sizeof(uint64_t) +
	               sample->window_count * sizeof(struct memory_window) +
	               align_up(sample->managed.size, 8);

	for (size_t i = 0; i < sample->window_count; i++)
		bytes += align_up(sample->windows[i].size, 8);
	return bytes + (sample->go_thread ? align_up(go_thread_size(sample->go_thread), 8) : 0);
}

static void *append(uint8_t **room, const void *bytes, size_t size)
{
	void *copy = *room;

	if (size)
		memcpy(copy, bytes, size);
	*room += align_up(size, 8);
	return copy;
}

static const struct sample *copy_sample(uint8_t *room, const struct sample *sample)
{
	struct sample *copy = append(&room, sample, sizeof(*sample));
	struct memory_window *windows =
		append(&room, sample->windows, sample->window_count * sizeof(*windows));

	for (size_t i = 0; i < sample->window_count; i++)
		windows[i].bytes = append(&room, windows[i].bytes, windows[i].size);
	copy->windows = windows;
	copy->kernel_frames =
		append(&room, sample->kernel_frames, sample->kernel_frame_count * sizeof(uint64_t));
	if (sample->go_thread)
		copy->go_thread = append(&room, sample->go_thread, go_thread_size(sample->go_thread));
	copy->managed.bytes = append(&room, sample->managed.bytes, sample->managed.size);
	copy->startup = NULL;
	return copy;
}

/* The first sample to hold a process's mappings pays for the copy that their next change will make. */
static size_t pinned_bytes(const struct space *space)
{
	return space && space->references <= 2 ? space->mappings.count * sizeof(struct mapping) : 0;
}

int waiting_add(struct waiting_queue *queue, struct placed_sample *placed, size_t limit_bytes)
{
	size_t own_bytes = sizeof(struct waiting_sample) + copy_bytes(placed->sample);
	size_t bytes = own_bytes + (queue->first ? pinned_bytes(placed->view.space) : 0);
	struct waiting_sample *waiting = queue->bytes + bytes <= limit_bytes ? malloc(own_bytes) : NULL;

	if (!waiting)
		return -ENOBUFS;
	*waiting = (struct waiting_sample){ .placed = *placed, .since_ns = monotonic_ns(), .bytes = bytes };
	waiting->placed.sample = copy_sample((uint8_t *)(waiting + 1), placed->sample);
	placed->view = (struct process_view){ 0 };
	placed->interval->waiting++;

	*(queue->first ? &queue->last->next : &queue->first) = waiting;
	queue->last = waiting;
	queue->bytes += bytes;
	return 0;
}

void waiting_offer(struct waiting_queue *queue, bool (*settle)(struct waiting_sample *waiting, void *context),
                   void *context)
{
	for (struct waiting_sample **link = &queue->first, *waiting; (waiting = *link);) {
		if (!settle(waiting, context)) {
			queue->last = waiting;
			link = &waiting->next;
			continue;
		}
		*link = waiting->next;
		queue->bytes -= waiting->bytes;
		waiting->placed.interval->waiting--;
		process_view_done(&waiting->placed.view);
		free(waiting);
	}
}
