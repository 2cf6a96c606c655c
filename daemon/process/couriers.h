/* Sends file jobs to workers, remembers what each is for, and steers clear of file systems that hang. */
#pragma once

#include "process/file_job.h"

struct binding;

/* What a job is for: a binding, else a comparison if there is a file, else the module's wants. */
struct purpose {
	struct binding *binding;
	struct module *module;
	struct mapped_file *file;
	int64_t sent_ns; /* filled in when it is sent */
};

struct couriers;

/* Returns NULL when out of memory or descriptors. */
struct couriers *couriers_new(void);

/* Jobs that are under way are never reported. */
void couriers_free(struct couriers *couriers);

/* Takes the job, which may be NULL, and returns whether it is under way. */
bool couriers_send(struct couriers *couriers, struct file_job *job, struct purpose purpose);

/* Reports each job that has ended, as NULL if it hung, and then frees it. Returns whether there were any. */
typedef void courier_report(void *context, const struct purpose *purpose, struct file_job *job);
bool couriers_collect(struct couriers *couriers, courier_report *report, void *context);
int couriers_fd(const struct couriers *couriers);

void couriers_close_fd(struct couriers *couriers, int *fd);

/* The root directory that a job lately found in this mount namespace, borrowed, or -1. */
int couriers_root_fd(const struct couriers *couriers, uint64_t mount_namespace);
void couriers_sweep(struct couriers *couriers, int64_t now_ns);
