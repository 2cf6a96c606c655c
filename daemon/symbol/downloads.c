#include "symbol/downloads.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"
#include "symbol/debuginfod.h"

#define TRY_AGAIN_AFTER_NS (10 * MINUTE_NS)

enum {
	MAX_ATTEMPTS = 1024 /* waiting or remembered */
};

struct attempt {
	struct build_id id;
	int64_t finished_ns; /* 0 until then */
	bool succeeded;
};

struct downloads {
	char *servers;
	struct download_cache cache;
	int wake_fd, stop_fd;
	pthread_t thread;
	bool started;
	pthread_mutex_t lock; /* of the attempts, which stay in their places */
	ARRAY(struct attempt) attempts;
};

/* Names only the host and port, as the URL may hold a password. */
static void warn_about(const char *server, const struct error *err)
{
	const char *host = strstr(server, "//") ? strstr(server, "//") + 2 : server;
	const char *at = memrchr(host, '@', strcspn(host, "/"));

	host = at ? at + 1 : host;
	log_warning_once("cannot get debug files from %.*s: %s", (int)strcspn(host, "/?"), host,
	                 err->message);
}

static bool fetch(const struct downloads *downloads, const struct build_id *id)
{
	scoped(free) char *servers = strdup(downloads->servers);
	char *rest = servers;
	struct error err;

	for (const char *server; servers && (server = strtok_r(rest, " ", &rest));) {
		int r = debuginfod_fetch(server, id->hex, &downloads->cache, downloads->stop_fd, &err);

		if (r == 0 || r == -ECANCELED)
			return r == 0;
		if (r != -ENOENT)
			warn_about(server, &err);
	}
	return false;
}

static bool fetch_next(struct downloads *downloads)
{
	size_t next = 0;

	pthread_mutex_lock(&downloads->lock);
	while (next < downloads->attempts.count && downloads->attempts.items[next].finished_ns)
		next++;

	bool found = next < downloads->attempts.count;
	if (found) {
		struct build_id id = downloads->attempts.items[next].id;

		pthread_mutex_unlock(&downloads->lock);
		bool succeeded = fetch(downloads, &id);
		pthread_mutex_lock(&downloads->lock);
		downloads->attempts.items[next] = (struct attempt){ id, monotonic_ns(), succeeded };
	}
	pthread_mutex_unlock(&downloads->lock);
	return found;
}

static void *serve(void *argument)
{
	struct downloads *downloads = argument;
	struct pollfd events[] = { { downloads->stop_fd, POLLIN }, { downloads->wake_fd, POLLIN } };
	eventfd_t ignored;

	while (!events[0].revents) {
		eventfd_read(downloads->wake_fd, &ignored);
		poll(events, COUNT_OF(events), fetch_next(downloads) ? 0 : -1);
	}
	return NULL;
}

static int start(struct downloads *downloads, const struct symbolizer_options *options, struct error *err)
{
	int r = download_cache_open(&downloads->cache, options->debuginfod_cache_dir,
	                            options->debuginfod_quota_bytes, err);

	if (r < 0)
		return r;
	download_cache_make_room(&downloads->cache, 0);
	r = downloads->servers && downloads->wake_fd >= 0 && downloads->stop_fd >= 0
	            ? thread_start("debuginfod", serve, downloads, &downloads->thread)
	            : -ENOMEM;
	downloads->started = r == 0;
	return r < 0 ? error_code(err, r, "cannot start downloading debug files") : 0;
}

int downloads_new(const struct symbolizer_options *options, int stop_fd, struct downloads **ret,
                  struct error *err)
{
	*ret = NULL;
	if (!options->debuginfod_urls)
		return 0;

	struct downloads *downloads = malloc(sizeof(*downloads));
	if (!downloads)
		return error_no_memory(err);
	*downloads = (struct downloads){
		.servers = strdup(options->debuginfod_urls),
		.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.stop_fd = stop_fd,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};

	int r = start(downloads, options, err);
	if (r < 0)
		downloads_free(downloads);
	else
		*ret = downloads;
	return r;
}

void downloads_free(struct downloads *downloads)
{
	if (!downloads)
		return;
	if (downloads->started)
		pthread_join(downloads->thread, NULL);
	download_cache_done(&downloads->cache);
	close_fd(&downloads->wake_fd);
	array_done(&downloads->attempts);
	free(downloads->servers);
	free(downloads);
}

const char *downloads_dir(const struct downloads *downloads)
{
	return downloads->cache.path;
}

static bool want_locked(struct downloads *downloads, const struct build_id *id, int64_t searched_ns)
{
	int64_t expired_ns = monotonic_ns() - TRY_AGAIN_AFTER_NS;
	struct attempt *unused = NULL;

	array_each(attempt, &downloads->attempts) {
		if (attempt->finished_ns && attempt->finished_ns < expired_ns)
			unused = attempt;
		else if (text_equal(attempt->id.hex, id->hex))
			return !attempt->finished_ns ||
			       (attempt->succeeded && attempt->finished_ns >= searched_ns);
	}
	if (unused)
		*unused = (struct attempt){ *id };
	else if (downloads->attempts.count == MAX_ATTEMPTS ||
	         array_push(&downloads->attempts, (struct attempt){ *id }) < 0)
		return false;
	eventfd_write(downloads->wake_fd, 1);
	return true;
}

bool downloads_want(struct downloads *downloads, const struct build_id *id, int64_t searched_ns)
{
	pthread_mutex_lock(&downloads->lock);
	bool worth_repeating = want_locked(downloads, id, searched_ns);
	pthread_mutex_unlock(&downloads->lock);
	return worth_repeating;
}
