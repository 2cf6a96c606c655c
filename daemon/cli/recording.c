#include "cli/recording.h"

#include <poll.h>
#include <stdatomic.h>

#include "base/arith.h"
#include "base/log.h"
#include "base/queue.h"
#include "base/thread.h"
#include "profile/merge.h"

enum {
	MAX_QUEUED_BATCHES = 4096
};

struct recording {
	struct outputs *outputs;
	bool without_kernel;
	struct queue *queue; /* of batches, ended by the recording's own address */
	pthread_t thread;
	bool running;
	atomic_bool ending, lost_batch;

	/* The thread's, while it runs. */
	struct profile *merged;
	struct profile_batch *processes;
	struct intern process_keys;  /* beside those */
	ARRAY(uint32_t) executables; /* mappings of `merged` */
	int result;
	struct error error;
};

static int add_to_merged(struct recording *recording, const struct profile *profile)
{
	scoped_value(profile_copier_done) struct profile_copier copier = { 0 };

	profile_copier_init(&copier, recording->merged, profile);
	int r = profile_copy_header(&copier, &recording->error);
	if (r < 0)
		return r;
	profile_copy_samples(&copier);

	uint32_t executable = profile_copy_mapping(&copier, profile->main_mapping);
	array_each(known, &recording->executables)
		executable = *known == executable ? 0 : executable;
	if (executable && array_push(&recording->executables, executable) < 0)
		return error_no_memory(&recording->error);
	return profile_check(recording->merged, &recording->error);
}

/* Takes what it needs from the entry. */
static int add_to_process(struct recording *recording, struct labelled_profile *entry)
{
	const struct profile *profile = entry->profile;
	const struct profile_mapping *executable = profile_mapping(profile, profile->main_mapping);
	scoped_value(buffer_done) struct buffer key = { 0 };

	buffer_printf(&key, "%u %lld %s", entry->pid, (long long)entry->process_start_ns,
	              executable ? profile_string(profile, executable->path) : "");
	uint32_t id = key.failed ? 0 : intern_add(&recording->process_keys, key.bytes, key.size);
	if (id && id <= recording->processes->profiles.count)
		return profile_merge_into(recording->processes->profiles.items[id - 1].profile, profile,
		                          &recording->error);
	if (!id || array_push(&recording->processes->profiles, *entry) < 0)
		return error_no_memory(&recording->error);
	*entry = (struct labelled_profile){ 0 };
	return 0;
}

static int add_profile(struct recording *recording, struct labelled_profile *entry)
{
	if (recording->without_kernel) {
		scoped(profile_free) struct profile *with_kernel = take(entry->profile);
		int r = profile_without_kernel(with_kernel, &entry->profile, &recording->error);

		if (r < 0)
			return r;
	}
	return add_to_merged(recording, entry->profile)
	               ?: outputs_want_processes(recording->outputs) ? add_to_process(recording, entry)
	                                                             : 0;
}

static void add_batch(struct recording *recording, struct profile_batch *batch)
{
	struct profile_batch *all = recording->processes;

	array_each(entry, &batch->profiles)
		if (recording->result == 0)
			recording->result = add_profile(recording, entry);

	/* A merge adds up durations, which is wrong for processes that ran side by side. */
	all->time_ns = all->time_ns ?: batch->time_ns;
	all->duration_ns += batch->duration_ns;
	recording->merged->time_ns = all->time_ns;
	recording->merged->duration_ns = all->duration_ns;
}

/* Of the executables, the one on the most stacks becomes the main mapping. */
static void choose_main_mapping(struct recording *recording)
{
	struct profile *profile = recording->merged;
	scoped(free) struct use {
		int64_t samples;
		uint32_t last_sample;
	} *uses = recording->executables.count > 1 ? calloc(profile_mapping_count(profile) + 1, sizeof(*uses))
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
	array_each(executable, &recording->executables)
		if (!profile->main_mapping ||
		    (uses && uses[*executable].samples > uses[profile->main_mapping].samples))
			profile->main_mapping = *executable;
}

static int write_outputs(struct recording *recording, bool checkpoint, struct error *err)
{
	choose_main_mapping(recording);
	return outputs_write(recording->outputs, recording->merged, recording->processes, checkpoint, err);
}

static void *run(void *argument)
{
	struct recording *recording = argument;
	struct pollfd readable = { queue_fd(recording->queue), POLLIN };
	struct error err;

	for (;;) {
		(void)poll(&readable, 1, -1);
		for (void *message; (message = queue_pop(recording->queue)); profile_batch_free(message)) {
			if (message == recording)
				return NULL;
			add_batch(recording, message);
		}
		if (!recording->ending && recording->result == 0 && write_outputs(recording, true, &err) < 0)
			log_warning_once("%s", err.message);
	}
}

int recording_new(struct outputs *outputs, bool without_kernel, struct recording **ret, struct error *err)
{
	scoped(recording_free) struct recording *recording = calloc(1, sizeof(*recording));

	if (!recording)
		return error_no_memory(err);
	recording->outputs = outputs;
	recording->without_kernel = without_kernel;
	recording->queue = queue_new(MAX_QUEUED_BATCHES);
	recording->merged = profile_new();
	recording->processes = calloc(1, sizeof(*recording->processes));
	if (!recording->queue || !recording->merged || !recording->processes)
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
	profile_free(recording->merged);
	profile_batch_free(recording->processes);
	intern_done(&recording->process_keys);
	array_done(&recording->executables);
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

int recording_finish(struct recording *recording, const char *comment, struct error *err)
{
	stop_thread(recording);
	if (recording->result < 0)
		return error_set(err, recording->result, "adding up the samples: %s",
		                 recording->error.message);
	if (recording->lost_batch)
		log_warning("writing %s stalled for hours, and some of that time is missing from it",
		            outputs_describe(recording->outputs));
	profile_add_comment(recording->merged, comment);
	return write_outputs(recording, false, err);
}

const struct profile *recording_profile(const struct recording *recording)
{
	return recording->merged;
}
