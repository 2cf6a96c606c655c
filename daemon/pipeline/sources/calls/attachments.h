/* Sets the probes that are wanted once their file is ready, and takes them out. */
#pragma once

#include "pipeline/pipeline.h"
#include "pipeline/sources/calls/probed_files.h"

/* A file that a process maps. */
struct file_use {
	uint64_t file_id;
	int64_t since_ns; /* from when calls would be missed; 0 if it is before the count begins */
};

struct attachments_options {
	struct probed_files *files;
	struct probe_notes *notes;
	int program_fd;
	enum probe_reach reach;
	size_t max_probes; /* over all processes */
};

struct attachments;

/* Returns NULL when out of memory or descriptors. */
struct attachments *attachments_new(const struct attachments_options *options);
void attachments_free(struct attachments *attachments);

/* Does nothing if the process has those probes already. */
void attachments_want(struct attachments *attachments, uint32_t pid, struct file_use use);
void attachments_inherit(struct attachments *attachments, uint32_t parent_pid, uint32_t pid,
                         int64_t since_ns);
void attachments_drop_process(struct attachments *attachments, uint32_t pid);
void attachments_drop_all(struct attachments *attachments);

/* `files_changed` is as probed_files_collect() says. */
void attachments_work(struct attachments *attachments, bool files_changed);
int attachments_fd(const struct attachments *attachments);
bool attachments_are_busy(const struct attachments *attachments);
bool attachments_have_failed(const struct attachments *attachments);

/* Keeps the files that have probes from being dropped as unwanted. */
void attachments_touch_files(const struct attachments *attachments, int64_t now_ns);
