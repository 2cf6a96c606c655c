/* The samples of one stretch of time, added up by process, thread and stack until they are sealed. */
#pragma once

#include "pipeline/names.h"
#include "process/process.h"
#include "profile/type_set.h"

/* A member's use of one name cache. It holds references to the cache and its module. */
struct placement {
	struct name_cache *cache;
	uint64_t bias;          /* of the module in this process */
	uint32_t newest_serial; /* of the frames that are used */
};

/* A process that was sampled in the interval. */
struct member {
	struct process *process;
	uint32_t index;
	uint32_t latest_tid;
	int64_t latest_sample_ns;
	uint64_t cgroup_id;
	char *cgroup_path;         /* or NULL */
	struct module *executable; /* or NULL */
	uint64_t executable_bias;
	bool executable_settled, details_asked;
	uint64_t judged_key;    /* for which the next three hold */
	unsigned types;         /* until a verdict is final, also the usual ones */
	unsigned own_types;     /* those that a label has chosen */
	unsigned frequency_hz;  /* 0 for the usual */
	int64_t go_heap_period; /* a Go program samples its heap at a rate of its own; else 0 */
	ARRAY(struct placement) placements;
};

enum thread_state {
	THREAD_NO_STATE,
	THREAD_RUNNING,
	THREAD_RUNNABLE,
	THREAD_SLEEPING,
	THREAD_DISK,
	THREAD_IN_SYSCALL, /* of a goroutine, also in C code; it may run or sleep */
};

/* What sets one sample apart from another. */
struct sample_key {
	int64_t time_ns; /* 0 unless a timeline is kept */
	uint32_t member;
	uint32_t tid;
	uint32_t stack;
	uint16_t end;       /* enum unwind_end */
	uint16_t lacks_pid; /* processes of one name add up, to save memory */
	uint32_t go_labels; /* among the interval's, or 0 */
	uint16_t type;      /* enum profile_type; PROFILE_CPU for any perf event */
	uint16_t state;     /* enum thread_state */
	char comm[COMM_BYTES], thread_name[COMM_BYTES]; /* padded with NULs */
};

struct tally {
	int64_t count; /* of the samples that it accounts for */
	int64_t values[MAX_TYPE_VALUES];
};

struct interval {
	int64_t start_ns, end_ns; /* monotonic; the end is 0 while it is open */
	int64_t wall_offset_ns;   /* wall clock less monotonic, at its end */
	size_t waiting;           /* samples of it that await a file */
	uint64_t sample_count;
	int64_t periods[PROFILE_TYPE_COUNT]; /* by type_index(); 0 for the usual */
	double rate_share; /* of the configured rates, at which it was sampled; set at its end */
	struct interval *next;
	bool is_described;     /* once it is closed: every member has all that its labels need */
	size_t awaited_member; /* the one that last lacked a name */

	ARRAY(struct member *) members;
	struct map members_by_id;
	struct intern stacks;    /* of struct frame *, the leaf first */
	struct intern go_labels; /* encoded as in a go_thread */
	struct intern keys;
	ARRAY(struct tally) tallies; /* beside the keys */
};

/* These return NULL when out of memory. */
struct interval *interval_new(int64_t start_ns);
struct member *interval_member(struct interval *interval, struct process *process);

void interval_free(struct interval *interval);

/* Keeps a frame alive for the member. `bias` counts only for a native frame. Returns 0 or -ENOMEM. */
int member_use_frame(struct member *member, const struct frame *frame, uint64_t bias);
uint64_t member_bias(const struct member *member, const struct name_cache *cache);

/* `key.stack` is filled in here. Returns 0 or -ENOMEM. */
int interval_add(struct interval *interval, struct sample_key key, struct frame *const *frames,
                 size_t frame_count, const struct tally *tally);

/* Its own, and an estimate for the processes that it keeps alive. */
size_t interval_memory_bytes(const struct interval *interval);

/* Whether every frame has all the name that it will get. */
bool interval_has_names(struct interval *interval);

static inline struct frame *const *interval_stack(const struct interval *interval, uint32_t stack,
                                                  size_t *ret_count)
{
	*ret_count = intern_size(&interval->stacks, stack) / sizeof(struct frame *);
	return intern_bytes(&interval->stacks, stack);
}

static inline const struct sample_key *interval_key(const struct interval *interval, size_t index)
{
	return intern_bytes(&interval->keys, index + 1);
}

/* Has the names asked for now that processes which have ended still lack. */
void interval_hurry_ended(const struct interval *interval);
