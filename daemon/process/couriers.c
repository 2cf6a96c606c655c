#include "process/couriers.h"

#include <fcntl.h>

#include "base/arith.h"
#include "base/hash.h"
#include "base/log.h"
#include "process/roots.h"

enum {
	FILE_WORKERS = 4,
	HANGS_BEFORE_AVOIDING = 3
};
#define JOB_DEADLINE_NS (3 * SECOND_NS)
#define AVOID_NS (30 * SECOND_NS)

/* A file system on which reads have hung lately. Each hang costs a thread. */
struct hung_device {
	uint64_t device;
	unsigned hangs;
	int64_t until_ns;
};

struct couriers {
	struct workers *workers;
	struct map purposes; /* of the jobs under way, by their own address */
	struct roots roots;
	struct hung_device hung[16];
};

struct couriers *couriers_new(void)
{
	scoped(free) struct couriers *couriers = calloc(1, sizeof(*couriers));

	if (!couriers)
		return NULL;
	couriers->workers = workers_new("everprof-file", FILE_WORKERS, JOB_DEADLINE_NS);
	return couriers->workers ? take(couriers) : NULL;
}

static void purpose_free(struct purpose *purpose)
{
	module_unref(purpose->module);
	mapped_file_unref(purpose->file);
	free(purpose);
}

void couriers_free(struct couriers *couriers)
{
	workers_free(couriers->workers);
	map_each(slot, &couriers->purposes)
		purpose_free(slot->value);
	map_done(&couriers->purposes);
	roots_done(&couriers->roots);
	free(couriers);
}

static struct hung_device *hung_slot(struct couriers *couriers, uint64_t device)
{
	return &couriers->hung[hash_number(device) % COUNT_OF(couriers->hung)];
}

static unsigned recent_hangs(struct couriers *couriers, uint64_t device)
{
	const struct hung_device *slot = hung_slot(couriers, device);

	return slot->device == device && slot->until_ns > monotonic_ns() ? slot->hangs : 0;
}

static void note_hang(struct couriers *couriers, const struct mapped_file *file)
{
	uint64_t device = file->identity.device;

	*hung_slot(couriers, device) =
		(struct hung_device){ device, recent_hangs(couriers, device) + 1, monotonic_ns() + AVOID_NS };
	log_warning_once(
		"%s: reading it hangs, so its frames have no names or callers; check its file system",
		file->path);
}

static int duplicate(int fd)
{
	return fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

/* Gives the job what is known already. A binding must look for the file afresh. */
static void equip(const struct couriers *couriers, struct file_job *job, const struct purpose *purpose)
{
	if (purpose->module) {
		job->is_known = true;
		job->stamp = purpose->module->stamp;
		snprintf(job->build_id, sizeof(job->build_id), "%s",
		         object_build_id(purpose->module->object));
		job->base = purpose->module->base;
		job->is_open = purpose->module->fd >= 0;
		job->found.fd = purpose->binding ? -1 : duplicate(purpose->module->fd);
	}
	job->may_load = purpose->binding != NULL;
	job->wants_root = couriers_root_fd(couriers, job->locator.mount_namespace) < 0;
	if (job->found.fd < 0)
		job->last_root_fd = duplicate(couriers_root_fd(couriers, job->locator.mount_namespace));
}

bool couriers_send(struct couriers *couriers, struct file_job *job, struct purpose purpose)
{
	if (!job)
		return false;

	bool avoided = recent_hangs(couriers, job->locator.identity.device) >= HANGS_BEFORE_AVOIDING;
	struct purpose *kept = avoided ? NULL : malloc(sizeof(*kept));
	if (!kept || map_put(&couriers->purposes, (uintptr_t)kept, kept) < 0) {
		free(kept);
		job->job.free(&job->job);
		return false;
	}
	*kept = (struct purpose){ purpose.binding, module_ref(purpose.module), mapped_file_ref(purpose.file),
		                  monotonic_ns() };
	equip(couriers, job, kept);
	job->job.tag = kept;
	if (workers_submit(couriers->workers, &job->job) == 0)
		return true;
	purpose_free(map_remove(&couriers->purposes, (uintptr_t)kept));
	return false;
}

bool couriers_collect(struct couriers *couriers, courier_report *report, void *context)
{
	struct job_outcome outcome;
	bool any = false;

	for (; workers_collect(couriers->workers, &outcome); any = true) {
		struct purpose *purpose = map_remove(&couriers->purposes, (uintptr_t)outcome.tag);
		struct file_job *job = (struct file_job *)outcome.job;

		report(context, purpose, job);
		if (job) {
			roots_put(&couriers->roots, job->locator.mount_namespace, &job->found.root_fd);
			couriers_close_fd(couriers, &job->found.fd);
			job->job.free(&job->job);
		} else {
			note_hang(couriers, purpose->file ?: purpose->module->file);
		}
		purpose_free(purpose);
	}
	return any;
}

int couriers_fd(const struct couriers *couriers)
{
	return workers_fd(couriers->workers);
}

void couriers_close_fd(struct couriers *couriers, int *fd)
{
	workers_close_fd(couriers->workers, fd);
}

int couriers_root_fd(const struct couriers *couriers, uint64_t mount_namespace)
{
	return roots_get(&couriers->roots, mount_namespace);
}

void couriers_sweep(struct couriers *couriers, int64_t now_ns)
{
	roots_sweep(&couriers->roots, now_ns);
}
