#include "cli/profiling_options.h"

#include <inttypes.h>
#include <string.h>

#include "base/arith.h"
#include "base/parse.h"
#include "label/process_labels.h"

/* The kernel's timer cannot go faster. */
enum {
	MAX_FREQUENCY_HZ = 100000
};

int option_frequency(const char *value, void *field, struct error *err)
{
	return parse_number(value, 1, MAX_FREQUENCY_HZ, field, err);
}

static int option_heap_sample(const char *value, void *field, struct error *err)
{
	int r = option_size(value, field, err);

	if (r == 0 && (!*(uint64_t *)field || *(uint64_t *)field > GIB))
		return error_set(err, -EINVAL, "'%s' is out of range; give 1 to 1GiB", value);
	return r;
}

static int option_label(const char *value, void *field, struct error *err)
{
	return labels_parse_assignment(field, value, err);
}

int option_type(const char *value, void *field, struct error *err)
{
	struct type_choice *choice = field;
	scoped(free) char *first = strndup(value, strcspn(value, ","));

	if (!first)
		return error_no_memory(err);
	choice->is_given = true;
	return type_set_parse(value, &choice->set, err) ?: type_set_parse(first, &choice->first, err);
}

static int option_memory_limit(const char *value, void *field, struct error *err)
{
	struct memory_host host = memory_host_find();
	int r = option_size(value, field, err);

	if (r == 0 && *(uint64_t *)field < memory_plan_least_bytes(&host))
		return error_set(err, -EINVAL, "'%s' is too small; with %u CPUs give at least %" PRIu64 "M",
		                 value, host.possible_cpus, memory_plan_least_bytes(&host) / MIB);
	return r;
}

#define FIELD(name) offsetof(struct profiling_settings, name)

const struct option profiling_options[] = {
	{ "frequency", 'F', "HZ", "Samples a second on each CPU", option_frequency, FIELD(frequency_hz) },
	{ "type", 0, "TYPE[,TYPE...]",
	  "cpu (the default), wall, offcpu, mutex, heap, block, goroutine or calls", option_type,
	  FIELD(types) },
	{ "heap-sample", 0, "SIZE", "For heap: the mean number of allocated bytes between samples",
	  option_heap_sample, FIELD(heap.sample_bytes) },
	{ "heap-budget", 0, "CALLS",
	  "For heap: pause a process's probes above so many calls a second; 0 for never", option_number,
	  FIELD(heap.calls_per_second) },
	{ "label", 0, "KEY=VALUE", "Add a label to every profile; may repeat", option_label, FIELD(labels) },
	{ "sampler", 0, "NAME", "auto (the default), bpf or perf", option_sampler, FIELD(sampler) },
	{ "call-graphs", 'g', NULL, NULL, option_flag,
	  FIELD(ignored) }, /* perf's habit; stacks are always taken */
	{ 0 },
};

const struct option memory_options[] = {
	{ "memory-limit", 0, "SIZE", "The most memory to use (agent: 256M, else 2G; less in a small cgroup)",
	  option_memory_limit, FIELD(memory_limit_bytes) },
	{ 0 },
};

void profiling_settings_done(struct profiling_settings *settings)
{
	scope_settings_done(&settings->scope);
	symbol_settings_done(&settings->symbols);
	labels_done(&settings->labels);
	probe_settings_done(&settings->probes);
}

void profiling_settings_apply_live(const struct profiling_settings *settings,
                                   struct pipeline_options *options)
{
	options->capture.frequency_hz = settings->frequency_hz;
	options->labels = &settings->labels;
	options->heap = settings->heap;
	probe_settings_apply(&settings->probes, &options->probes);
	options->types = settings->types.is_given ? settings->types.set : PROFILE_CPU;
}

int profiling_settings_apply(struct profiling_settings *settings, struct pipeline_options *options,
                             struct error *err)
{
	struct memory_wishes wishes = { settings->memory_limit_bytes, settings->symbols.memory_budget_bytes,
		                        options->capture.continuous };
	struct memory_host host = memory_host_find();

	options->capture.sampler = settings->sampler;
	options->symbols = symbol_settings_options(&settings->symbols);
	profiling_settings_apply_live(settings, options);
	return memory_plan_make(&wishes, &host, &options->memory, err)
	               ?: scope_settings_resolve(&settings->scope, &options->capture.scope, err);
}
