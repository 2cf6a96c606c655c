#include "base/arith.h"
#include "view/diff.h"
#include "view/group_json.h"

const char *normalize_name(enum normalize normalize)
{
	return normalize == NORMALIZE_NONE ? "none" : normalize == NORMALIZE_DURATION ? "duration" : "total";
}

static void write_change(struct json_writer *json, const struct change *change)
{
	jw_begin_object(json);
	jw_double(jw_key(json, "before"), change->before);
	jw_double(jw_key(json, "after"), change->after);
	jw_double(jw_key(json, "change"), change->difference.value);
	jw_double(jw_key(json, "relative"), change_relative(change));
	jw_double(jw_key(json, "margin"), estimate_margin(change->difference));
	jw_double(jw_key(json, "pValue"), change->p_value);
	jw_bool(jw_key(json, "significant"), change->real);
	jw_bool(jw_key(json, "regression"), change->regressed);
	jw_end_object(json);
}

static void write_rows(struct json_writer *json, const struct diff_view *view, const struct change_rows *rows)
{
	size_t shown = min(rows->count, view->limit ?: SIZE_MAX);

	jw_begin_array(jw_key(json, "rows"));
	for (size_t i = 0; i < shown; i++) {
		jw_begin_object(json);
		group_write_json(json, groups_get(&view->comparison->groups, rows->items[i].group));
		if (rows == &view->comparison->rows)
			write_change(jw_key(json, "self"), &rows->items[i].self);
		write_change(jw_key(json, "total"), &rows->items[i].total);
		jw_end_object(json);
	}
	jw_end_array(json);
	jw_int(jw_key(json, "hiddenRows"), (int64_t)(rows->count - shown));
}

static void write_side(struct json_writer *json, const struct diff_view *view, enum side side)
{
	jw_begin_object(json);
	jw_string(jw_key(json, "description"), view->titles[side]);
	jw_int(jw_key(json, "runs"), (int64_t)view->comparison->run_counts[side]);
	jw_double(jw_key(json, "total"), view->comparison->wholes[side]);
	jw_double(jw_key(json, "durationNanos"), view->comparison->durations_ns[side]);
	jw_end_object(json);
}

static void write_subject(struct json_writer *json, const struct diff_view *view)
{
	const struct comparison *comparison = view->comparison;

	jw_begin_object(json);
	group_write_json(json, groups_get(&comparison->groups, comparison->subject));
	jw_begin_object(jw_key(json, "callers"));
	write_rows(json, view, &comparison->callers);
	jw_end_object(json);
	jw_begin_object(jw_key(json, "callees"));
	write_rows(json, view, &comparison->callees);
	jw_end_object(json);
	jw_end_object(json);
}

int diff_print_json(FILE *out, const struct diff_view *view, struct error *err)
{
	const struct comparison *comparison = view->comparison;
	scoped_value(buffer_done) struct buffer text = { 0 };
	struct json_writer json = { .out = &text };

	jw_begin_object(&json);
	jw_string(jw_key(&json, "sampleType"), comparison->measure.name);
	jw_string(jw_key(&json, "unit"), comparison->measure.unit);
	jw_string(jw_key(&json, "by"), grouping_name(comparison->options.grouping));
	jw_string(jw_key(&json, "normalize"), normalize_name(comparison->options.normalize));
	jw_double(jw_key(&json, "scale"), comparison->scale);
	write_side(jw_key(&json, "base"), view, SIDE_BASE);
	write_side(jw_key(&json, "new"), view, SIDE_NEW);
	write_change(jw_key(&json, "total"), &comparison->total);
	jw_double(jw_key(&json, "failAbove"), comparison->options.fail_above);
	jw_int(jw_key(&json, "regressions"), (int64_t)comparison->regression_count);
	write_rows(&json, view, &comparison->rows);
	if (comparison->subject)
		write_subject(jw_key(&json, "match"), view);
	jw_end_object(&json);
	return json_print(out, &json, err);
}
