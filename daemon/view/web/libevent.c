#include "view/web/libevent.h"

#include <event2/event.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"

enum {
	ALLOCATION_TRIES = 10,
	PAUSE_US = 5000,
};

/*
 * libevent 2.1 does not check every allocation: bufferevent_setwatermark() crashes after one that fails.
 * So the server's thread waits a little for the others to free something.
 */
static void *reallocate(void *old, size_t size)
{
	for (int tries = 0; tries < ALLOCATION_TRIES; tries++) {
		void *block = realloc(old, size);

		if (block)
			return block;
		if (!size)
			break;
		usleep(PAUSE_US);
	}
	return NULL;
}

static void *allocate(size_t size)
{
	return reallocate(NULL, size);
}

/* A client can bring about libevent's warnings. */
static void log_for_libevent(int severity, const char *message)
{
	if (severity == EVENT_LOG_ERR)
		log_error("the web server: %s", message);
	else
		log_debug("the web server: %s", message);
}

void libevent_set_up(void)
{
	event_set_mem_functions(allocate, reallocate, free);
	event_set_log_callback(log_for_libevent);
}
