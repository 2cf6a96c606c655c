#include "cli/record_summary.h"

#include "base/log.h"
#include "view/measure.h"
#include "view/report.h"
#include "view/summary.h"

enum {
	SUMMARY_ROWS = 10,
	HEAP_CALL_NS = 3000, /* as tests/bench/heap.py measures it */
};

static int print_table(const struct profile *profile, enum profile_type type, bool is_one_of_several)
{
	if (type == PROFILE_CALLS)
		return report_print_call_summary(stderr, profile, SUMMARY_ROWS);
	if (type == PROFILE_HEAP)
		return summary_print_heap(stderr, profile, SUMMARY_ROWS);
	if (type != PROFILE_CPU)
		return summary_print_waiting(stderr, type_describe(type)->name, profile, SUMMARY_ROWS);
	if (is_one_of_several)
		fprintf(stderr, "%s:\n", type_describe(type)->name);
	return summary_print_top_functions(stderr, profile, SUMMARY_ROWS);
}

static void print_tables(const struct recording *recording, const struct recorded_types *types)
{
	for (size_t i = 0; i < types->count; i++) {
		const struct profile *profile = recording_profile(recording, i);

		if (!profile_sample_count(profile))
			continue;
		fputc('\n', stderr);
		(void)print_table(profile, types->items[i].type, types->count > 1);
	}
	fputc('\n', stderr);
}

static void log_heap_cost(const struct heap_counts *counts)
{
	if (counts->calls)
		log_info("heap probed %s calls of the allocator in %s process%s, which slowed them by about "
		         "%s",
		         quantity_text((double)counts->calls, "count").text,
		         quantity_text((double)counts->processes, "count").text,
		         counts->processes == 1 ? "" : "es",
		         quantity_text((double)counts->calls * HEAP_CALL_NS, "nanoseconds").text);
}

/* Nothing that could be installed helps a stack that has too many frames. */
static bool could_be_mended(const struct sample_counts *counts)
{
	return (counts->whole + counts->too_deep) * 100 < counts->kept * 95 ||
	       counts->named * 100 < counts->kept * 90;
}

static void log_advice(const struct pipeline_options *options, const struct sample_counts *counts)
{
	if (!counts->taken && options->types & PROFILE_CPU)
		log_info("the target did not run for long enough to be sampled; give it more work, or raise "
		         "--frequency");
	else if (!options->quality && options->types != PROFILE_CALLS && could_be_mended(counts))
		log_info("--quality says which binaries lack names or callers, and what to install");
}

static void log_outputs(const struct recording *recording, const struct recorded_types *types)
{
	for (size_t i = 0; i < types->count; i++) {
		const struct recorded_type *type = &types->items[i];
		bool is_empty = !profile_sample_count(recording_profile(recording, i));

		if (types->count == 1 && type->type == PROFILE_CPU)
			log_info("wrote %s", outputs_describe(type->outputs));
		else
			log_info("wrote %s (%s%s)", outputs_describe(type->outputs),
			         type_describe(type->type)->name, is_empty ? ", empty" : "");
	}
}

void record_summary_print(const struct recording *recording, const struct recorded_types *types,
                          const struct pipeline_options *options, const struct sample_counts *counts)
{
	if (log_shows(LOG_LEVEL_INFO) && counts->kept)
		print_tables(recording, types);
	if (options->quality && counts->kept) {
		quality_print(options->quality, stderr);
		fputc('\n', stderr);
	}
	log_info("%s", sample_counts_describe(counts).text);
	log_heap_cost(&counts->heap);
	log_advice(options, counts);
	log_outputs(recording, types);
}
