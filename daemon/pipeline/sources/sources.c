#include "pipeline/sources/sources.h"

#include <assert.h>

#include "base/arith.h"
#include "base/log.h"

static void source_free(struct type_source *source)
{
	if (source && source->kind->done)
		source->kind->done(source);
	free(source);
}

void type_sources_done(struct type_sources *sources)
{
	for (size_t i = 0; i < MAX_TYPE_SOURCES; i++)
		source_free(take(sources->running[i]));
}

static int start(struct type_sources *sources, size_t index, unsigned types, struct error *err)
{
	const struct type_source_kind *kind = type_source_registry[index];
	struct type_source *source = calloc(1, kind->state_bytes);

	if (!source)
		return error_no_memory(err);
	*source = sources->pattern;
	source->kind = kind;
	source->types = types;
	source->fd = -1;
	source->due_ns = NO_DEADLINE;

	int r = kind->start(source, err);
	if (r < 0)
		source_free(source);
	else
		sources->running[index] = source;
	return r;
}

static int start_or_go_without(struct type_sources *sources, size_t index, unsigned types, struct error *err)
{
	struct error why;
	int r = start(sources, index, types, &why);

	if (r == -ENOTSUP)
		sources->lacking_types |= types;
	if (r == -ENOTSUP && sources->types & ~sources->lacking_types) {
		log_warning_once("%s", why.message);
		return 0;
	}
	return r < 0 ? error_set(err, r, "%s", why.message) : 0;
}

bool rules_choose_types(const struct pipeline_options *options)
{
	scoped_value(labels_done) struct labels keys = { 0 };

	return !options->disabled && options->rules && relabel_rules_list_keys(options->rules, &keys) == 0 &&
	       labels_get(&keys, LABEL_TYPES);
}

int type_sources_choose(struct type_sources *sources, unsigned types, struct error *err)
{
	int result = 0;

	sources->types = types;
	sources->lacking_types = 0;
	for (size_t i = 0; type_source_registry[i]; i++) {
		assert(i < MAX_TYPE_SOURCES);
		struct type_source *source = sources->running[i];
		const struct type_source_kind *kind = type_source_registry[i];
		unsigned wanted = kind->finds_processes && rules_choose_types(sources->pattern.options)
		                          ? kind->types
		                          : types & kind->types;

		if (!wanted) {
			source_free(take(sources->running[i]));
		} else if (!source) {
			int r = start_or_go_without(sources, i, wanted, result ? NULL : err);

			result = result ?: r;
		} else {
			source->types = wanted;
			if (source->kind->reconfigure)
				source->kind->reconfigure(source);
		}
	}
	return result;
}

static void on_verdict(void *context, const struct sample *sample, struct process *process, unsigned types)
{
	type_sources_each(source, (struct type_sources *)context)
		if (source->kind->on_verdict)
			source->kind->on_verdict(source, sample, process, types);
}

static void on_event(void *context, const struct process_event *event)
{
	type_sources_each(source, (struct type_sources *)context)
		if (source->kind->on_event)
			source->kind->on_event(source, event);
}

static void on_stack(void *context, const struct sample *sample, struct kept_stack *stack,
                     struct interval *interval)
{
	type_sources_each(source, (struct type_sources *)context)
		if (source->kind->on_stack && sample->source_types & source->kind->types)
			source->kind->on_stack(source, sample, stack, interval);
}

struct collector_listener type_sources_listener(struct type_sources *sources)
{
	return (struct collector_listener){ on_verdict, on_event, on_stack, sources };
}

void type_sources_work(struct type_sources *sources, unsigned readable, int64_t now_ns)
{
	for (size_t i = 0; i < MAX_TYPE_SOURCES; i++) {
		struct type_source *source = sources->running[i];

		if (source && source->kind->work && (readable & 1U << i || now_ns >= source->due_ns))
			source->kind->work(source, now_ns);
	}
}

int64_t type_sources_due_ns(struct type_sources *sources)
{
	int64_t due_ns = NO_DEADLINE;

	type_sources_each(source, sources)
		due_ns = min(due_ns, source->due_ns);
	return due_ns;
}

void type_sources_end_interval(struct type_sources *sources)
{
	type_sources_each(source, sources)
		if (source->kind->end_interval)
			source->kind->end_interval(source);
}

bool type_sources_finish(struct type_sources *sources)
{
	bool all = true;

	type_sources_each(source, sources)
		all &= !source->kind->finish || source->kind->finish(source);
	return all;
}
