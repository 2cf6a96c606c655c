/* What `everprof top` shows, and how keys change it. */
#pragma once

#include "view/ranking.h"

enum {
	TOP_WINDOW_INTERVALS = 5
};

enum top_pane {
	PANE_FUNCTIONS,
	PANE_PROCESSES,
	PANE_COUNT,
};

/* Rebuilt at every change. */
struct top_list {
	struct groups groups;
	struct ranking ranking;
	struct tally whole; /* what its shares are of */
};

/* Once moved, the cursor follows its row as the order changes. */
struct top_cursor {
	size_t row;
	char *name;
};

/* All zeros is the state before the first interval. */
struct top {
	struct profile *intervals[TOP_WINDOW_INTERVALS];
	size_t interval_count;  /* ever added */
	struct profile *window; /* their sum; NULL before the first */
	struct measure measure;

	bool paused;
	enum ranking_order order;
	enum top_pane pane;
	char *pid;           /* the process that the functions are narrowed to, or NULL */
	ARRAY(char *) chain; /* a function, its caller and so on; the list is of the last one's callers */
	struct top_cursor cursors[PANE_COUNT];
	struct top_list lists[PANE_COUNT]; /* processes are named by their PIDs */
};

void top_done(struct top *top);

/* Takes the profile. */
int top_add_interval(struct top *top, struct profile *profile, struct error *err);

enum top_action {
	TOP_NOTHING,
	TOP_UP,
	TOP_DOWN,
	TOP_PAGE_UP,
	TOP_PAGE_DOWN,
	TOP_OPEN,
	TOP_BACK,
	TOP_SWITCH_PANE,
	TOP_SWITCH_ORDER,
	TOP_PAUSE,
};

int top_act(struct top *top, enum top_action action, struct error *err);

/* The name of the process with this PID in the window, or "". */
const char *top_process_name(const struct top *top, const char *pid);
