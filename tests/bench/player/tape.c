#include "tape.h"

#include <poll.h>

#include "base/arith.h"
#include "base/intern.h"
#include "capture/bpf_record.h"
#include "cli/child.h"

enum {
	FREQUENCY_HZ = 997,
	READ_EVERY_MS = 50,
};

struct recorder {
	struct tape *tape;
	ARRAY(struct tape_item) exits;
	struct intern paths;
	bool has_failed;
};

/* The linker puts the first in the place of bpf_record_decode(), and calls that the second. */
typeof(bpf_record_decode) decode_and_note __asm__("__wrap_bpf_record_decode");
typeof(bpf_record_decode) real_decode __asm__("__real_bpf_record_decode");

static struct cursor latest_record;

bool decode_and_note(struct cursor bytes, struct bpf_record *record)
{
	latest_record = bytes;
	return real_decode(bytes, record);
}

static void keep_sample(void *context, const struct sample *sample)
{
	struct recorder *recorder = context;
	struct tape_item item = { malloc(latest_record.left), latest_record.left };

	if (!item.record || array_push(&recorder->tape->items, item) < 0) {
		free(item.record);
		recorder->has_failed = true;
		return;
	}
	memcpy(item.record, latest_record.next, item.record_bytes);
	recorder->tape->samples++;
	recorder->tape->sample_bytes += item.record_bytes;
}

static void keep_event(void *context, const struct process_event *event)
{
	struct recorder *recorder = context;
	struct tape *tape = recorder->tape;
	struct tape_item item = { .event = *event };

	recorder->has_failed |= event->kind == EVENT_LOSS;
	if (!event->pid)
		return;
	item.event.text = strdup(event->text);
	if (!item.event.text || (event->kind == EVENT_EXIT ? array_push(&recorder->exits, item)
	                                                   : array_push(&tape->items, item)) < 0)
		abort();
	if (event->kind == EVENT_MAP && event->file.inode &&
	    intern_add(&recorder->paths, event->text, strlen(event->text)))
		tape->files = recorder->paths.entries.count;
	tape->events++;
	tape->threads += event->kind == EVENT_EXIT;
	tape->processes += event->kind == EVENT_EXIT && event->pid == event->tid;
	tape->highest_tid = max(tape->highest_tid, event->tid);
}

static void record_until_exit(struct recorder *recorder, struct capture *capture, struct child *child)
{
	const struct capture_sink sink = { keep_sample, keep_event, recorder };

	while (!child_has_ended(child)) {
		poll(&(struct pollfd){ capture_fd(capture), POLLIN }, 1, READ_EVERY_MS);
		capture_read(capture, &sink);
	}
	capture_read(capture, &sink);
	array_each(item, &recorder->exits)
		if (array_push(&recorder->tape->items, *item) < 0)
			abort();
	array_done(&recorder->exits);
	intern_done(&recorder->paths);
}

int tape_record(struct tape *tape, char *const *command, struct error *err)
{
	scoped_value(child_done) struct child child = CHILD_NONE;
	scoped(capture_free) struct capture *capture = NULL;
	struct recorder recorder = { tape };
	int r = child_fork(&child, command, err);
	if (r < 0)
		return r;

	uint32_t pid = child.pid;
	struct capture_options options = {
		.scope = { SCOPE_COMMAND, &pid, 1 },
		.sampler = SAMPLER_BPF,
		.frequency_hz = FREQUENCY_HZ,
		.wants_labels = true,
	};
	if ((r = capture_new(&options, &capture, err)) < 0 ||
	    (r = child_release(&child, &(struct buffer){ 0 }, err)) < 0)
		return r;
	record_until_exit(&recorder, capture, &child);
	if (recorder.has_failed || !tape->samples || !tape->processes)
		return error_set(err, -EIO, "the recording is empty or has gaps");
	return 0;
}

void tape_done(struct tape *tape)
{
	array_each(item, &tape->items) {
		free(item->record);
		free((char *)item->event.text);
	}
	array_done(&tape->items);
}
