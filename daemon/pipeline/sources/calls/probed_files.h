/* The files that the scope maps: opens each once, and finds the places in it that are to be probed. */
#pragma once

#include "capture/scope_filter.h"
#include "capture/uprobes.h"
#include "pipeline/sources/calls/probe_notes.h"
#include "process/finder.h"

struct probed_file {
	uint64_t id; /* never 0, never reused */
	enum {
		FILE_OPENING,
		FILE_SEARCHING,
		FILE_READY,
		FILE_USELESS,
		FILE_DUPLICATE,
	} state;
	uint64_t original; /* the ID of what it is a duplicate of */
	bool is_program;
	bool is_shared; /* with processes outside the scope, now or most likely soon */
	bool is_overlaid, has_lease;
	int fd, root_fd;
	struct file_stamp stamp;
	int64_t wanted_ns;
	ARRAY(struct uprobe_site) sites;
	char path[];
};

struct probed_files_options {
	const struct symbolizer_options *symbols;
	struct probe_notes *notes;        /* has the patterns */
	const struct scope_filter *scope; /* NULL not to look for users outside it */
	uint64_t cookie;
	size_t max_functions;
};

struct probed_files;

int probed_files_new(const struct probed_files_options *options, struct probed_files **ret,
                     struct error *err);
void probed_files_free(struct probed_files *files);

/* Returns the file's ID, or 0 if it is of no interest. A locator of zeros goes with a path of our own. */
uint64_t probed_files_want(struct probed_files *files, const struct file_locator *locator, const char *path,
                           bool is_program);

/* The original of a duplicate. NULL if it has been dropped. */
struct probed_file *probed_files_get(const struct probed_files *files, uint64_t id);

/* Takes in what has been found, and drops the files that somebody waits to overwrite. Returns whether
 * anything has changed. */
bool probed_files_collect(struct probed_files *files);
bool probed_files_are_busy(const struct probed_files *files);
void probed_files_fds(const struct probed_files *files, int ret[2]);

/* Whether a file went without probes because it has too many matches. */
bool probed_files_met_limit(const struct probed_files *files);

void probed_files_drop_unwanted(struct probed_files *files, int64_t since_ns);
