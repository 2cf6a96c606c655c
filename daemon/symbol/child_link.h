/* The daemon's end of the confined child: starts it, asks it, and ends it when it misbehaves. */
#pragma once

#include <sys/types.h>

#include "base/array.h"
#include "base/buffer.h"
#include "symbol/protocol.h"

struct child_link {
	uint64_t memory_budget_bytes;
	int stop_fd; /* borrowed; when it is readable, every wait ends with -ECANCELED */
	int socket_fd, pid_fd;
	pid_t pid;            /* 0 while there is no child */
	uint64_t reply_count; /* of this child */
	bool is_thrifty;
	ARRAY(pid_t) unreaped; /* killed, but perhaps still stuck in a read */
};

struct child_link child_link_of(uint64_t memory_budget_bytes, int stop_fd);
void child_link_done(struct child_link *link);

/* Starts the child unless it is running. It dies with the calling thread. */
int child_link_start(struct child_link *link, struct error *err);
void child_link_stop(struct child_link *link);

/*
 * Waits for the reply. On failure the child is gone: -ENOMEM if it outgrew its budget, -ETIMEDOUT if it
 * hung or took too long, -EPIPE if it crashed. `fds` holds -1 for the files that are not at hand.
 */
int child_link_ask(struct child_link *link, struct question question, const int fds[QUESTION_FILE_COUNT],
                   const uint64_t *addresses, struct buffer *reply);

/* Never waits. */
void child_link_forget(struct child_link *link, uint64_t file_id);
