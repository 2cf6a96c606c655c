#include "pipeline/sources/passes.h"

#include "capture/bpf_companion.h"

bool passes_must_wait(const struct type_source *source)
{
	return source->collector->waiting.bytes > source->collector->options.waiting_budget_bytes / 4;
}

struct sightings *passes_next(struct type_source *source, struct thread_watch *watch)
{
	struct capture_sink sink = collector_sink(source->collector);
	struct sightings *part = passes_must_wait(source) ? NULL : thread_watch_next(watch);

	if (part)
		capture_read(source->capture, &sink);
	return part;
}

/* Events are read up to now, so the stack is of no use if the process has called exec since. */
static void take_sample(void *context, const struct sample *sample)
{
	struct collector *collector = context;
	const struct process *process = process_table_get(&collector->processes, sample->pid);

	if (!process || process->began_ns <= sample->time_ns)
		collector_take(collector, sample);
}

void passes_take_record(struct type_source *source, struct sighting *sighting)
{
	struct sample_record *record = sighting_record(sighting);
	struct capture_sink sink = collector_sink(source->collector);

	sink.on_sample = take_sample;
	record->source_types = source->types;
	capture_deliver_record(source->capture, cursor_over(record, sighting->record_bytes), &sink);
}
