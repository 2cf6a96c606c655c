/* One run of one program: an exec ends a process and begins another. */
#pragma once

#include "process/program.h"
#include "process/space.h"

/*
 * The mappings that no event told us of, from /proc. It is read when a sample first needs it, and
 * serves a process and the children that it forks.
 */
struct snapshot {
	unsigned references;
	enum {
		SNAPSHOT_UNREAD,
		SNAPSHOT_READING,
		SNAPSHOT_READ,
		SNAPSHOT_FAILED
	} state;
	uint32_t owner_pid;
	int64_t retry_ns; /* after a failure, for samples later than this */
	struct space *space;
	struct space *suspects; /* unless NULL, reading it means confirming these; see suspects.h */
};

struct process {
	unsigned references;
	uint64_t id; /* never reused */
	uint32_t pid, parent_pid;
	char comm[COMM_BYTES];
	struct program *program;

	struct space *space;       /* from events; it comes before the snapshot */
	struct snapshot *snapshot; /* NULL if we have seen every event since the exec */
	int64_t next_reread_ns, reread_backoff_ns;

	/* Where `maps` is very long, lost events have it read again no sooner than this. */
	int64_t keeps_mappings_until_ns;
	bool has_missed_events;
	bool doubts_mappings; /* events were lost since its last sample */

	/* From samples, or 0. A sample that disagrees is of another process. */
	uint64_t start_time_ns, exec_count;
	struct image_fingerprint fingerprint;
	uint64_t mount_namespace;

	int64_t start_wall_ns; /* `start_time_ns` on the wall clock, worked out once */
	int64_t began_ns;      /* 0 if we did not see it */
	int64_t ended_ns;      /* 0 while its main thread lives */
	int64_t seen_ns;
	bool knows_runtimes; /* no file was mapped since they were looked for */
	bool superseded;     /* its PID now means another process */
};

/* These return NULL when out of memory. A NULL program means one of which nothing is known. */
struct process *process_new(uint64_t id, uint32_t pid, struct program *program);
struct snapshot *snapshot_new(uint32_t owner_pid);

struct process *process_ref(struct process *process);
void process_unref(struct process *process);
struct snapshot *snapshot_ref(struct snapshot *snapshot);
void snapshot_unref(struct snapshot *snapshot);

/* A process with the mappings that it had at one moment. */
struct process_view {
	struct process *process;
	struct space *space;
	struct snapshot *snapshot;
};

struct process_view process_view_now(struct process *process);
void process_view_done(struct process_view *view);
