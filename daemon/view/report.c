#include "view/report.h"

#include <math.h>

#include "base/arith.h"
#include "store/timestamp.h"
#include "view/group_json.h"
#include "view/report_views.h"

enum {
	MOST_COMMENTS = 5
};

size_t report_limit(const struct report *report, size_t usual)
{
	return report->options->limit ?: report->json ? SIZE_MAX : usual;
}

void report_json_tally(const struct report *report, const char *key, struct tally tally)
{
	struct share share = tally_share(tally, report->whole);
	char name[32];

	jw_int(jw_key(report->json, key), tally.value);
	snprintf(name, sizeof(name), "%sShare", key);
	jw_double(jw_key(report->json, name), share.fraction);
	snprintf(name, sizeof(name), "%sMargin", key);
	jw_double(jw_key(report->json, name), share.margin);
}

static void write_heading(const struct report *report, struct tally kept)
{
	const struct profile *profile = report->profile;
	struct json_writer *json = report->json;

	jw_string(jw_key(json, "sampleType"), report->measure.name);
	jw_string(jw_key(json, "unit"), report->measure.unit);
	jw_string(jw_key(json, "by"), grouping_name(report->options->grouping));
	jw_string(jw_key(json, "startTime"),
	          profile->time_ns > 0 ? timestamp_utc(profile->time_ns).text : NULL);
	jw_int(jw_key(json, "durationNanos"), profile->duration_ns);
	jw_int(jw_key(json, "total"), report->whole.value);
	jw_int(jw_key(json, "kept"), kept.value);
	jw_double(jw_key(json, "samples"),
	          report->measure.sampling ? round(report->whole.observations) : NAN);
	jw_begin_array(jw_key(json, "comments"));
	array_each(comment, &profile->comments)
		jw_string(json, profile_string(profile, *comment));
	jw_end_array(json);
}

static void describe_total(const struct report *report, struct buffer *line)
{
	const struct measure *measure = &report->measure;
	double total = (double)report->whole.value, duration_ns = (double)report->profile->duration_ns;

	buffer_printf(line, "%s: %s", measure->name, quantity_text(total, measure->unit).text);
	if (duration_ns > 0)
		buffer_printf(line, " in %s", quantity_text(duration_ns, "nanoseconds").text);
	if (duration_ns > 0 && measure_is_cpu_time(measure->name, measure->unit))
		buffer_printf(line, " (%.2f cores)", total * unit_nanoseconds(measure->unit) / duration_ns);
	if (measure->sampling)
		buffer_printf(line, ", from %s%s samples",
		              measure->sampling == SAMPLING_BYTES ? "about " : "",
		              quantity_text(report->whole.observations, "count").text);
}

/* A CPU profile's count of samples says nothing new. */
static void describe_other_types(const struct report *report, struct buffer *line)
{
	const struct profile *profile = report->profile;

	for (unsigned type = 0; type < profile->type_count; type++) {
		if (type == report->measure.type ||
		    (type == report->measure.count_type && profile->type_count == 2))
			continue;
		buffer_printf(line, "%s%s", line->size ? ", " : "Also, with --sample-type: ",
		              profile_string(profile, profile->types[type].type));
	}
}

static void print_heading(const struct report *report, struct tally kept)
{
	const struct terminal *terminal = &report->terminal;
	const struct profile *profile = report->profile;
	scoped_value(buffer_done) struct buffer total = { 0 }, others = { 0 };
	const char *title = report->options->title;

	if (title)
		terminal_line(terminal, STYLE_BOLD, "%s", title);
	describe_total(report, &total);
	terminal_line(terminal, STYLE_PLAIN, "%s", buffer_text(&total));
	if (report->options->unfiltered)
		terminal_line(terminal, STYLE_PLAIN,
		              "The patterns keep %s (%.1f%%); shares are of the whole.",
		              quantity_text((double)kept.value, report->measure.unit).text,
		              100 * tally_share(kept, report->whole).fraction);
	if (report->options->grouping.by_waiter)
		terminal_line(terminal, STYLE_DIM,
		              "Rows are " BY_WAITER_NOTE "; --by function shows those too.");
	describe_other_types(report, &others);
	if (others.size)
		terminal_line(terminal, STYLE_DIM, "%s", buffer_text(&others));
	for (size_t i = 0; i < min(profile->comments.count, (size_t)MOST_COMMENTS); i++)
		terminal_line(terminal, STYLE_DIM, "%s", profile_string(profile, profile->comments.items[i]));
	if (profile->comments.count > MOST_COMMENTS)
		terminal_line(terminal, STYLE_DIM, "%zu more comments; --json shows them.",
		              profile->comments.count - MOST_COMMENTS);
	fputc('\n', terminal->out);
}

static int print_body(const struct report *report, struct error *err)
{
	switch (report->options->view) {
	case VIEW_TREE:
		return report_tree(report, err);
	case VIEW_FLAME:
		return report->json ? report_tree(report, err) : report_flame(report, err);
	case VIEW_CALLERS:
		return report_callers(report, err);
	case VIEW_SOURCE:
		return report_source(report, err);
	default:
		return report_overview(report, err) ?: report_table(report, err) ?: report_call_tree(report, err);
	}
}

static int print_json(struct report report, struct tally kept, struct error *err)
{
	scoped_value(buffer_done) struct buffer text = { 0 };
	struct json_writer json = { .out = &text };

	report.json = &json;
	jw_begin_object(&json);
	write_heading(&report, kept);

	int r = print_body(&report, err);
	jw_end_object(&json);
	return r < 0 ? r : json_print(report.terminal.out, &json, err);
}

int report_print_view(FILE *out, bool json, const struct profile *profile,
                      const struct report_options *options, struct error *err)
{
	struct report report = { .profile = profile, .options = options, .terminal = terminal_of(out) };
	int r = measure_find(profile, NULL, &report.measure, err);

	if (r < 0)
		return r;

	struct tally kept = measure_total(&report.measure, profile);
	report.whole = options->unfiltered ? *options->unfiltered : kept;
	if (json)
		return print_json(report, kept, err);
	if (options->subject && (r = report_check_subject(&report, err)) < 0)
		return r;
	print_heading(&report, kept);
	return print_body(&report, err);
}

int report_print(FILE *out, bool json, const struct profile *profile, struct error *err)
{
	return report_print_view(out, json, profile, &(struct report_options){ 0 }, err);
}
