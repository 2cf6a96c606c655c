#include "view/web/metrics.h"

#include <fcntl.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"

struct metric metric_begin(struct buffer *out, const char *name, const char *help)
{
	buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
	              text_ends_with(name, "_total") ? "counter" : "gauge");
	return (struct metric){ out, name };
}

static void append_escaped(struct buffer *out, const char *text)
{
	for (; *text; text++) {
		if (strchr("\\\"\n", *text))
			buffer_append_text(out, "\\");
		buffer_append(out, *text == '\n' ? "n" : text, 1);
	}
}

void metric_add(const struct metric *metric, double value, const char *const *labels)
{
	bool has_labels = false;

	buffer_append_text(metric->out, metric->name);
	for (; labels && labels[0]; labels += 2) {
		if (!labels[1])
			continue;
		buffer_printf(metric->out, "%c%s=\"", has_labels ? ',' : '{', labels[0]);
		append_escaped(metric->out, labels[1]);
		buffer_append_text(metric->out, "\"");
		has_labels = true;
	}
	buffer_printf(metric->out, "%s %.15g\n", has_labels ? "}" : "", value);
}

void metric_add_count(const struct metric *metric, uint64_t count, const char *const *labels)
{
	metric_add(metric, (double)count, labels);
}

void metric_append(struct buffer *out, const char *name, double value, const char *help)
{
	struct metric metric = metric_begin(out, name, help);

	metric_add(&metric, value, NULL);
}

void metric_count(struct buffer *out, const char *name, uint64_t count, const char *help)
{
	metric_append(out, name, (double)count, help);
}

void metrics_append_process(struct buffer *out)
{
	scoped_value(buffer_done) struct buffer sizes = { 0 };

	metric_append(out, "process_cpu_seconds_total",
	              (double)clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) / SECOND_NS,
	              "CPU time that this process has used.");
	if (read_file_at(AT_FDCWD, "/proc/self/statm", KIB, &sizes) < 0)
		return;

	const char *resident_pages = strchr(buffer_text(&sizes), ' ');
	if (resident_pages)
		metric_append(out, "process_resident_memory_bytes",
		              strtod(resident_pages, NULL) * getpagesize(),
		              "The resident size of this process.");
}
