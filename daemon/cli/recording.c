#include "cli/recording.h"

#include <poll.h>
#include <stdatomic.h>

#include "base/arith.h"
#include "base/headroom.h"
#include "base/log.h"
#include "base/queue.h"
#include "base/text.h"
#include "base/thread.h"
#include "profile/merge.h"
#include "profile/state_column.h"

enum {
	MAX_QUEUED_BATCHES = 4096
};

/* What is gathered of one type. */
struct part {
	struct recorded_type of;
	struct profile *merged;
	struct profile_batch *processes;
	struct intern process_keys;  /* beside those */
	ARRAY(uint32_t) executables; /* mappings of `merged` */
};

struct recording {
	bool without_kernel;
	struct queue *queue; /* of batches, ended by the recording's own address */
	pthread_t thread;
	bool running;
	atomic_bool ending, lost_batch;
	_Atomic uint64_t bytes;

	/* The thread's, while it runs. */
	ARRAY(struct part) parts;
	int result;
	struct error error;
};

static int add_to_merged(struct part *part, const struct profile *profile, struct error *err)
{
	scoped_value(profile_copier_done) struct profile_copier copier = { 0 };

	profile_copier_init(&copier, part->merged, profile);
	int r = profile_copy_header(&copier, err);
	if (r < 0)
		return r;
	profile_copy_samples(&copier);

	uint32_t executable = profile_copy_mapping(&copier, profile->main_mapping);
	array_each(known, &part->executables)
		executable = *known == executable ? 0 : executable;
	if (executable && array_push(&part->executables, executable) < 0)
		return error_no_memory(err);
	return profile_check(part->merged, err);
}

/* Takes what it needs from the entry. */
static int add_to_process(struct part *part, struct labelled_profile *entry, struct error *err)
{
	const struct profile *profile = entry->profile;
	const struct profile_mapping *executable = profile_mapping(profile, profile->main_mapping);
	scoped_value(buffer_done) struct buffer key = { 0 };

	buffer_printf(&key, "%u %lld %s", entry->pid, (long long)entry->process_start_ns,
	              executable ? profile_string(profile, executable->path) : "");
	uint32_t id = key.failed ? 0 : intern_add(&part->process_keys, key.bytes, key.size);
	if (id && id <= part->processes->profiles.count) {
		struct profile *sum = part->processes->profiles.items[id - 1].profile;

		profile_forget_states(sum, NULL);
		return profile_merge_into(sum, profile, err);
	}
	if (!id || array_push(&part->processes->profiles, *entry) < 0)
		return error_no_memory(err);
	*entry = (struct labelled_profile){ 0 };
	return 0;
}

/* The samples of a perf event bear its name, and are the part of `cpu`. */
static struct part *part_for(struct recording *recording, const char *type)
{
	struct part *of_event = NULL;

	array_each(part, &recording->parts) {
		if (text_equal(type_describe(part->of.type)->name, type))
			return part;
		of_event = part->of.type == PROFILE_CPU ? part : of_event;
	}
	return of_event;
}

static int add_profile(struct recording *recording, struct labelled_profile *entry)
{
	struct part *part = part_for(recording, entry->type);
	struct error *err = &recording->error;

	if (!part)
		return 0;
	if (recording->without_kernel) {
		scoped(profile_free) struct profile *with_kernel = take(entry->profile);
		int r = profile_without_kernel(with_kernel, &entry->profile, err);

		if (r < 0)
			return r;
	}
	return add_to_merged(part, entry->profile, err)
	               ?: outputs_want_processes(part->of.outputs) ? add_to_process(part, entry, err)
	                                                           : 0;
}

/* A process's new reading replaces its last. One that has ended keeps that: its leaks, for one. */
static int forget_old_states(struct recording *recording, struct part *part,
                             const struct profile_batch *batch)
{
	scoped_value(map_done) struct map pids = { 0 };

	if (!profile_state_columns(part->merged))
		return 0;
	array_each(entry, &batch->profiles)
		if (part_for(recording, entry->type) == part &&
		    profile_collect_pids(entry->profile, &pids) < 0)
			return error_no_memory(&recording->error);
	profile_forget_states(part->merged, &pids);
	return 0;
}

static void add_batch(struct recording *recording, struct profile_batch *batch)
{
	array_each(part, &recording->parts)
		if (recording->result == 0)
			recording->result = forget_old_states(recording, part, batch);
	array_each(entry, &batch->profiles)
		if (recording->result == 0)
			recording->result = add_profile(recording, entry);

	/* A merge adds up durations, which is wrong for processes that ran side by side. */
	array_each(part, &recording->parts) {
		struct profile_batch *all = part->processes;

		all->time_ns = all->time_ns ?: batch->time_ns;
		all->duration_ns += batch->duration_ns;
		part->merged->time_ns = all->time_ns;
		part->merged->duration_ns = all->duration_ns;
	}
}

static uint64_t count_bytes(const struct recording *recording)
{
	uint64_t bytes = 0;

	array_each(part, &recording->parts) {
		bytes += profile_memory_bytes(part->merged);
		array_each(entry, &part->processes->profiles)
			bytes += profile_memory_bytes(entry->profile);
	}
	return bytes;
}

/* Of the executables, the one on the most stacks becomes the main mapping. */
static void choose_main_mapping(struct part *part)
{
	struct profile *profile = part->merged;
	scoped(free) struct use {
		int64_t samples;
		uint32_t last_sample;
	} *uses = part->executables.count > 1 ? calloc(profile_mapping_count(profile) + 1, sizeof(*uses))
	                                      : NULL;

	for (uint32_t sample = 1; uses && sample <= profile_sample_count(profile); sample++) {
		size_t count;
		const uint32_t *stack =
			profile_stack(profile, profile_sample(profile, sample)->stack, &count);

		for (size_t i = 0; i < count; i++) {
			struct use *use = &uses[profile_location(profile, stack[i])->mapping];

			use->samples += use->last_sample == sample ? 0 : profile_values(profile, sample)[0];
			use->last_sample = sample;
		}
	}
	array_each(executable, &part->executables)
		if (!profile->main_mapping ||
		    (uses && uses[*executable].samples > uses[profile->main_mapping].samples))
			profile->main_mapping = *executable;
}

/* Goes on after a failure. */
static int write_outputs(struct recording *recording, bool checkpoint, struct error *err)
{
	int result = 0;

	array_each(part, &recording->parts) {
		choose_main_mapping(part);
		int r = outputs_write(part->of.outputs, part->merged, part->processes, checkpoint,
		                      result ? NULL : err);
		result = result ?: r;
	}
	return result;
}

static void *run(void *argument)
{
	struct recording *recording = argument;
	struct pollfd readable = { queue_fd(recording->queue), POLLIN };
	struct error err;

	/* The pipeline sends less as the sum grows. */
	headroom_claim(HEADROOM_UNLIMITED);
	for (;;) {
		(void)poll(&readable, 1, -1);
		for (void *message; (message = queue_pop(recording->queue)); profile_batch_free(message)) {
			if (message == recording)
				return NULL;
			add_batch(recording, message);
			recording->bytes = count_bytes(recording);
		}
		if (!recording->ending && recording->result == 0 && write_outputs(recording, true, &err) < 0)
			log_warning_once("%s", err.message);
	}
}

static int add_part(struct recording *recording, struct recorded_type type)
{
	if (array_push(&recording->parts, (struct part){ type }) < 0)
		return -ENOMEM;

	struct part *part = &recording->parts.items[recording->parts.count - 1];
	part->merged = profile_new();
	part->processes = calloc(1, sizeof(*part->processes));
	return part->merged && part->processes ? 0 : -ENOMEM;
}

static void part_done(struct part *part)
{
	profile_free(part->merged);
	profile_batch_free(part->processes);
	intern_done(&part->process_keys);
	array_done(&part->executables);
}

int recording_new(const struct recorded_types *types, bool without_kernel, struct recording **ret,
                  struct error *err)
{
	scoped(recording_free) struct recording *recording = calloc(1, sizeof(*recording));

	if (!recording)
		return error_no_memory(err);
	recording->without_kernel = without_kernel;
	recording->queue = queue_new(MAX_QUEUED_BATCHES);
	if (!recording->queue)
		return error_no_memory(err);
	for (size_t i = 0; i < types->count; i++)
		if (add_part(recording, types->items[i]) < 0)
			return error_no_memory(err);

	int r = thread_start("everprof-write", run, recording, &recording->thread);
	if (r < 0)
		return error_code(err, r, "starting a thread");
	recording->running = true;
	*ret = take(recording);
	return 0;
}

static void stop_thread(struct recording *recording)
{
	if (!recording->running)
		return;
	recording_expect_end(recording);
	while (queue_push(recording->queue, recording) < 0)
		usleep(1000);
	pthread_join(recording->thread, NULL);
	recording->running = false;
}

void recording_free(struct recording *recording)
{
	if (!recording)
		return;
	stop_thread(recording);
	queue_free(recording->queue);
	array_each(part, &recording->parts)
		part_done(part);
	array_done(&recording->parts);
	free(recording);
}

void recording_add(void *context, struct profile_batch *batch)
{
	struct recording *recording = context;

	if (queue_push(recording->queue, batch) < 0) {
		profile_batch_free(batch);
		recording->lost_batch = true;
	}
}

void recording_expect_end(struct recording *recording)
{
	recording->ending = true;
}

void recording_note(struct recording *recording, enum profile_type type, const struct buffer *lines)
{
	scoped(free) char *copy = strdup(buffer_text(lines));

	stop_thread(recording);
	array_each(part, &recording->parts)
		for (char *rest = copy, *line;
		     part->of.type == type && (line = strsep(&rest, "\n")) && *line;)
			profile_add_comment(part->merged, line);
}

int recording_finish(struct recording *recording, const char *comment, struct error *err)
{
	stop_thread(recording);
	if (recording->result < 0)
		return error_set(err, recording->result, "adding up the samples: %s",
		                 recording->error.message);
	if (recording->lost_batch)
		log_warning("writing %s stalled for hours, and some of that time is missing from it",
		            outputs_describe(recording->parts.items[0].of.outputs));
	array_each(part, &recording->parts)
		profile_add_comment(part->merged, comment);
	return write_outputs(recording, false, err);
}

const struct profile *recording_profile(const struct recording *recording, size_t index)
{
	return recording->parts.items[index].merged;
}

const _Atomic uint64_t *recording_bytes(const struct recording *recording)
{
	return &recording->bytes;
}
