/* What leads a report: the line over time, of a store or a timeline, and a store's services. */
#include <math.h>
#include <string.h>

#include "base/arith.h"
#include "store/timestamp.h"
#include "view/filter.h"
#include "view/report_views.h"

enum {
	USUAL_SERVICES = 10,
	TIMELINE_STEPS = 60,
	CHART_ROWS = 4,
};

struct series {
	const int64_t *steps;
	size_t count;
	int64_t step_ns;
};

static int64_t series_peak(struct series series)
{
	int64_t peak = 0;

	for (size_t i = 0; i < series.count; i++)
		peak = max(peak, series.steps[i]);
	return peak;
}

/* One of the `rows` rows of a bar chart, counted from the bottom. Any value above zero shows. */
static void draw_bars(const struct terminal *terminal, struct series series, int row, int rows,
                      size_t bar_width, struct buffer *out)
{
	static const char *const eighths[2][9] = { { " ", "_", "_", ".", ".", "=", "=", "#", "#" },
		                                   { " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" } };
	double peak = (double)series_peak(series);

	for (size_t i = 0; i < series.count * bar_width; i++) {
		int64_t value = series.steps[i / bar_width];
		double height = value > 0 ? fmax(round((double)value / peak * rows * 8), 1) : 0;

		buffer_append_text(out, eighths[terminal->unicode][(int)fmin(fmax(height - row * 8, 0), 8)]);
	}
}

static double cores(const struct report *report, int64_t value, int64_t duration_ns)
{
	if (duration_ns <= 0 || !measure_is_cpu_time(report->measure.name, report->measure.unit))
		return NAN;
	return (double)value * unit_nanoseconds(report->measure.unit) / (double)duration_ns;
}

static void print_chart(const struct report *report, struct series series, const char *start, const char *end)
{
	const struct terminal *terminal = &report->terminal;
	struct quantity step = quantity_text((double)series.step_ns, "nanoseconds");
	double peak_cores = cores(report, series_peak(series), series.step_ns);
	size_t bar_width = max(TIMELINE_STEPS / series.count, (size_t)1);
	char peak[64];

	if (isnan(peak_cores))
		snprintf(peak, sizeof(peak), "%s",
		         quantity_text((double)series_peak(series), report->measure.unit).text);
	else
		snprintf(peak, sizeof(peak), "%.2f cores", peak_cores);
	for (int row = CHART_ROWS - 1; row >= 0; row--) {
		scoped_value(buffer_done) struct buffer bars = { 0 };

		draw_bars(terminal, series, row, CHART_ROWS, bar_width, &bars);
		terminal_line(terminal, STYLE_PLAIN, "%11s %s%s",
		              row == CHART_ROWS - 1 ? peak
		              : row                 ? ""
		                                    : "0",
		              terminal->unicode ? "│" : "|", buffer_text(&bars));
	}
	terminal_line(terminal, STYLE_DIM, "%7s/bar  %s %*s", step.text, start,
	              (int)(series.count * bar_width - min(strlen(start) + 1, series.count * bar_width)),
	              end);
	fputc('\n', terminal->out);
}

static void write_steps(struct json_writer *json, struct series series)
{
	jw_begin_array(jw_key(json, "steps"));
	for (size_t i = 0; i < series.count; i++)
		jw_int(json, series.steps[i]);
	jw_end_array(json);
}

static void write_timeline(struct json_writer *json, struct series series, int64_t start_ns)
{
	jw_begin_object(jw_key(json, "timeline"));
	jw_string(jw_key(json, "startTime"), timestamp_utc(start_ns).text);
	jw_int(jw_key(json, "stepNanos"), series.step_ns);
	write_steps(json, series);
	jw_end_object(json);
}

static void show_sample_times(const struct report *report)
{
	const struct profile *profile = report->profile;
	int64_t steps[TIMELINE_STEPS] = { 0 }, time_ns;
	struct series series = { steps, TIMELINE_STEPS, profile->duration_ns / TIMELINE_STEPS + 1 };

	if (profile->duration_ns <= 0 || profile->time_ns <= 0 || !profile_sample_count(profile))
		return;
	for (uint32_t sample = 1; sample <= profile_sample_count(profile); sample++) {
		if (!sample_time(profile, sample, &time_ns))
			return;

		int64_t step = (max(time_ns, profile->time_ns) - profile->time_ns) / series.step_ns;
		int64_t *sum = &steps[min(step, (int64_t)TIMELINE_STEPS - 1)];
		*sum = saturating_add(*sum, profile_values(profile, sample)[report->measure.type]);
	}

	double offset_ns = (double)report->options->offset_ns;
	if (report->json)
		write_timeline(report->json, series, profile->time_ns);
	else
		print_chart(report, series, quantity_text(offset_ns, "nanoseconds").text,
		            quantity_text(offset_ns + (double)profile->duration_ns, "nanoseconds").text);
}

static struct series series_of(const struct store_totals *totals, const struct totals_group *group)
{
	return (struct series){ group->steps, group->steps ? totals->step_count : 0, totals->step_ns };
}

static const char *service_name(const struct totals_group *group)
{
	return labels_get(&group->labels, "service_name") ?: "[no service_name]";
}

static void write_services(const struct report *report, const struct store_totals *totals)
{
	jw_begin_array(jw_key(report->json, "services"));
	array_each(group, &totals->groups) {
		jw_begin_object(report->json);
		jw_string(jw_key(report->json, "name"), service_name(group));
		jw_int(jw_key(report->json, "total"), group->total);
		jw_double(jw_key(report->json, "cores"),
		          cores(report, group->total, report->profile->duration_ns));
		write_steps(report->json, series_of(totals, group));
		jw_end_object(report->json);
	}
	jw_end_array(report->json);
}

static void add_service(const struct report *report, struct text_table *table,
                        const struct totals_group *group)
{
	scoped_value(buffer_done) struct buffer bars = { 0 };
	double used = cores(report, group->total, report->profile->duration_ns);
	struct tally tally = { .value = group->total };

	/* The store's sums have no counts, so the samples are taken to weigh the same as those of the whole.
	 */
	if (report->whole.value)
		tally.squares = report->whole.squares * (double)group->total / (double)report->whole.value;
	if (isnan(used))
		text_table_skip(table, 1);
	else if (used < 0.0005)
		text_table_cell(table, STYLE_PLAIN, "<0.001");
	else
		text_table_cell(table, STYLE_PLAIN, "%.*f", used < 0.1 ? 3 : 2, used);
	text_table_tally(table, tally, report->whole, report->measure.unit);
	text_table_cell(table, STYLE_PLAIN, "%s", service_name(group));
	if (report->options->totals->step_count > 1)
		draw_bars(&report->terminal, series_of(report->options->totals, group), 0, 1, 1, &bars);
	text_table_cell(table, STYLE_PLAIN, "%s", buffer_text(&bars));
}

static int print_services(const struct report *report, const struct store_totals *totals, struct error *err)
{
	scoped_value(text_table_done) struct text_table table = { .terminal = &report->terminal };
	size_t shown = min(totals->groups.count, report_limit(report, USUAL_SERVICES));

	text_table_column(&table, COLUMN_NUMBER, "Cores");
	text_table_tally_columns(&table, "Total");
	text_table_column(&table, COLUMN_NAME, "Service");
	text_table_column(&table, COLUMN_CHART, "Over time");
	for (size_t i = 0; i < shown; i++)
		add_service(report, &table, &totals->groups.items[i]);
	if (text_table_print(&table) < 0)
		return error_no_memory(err);
	if (shown < totals->groups.count)
		terminal_line(&report->terminal, STYLE_DIM, " %zu more; --limit 0 shows all.",
		              totals->groups.count - shown);
	if (totals->groups.count > 1)
		terminal_line(&report->terminal, STYLE_DIM, " --match service_name=NAME picks one.");
	fputc('\n', report->terminal.out);
	return 0;
}

int report_overview(const struct report *report, struct error *err)
{
	const struct store_totals *totals = report->options->totals;

	if (!totals) {
		show_sample_times(report);
		return 0;
	}

	struct series series = series_of(totals, &totals->all);
	if (report->json) {
		write_timeline(report->json, series, totals->first_step_ns);
		write_services(report, totals);
		return 0;
	}
	if (series.count > 1)
		print_chart(
			report, series, timestamp_local(totals->first_step_ns).text,
			timestamp_local(totals->first_step_ns + (int64_t)series.count * series.step_ns).text);
	return print_services(report, totals, err);
}
