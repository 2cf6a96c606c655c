/* Has the child read a file for an errand, and asks less of a file each time that it brings the child down.
 */
#pragma once

#include "symbol/child_link.h"
#include "symbol/debug_search.h"
#include "symbol/errand.h"

/* All zeros for a file that has made no trouble. */
struct file_standing {
	enum {
		TRUSTED_FOR_LINES,
		TRUSTED_FOR_SYMBOLS,
		TRUSTED_FOR_NOTHING,
	} trust;
	int failure; /* what lowered it */
	int64_t lowered_ns;
	unsigned pardon_count;
};

/* A slow disk or a starved child is no lasting fault of the file, unlike damage or size. */
bool file_standing_may_recover(const struct file_standing *standing);

/* Restores trust that may recover, after a pause that doubles each time. */
void file_standing_review(struct file_standing *standing, int64_t now_ns);

/* Fills in the errand's reply. `files` may be NULL for a file that is trusted for nothing. */
void file_reading_run(struct child_link *child, struct errand *errand, const struct debug_files *files,
                      struct file_standing *standing);
