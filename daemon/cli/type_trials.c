#include "cli/type_trials.h"

#include "base/arith.h"
#include "base/clock.h"
#include "base/text.h"
#include "capture/call_watch.h"
#include "capture/heap_watch.h"
#include "capture/lock_watch.h"
#include "profile/type_set.h"

static int try_wall(struct capture *capture, struct error *err)
{
	const struct thread_watch_pace pace = { SECOND_NS, SECOND_NS, 100 };
	struct thread_watch *watch = NULL;
	int r = thread_watch_new(capture, pace, NULL, &watch, err);

	thread_watch_free(watch);
	return r;
}

static int try_mutex(struct capture *capture, struct error *err)
{
	scoped(lock_watch_free) struct lock_watch *watch = NULL;

	return lock_watch_new(capture, PROFILE_MUTEX, true, &watch, err);
}

static int try_heap(struct capture *capture, struct error *err)
{
	scoped(heap_watch_free) struct heap_watch *watch = NULL;

	return heap_watch_new(capture, PROFILE_HEAP, true, &watch, err);
}

static int try_calls(struct capture *capture, struct error *err)
{
	scoped(call_watch_free) struct call_watch *watch = NULL;

	return call_watch_new(capture, PROFILE_CALLS, true, &watch, err);
}

/* Go's own profiles need nothing of the kernel. */
static const struct {
	const char *types;
	int (*run)(struct capture *capture, struct error *err);
} trials[] = {
	{ "wall, offcpu", try_wall },
	{ "native mutex", try_mutex },
	{ "native heap", try_heap },
	{ "calls", try_calls },
};

int type_trials_run(struct capture *capture, struct error *err)
{
	scoped_value(buffer_done) struct buffer text = { 0 };
	struct error last = { "" }, why;

	for (size_t i = 0; i < COUNT_OF(trials); i++) {
		if (trials[i].run(capture, &why) == 0)
			continue;
		if (text_equal(why.message, last.message))
			buffer_printf(&text, ", ");
		else if (*last.message)
			buffer_printf(&text, ": %s. Also missing ", last.message);
		buffer_printf(&text, "%s", trials[i].types);
		last = why;
	}
	return *last.message ? error_set(err, -ENOTSUP, "missing %s: %s", buffer_text(&text), last.message)
	                     : 0;
}
