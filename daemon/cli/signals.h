/* The signals that ask a program to stop, as a descriptor. */
#pragma once

#include <signal.h>
#include <stdbool.h>

#include "base/error.h"

struct stop_signal {
	int number;
	bool from_terminal; /* and so sent to the whole foreground process group */
};

/*
 * Blocks SIGINT, SIGTERM, SIGHUP (unless nohup has us ignore it) and `extra`, a list that ends with
 * 0. Has failed writes return errors instead of signals. Call it before starting threads.
 */
int stop_signals_open(const int *extra, struct error *err);

/* Returns false if no signal is pending. */
bool stop_signals_read(int fd, struct stop_signal *ret);

/* Ends this process the way that the signal ended another. */
void die_by_signal(int number);
