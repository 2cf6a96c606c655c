#include "view/web/metrics.h"

#include <fcntl.h>
#include <string.h>

#include "base/file.h"

static void append_metric(struct buffer *out, const char *name, const char *type, double value,
                          const char *help)
{
	buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n%s %.15g\n", name, help, name, type, name, value);
}

static void append_own_use(struct buffer *out)
{
	scoped_value(buffer_done) struct buffer sizes = { 0 };

	append_metric(out, "process_cpu_seconds_total", "counter",
	              (double)clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) / SECOND_NS,
	              "CPU time that everprof has used.");
	if (read_file_at(AT_FDCWD, "/proc/self/statm", KIB, &sizes) < 0)
		return;

	const char *resident_pages = strchr(buffer_text(&sizes), ' ');
	if (resident_pages)
		append_metric(out, "process_resident_memory_bytes", "gauge",
		              strtod(resident_pages, NULL) * getpagesize(), "Memory that everprof holds.");
}

void metrics_append(struct store_writer *writer, struct buffer *out)
{
	append_own_use(out);
	if (!writer)
		return;

	struct store_counts counts = store_writer_counts(writer);
	const struct {
		const char *name;
		uint64_t value;
		const char *help;
	} counters[] = {
		{ "everprof_store_profiles_total", counts.profiles_stored,
		  "Profiles committed to the store." },
		{ "everprof_store_samples_total", counts.samples_stored, "Samples committed to the store." },
		{ "everprof_store_dropped_profiles_total", counts.profiles_dropped,
		  "Profiles that could not be stored." },
		{ "everprof_store_dropped_samples_total", counts.samples_dropped,
		  "Samples that could not be stored." },
		{ "everprof_store_expired_profiles_total", counts.profiles_expired,
		  "Profiles removed by retention." },
	};
	for (size_t i = 0; i < COUNT_OF(counters); i++)
		append_metric(out, counters[i].name, "counter", (double)counters[i].value, counters[i].help);
}
