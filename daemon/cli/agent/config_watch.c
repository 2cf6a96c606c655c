#include "cli/agent/config_watch.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "base/workers.h"
#include "cli/agent/path_notice.h"

#define CHECK_PERIOD_NS SECOND_NS
/* For what the kernel gives no notice of, such as a new mount. */
#define NOTICED_CHECK_PERIOD_NS (10 * SECOND_NS)
#define READ_LIMIT_NS (3 * SECOND_NS)
/* Each read that hangs keeps a thread. */
#define PAUSE_AFTER_HANG_NS MINUTE_NS
/* An editor empties or removes a file before it writes it, so a change counts once it has lasted this long.
 */
#define SETTLE_NS (500 * MILLISECOND_NS)

/* A state of the file is the hash of its contents, or the error that reading it gives. */
struct reading {
	struct job job;
	char *path;
	struct assignments given;
	bool requested;
	int notice_fd;
	uint64_t known_state, unsettled_state;

	uint64_t state;
	bool will_notice;
	int result; /* as of config_watch_step() */
	struct agent_config *config;
	struct error err;
};

struct config_watch {
	const struct assignments *given;
	const char *path;
	struct workers *workers;
	uint64_t known_state, unsettled_state;
	int64_t due_ns;
	int notice_fd;
	bool is_regular, requested, reading;
	bool is_settled, will_notice;
};

static void run_reading(struct job *job)
{
	scoped_value(buffer_done) struct buffer text = { 0 };
	struct reading *reading = (struct reading *)job;

	reading->will_notice = path_notice_arm(reading->notice_fd, reading->path);

	int r = agent_config_read_file(reading->path, false, &text, &reading->err);

	reading->state = r < 0 ? (uint64_t)r : hash_bytes(buffer_text(&text), text.size);
	if (!reading->requested &&
	    (reading->state == reading->known_state || reading->state != reading->unsettled_state))
		return;
	if (r == 0)
		r = agent_config_new(&reading->given, reading->path, &text, &reading->config, &reading->err);
	reading->result = r < 0 ? r : 1;
}

static void free_reading(struct job *job)
{
	struct reading *reading = (struct reading *)job;

	agent_config_free(reading->config);
	assignments_done(&reading->given);
	close_fd(&reading->notice_fd);
	free(reading->path);
	free(reading);
}

int config_watch_new(const struct assignments *given, const struct agent_config *first,
                     struct config_watch **ret, struct error *err)
{
	scoped(free) struct config_watch *watch = malloc(sizeof(*watch));
	const char *path = first->settings.config_path;
	struct stat status;

	if (!watch)
		return error_no_memory(err);
	*watch = (struct config_watch){
		.given = given,
		.path = path,
		.workers = workers_new("config", 1, READ_LIMIT_NS),
		.known_state = first->file_hash,
		.unsettled_state = first->file_hash,
		.is_regular = stat(path, &status) < 0 || S_ISREG(status.st_mode),
	};
	if (!watch->workers)
		return error_errno(err, "watching %s", path);
	watch->notice_fd = watch->is_regular ? path_notice_open() : -1;
	watch->due_ns = watch->is_regular ? 0 : NO_DEADLINE;
	*ret = take(watch);
	return 0;
}

void config_watch_free(struct config_watch *watch)
{
	workers_free(watch->workers);
	close_fd(&watch->notice_fd);
	free(watch);
}

int config_watch_fd(const struct config_watch *watch)
{
	return workers_fd(watch->workers);
}

static int64_t due_ns(const struct config_watch *watch)
{
	return watch->requested && !watch->reading ? 0 : watch->due_ns;
}

/* A routine check rides on the caller's next turn. */
int64_t config_watch_deadline_ns(const struct config_watch *watch)
{
	return watch->is_settled && !watch->requested ? NO_DEADLINE : due_ns(watch);
}

void config_watch_request(struct config_watch *watch)
{
	watch->requested = true;
}

static int start_reading(struct config_watch *watch, struct error *err)
{
	struct reading *reading = malloc(sizeof(*reading));
	bool requested = watch->requested;

	watch->requested = watch->is_settled = watch->will_notice = false;
	watch->due_ns = monotonic_ns() + READ_LIMIT_NS + CHECK_PERIOD_NS;
	if (!reading)
		return error_no_memory(err);
	*reading = (struct reading){
		.job = { run_reading, free_reading, .tag = watch },
		.path = strdup(watch->path),
		.requested = requested,
		.notice_fd = watch->notice_fd < 0 ? -1 : fcntl(watch->notice_fd, F_DUPFD_CLOEXEC, 0),
		.known_state = watch->known_state,
		.unsettled_state = watch->unsettled_state,
	};
	if (!reading->path || assignments_add_all(&reading->given, watch->given, err) < 0) {
		free_reading(&reading->job);
		return error_no_memory(err);
	}

	int r = workers_submit(watch->workers, &reading->job);
	watch->reading = r == 0;
	return r < 0 ? error_code(err, r, "cannot read the configuration %s", watch->path) : 0;
}

static int64_t pause_ns(const struct config_watch *watch)
{
	if (!watch->is_settled)
		return SETTLE_NS;
	/* A little short, so that a turn a second from now finds it due. */
	return watch->will_notice ? NOTICED_CHECK_PERIOD_NS : CHECK_PERIOD_NS / 2;
}

static int finish_reading(struct config_watch *watch, struct reading *reading, struct agent_config **ret,
                          struct error *err)
{
	int r = reading->result;

	watch->unsettled_state = reading->state;
	if (r != 0)
		watch->known_state = reading->state;
	watch->is_settled = reading->state == watch->known_state;
	watch->will_notice = watch->is_settled && reading->will_notice;
	watch->due_ns = watch->is_regular ? monotonic_ns() + pause_ns(watch) : NO_DEADLINE;
	if (r > 0)
		*ret = take(reading->config);
	else if (r < 0)
		*err = reading->err;
	free_reading(&reading->job);
	return r;
}

static int give_up_reading(struct config_watch *watch, struct error *err)
{
	watch->known_state = watch->unsettled_state = (uint64_t)-ETIMEDOUT;
	watch->due_ns = monotonic_ns() + PAUSE_AFTER_HANG_NS;
	return error_set(err, -ETIMEDOUT, "reading the configuration %s hangs; check its file system",
	                 watch->path);
}

int config_watch_step(struct config_watch *watch, struct agent_config **ret, struct error *err)
{
	struct job_outcome outcome;

	if (workers_collect(watch->workers, &outcome)) {
		watch->reading = false;
		return outcome.job ? finish_reading(watch, (struct reading *)outcome.job, ret, err)
		                   : give_up_reading(watch, err);
	}
	if (watch->will_notice && path_notice_take(watch->notice_fd))
		watch->due_ns = 0;
	if (monotonic_ns() < due_ns(watch))
		return 0;
	if (!watch->reading)
		return start_reading(watch, err);
	watch->due_ns = monotonic_ns() + CHECK_PERIOD_NS;
	return 0;
}
