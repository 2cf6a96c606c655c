#include "capture/thread_names.h"

#include <fcntl.h>
#include <string.h>

#include "base/file.h"

enum {
	MAX_THREADS = 65536
};

struct thread_name {
	char text[COMM_BYTES];
	/* A thread is still sampled for a while after its exit event. */
	enum {
		THREAD_RUNS,
		THREAD_ENDS,
		THREAD_HAS_ENDED,
	} state;
};

void thread_names_done(struct thread_names *names)
{
	map_each(slot, &names->by_tid)
		free(slot->value);
	map_done(&names->by_tid);
}

static void forget(struct thread_names *names, uint32_t tid)
{
	free(map_remove(&names->by_tid, tid));
}

static void remember(struct thread_names *names, uint32_t tid, struct thread_name name)
{
	struct thread_name *copy = malloc(sizeof(*copy));

	forget(names, tid);
	if (names->by_tid.count >= MAX_THREADS)
		thread_names_done(names);
	if (copy && map_put(&names->by_tid, tid, copy) == 0)
		*copy = name;
	else
		free(copy);
}

static struct thread_name name_of(struct thread_names *names, uint32_t tid)
{
	const struct thread_name *known = map_get(&names->by_tid, tid);

	if (known)
		return *known;

	/* This file is read without any lock that the process could hold. */
	scoped_value(buffer_done) struct buffer line = { 0 };
	struct thread_name name = { .state = THREAD_ENDS };
	char path[32];
	snprintf(path, sizeof(path), "/proc/%u/comm", tid);
	if (read_file_at(AT_FDCWD, path, 256, &line) == 0 && line.size) {
		snprintf(name.text, sizeof(name.text), "%.*s", (int)line.size - 1, buffer_text(&line));
		name.state = THREAD_RUNS;
	}
	remember(names, tid, name);
	return name;
}

void thread_names_apply(struct thread_names *names, const struct process_event *event)
{
	struct thread_name name = { .state = THREAD_RUNS }, *known;

	if (event->kind == EVENT_FORK) {
		memcpy(name.text, name_of(names, event->parent_tid).text, sizeof(name.text));
		if (name.text[0])
			remember(names, event->tid, name);
		else
			forget(names, event->tid);
	} else if (event->kind == EVENT_EXEC || event->kind == EVENT_RENAME) {
		snprintf(name.text, sizeof(name.text), "%s", event->text);
		remember(names, event->tid, name);
	} else if (event->kind == EVENT_EXIT && (known = map_get(&names->by_tid, event->tid))) {
		known->state = THREAD_ENDS;
	} else if (event->kind == EVENT_LOSS) {
		thread_names_done(names);
	}
}

void thread_names_fill(struct thread_names *names, struct sample *sample)
{
	memcpy(sample->comm, name_of(names, sample->pid).text, COMM_BYTES);
	memcpy(sample->thread_name, name_of(names, sample->tid).text, COMM_BYTES);
}

static bool drop_if_ended(void *value, void *context)
{
	struct thread_name *name = value;

	if (name->state == THREAD_HAS_ENDED) {
		free(name);
		return true;
	}
	return false;
}

void thread_names_sweep(struct thread_names *names)
{
	map_remove_if(&names->by_tid, drop_if_ended, NULL);
	map_each(slot, &names->by_tid) {
		struct thread_name *name = slot->value;

		if (name->state == THREAD_ENDS)
			name->state = THREAD_HAS_ENDED;
	}
}
