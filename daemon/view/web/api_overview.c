#include <inttypes.h>

#include "base/arith.h"
#include "base/parse.h"
#include "base/text.h"
#include "store/totals.h"
#include "view/web/profile_json.h"
#include "view/web/store_api.h"

enum {
	DEFAULT_GROUPS = 2000,
	MAX_GROUPS = 10000,
	MAX_GROUPS_WITH_STEPS = 100,
	MAX_LABEL_KEYS = 100,
	MAX_VALUES_PER_LABEL = 200,
};

static void write_labels(struct json_writer *json, const struct labels *labels)
{
	jw_begin_object(json);
	array_each(label, labels)
		jw_string(jw_key(json, label->key), label->value);
	jw_end_object(json);
}

static void write_names(struct json_writer *json, const struct store_names *names, size_t limit)
{
	jw_begin_array(json);
	for (size_t i = 0; i < min(names->count, limit); i++)
		jw_string(json, names->items[i]);
	jw_end_array(json);
}

int answer_status(const struct store_query *query, struct reply *reply, struct error *err)
{
	scoped_value(store_names_done) struct store_names types = { 0 }, hosts = { 0 };
	struct json_writer json = { .out = &reply->body };
	struct rhythm rhythm = { 0 };
	int64_t from_ns = 0, to_ns = 0;
	int r = store_types(query->reader, query->selection, &types, err);

	if (r == 0)
		r = store_extent(query->reader, &from_ns, &to_ns, err);
	if (r == 0)
		r = store_query_rhythm(query, &rhythm, err);
	if (r == 0) /* the store may be a copy from another machine */
		r = store_label_values(query->reader, &(struct selection){ .from_ns = rhythm.start_ns },
		                       "host", &hosts, err);
	if (r < 0)
		return r;

	jw_begin_object(&json);
	jw_string(jw_key(&json, "host"), hosts.count == 1 ? hosts.items[0] : "");
	json_write_milliseconds(jw_key(&json, "fromMs"), from_ns);
	json_write_milliseconds(jw_key(&json, "toMs"), to_ns);
	json_write_milliseconds(jw_key(&json, "intervalMs"), rhythm.interval_ns);
	json_write_milliseconds(jw_key(&json, "recentStartMs"), rhythm.start_ns);
	write_names(jw_key(&json, "types"), &types, SIZE_MAX);
	jw_end_object(&json);
	return 0;
}

static void write_group(struct json_writer *json, const struct totals_group *group, size_t step_count)
{
	jw_begin_object(json);
	write_labels(jw_key(json, "labels"), &group->labels);
	jw_int(jw_key(json, "pid"), group->pid);
	json_write_milliseconds(jw_key(json, "fromMs"), group->from_ns);
	json_write_milliseconds(jw_key(json, "toMs"), group->to_ns);
	jw_int(jw_key(json, "profileCount"), (int64_t)group->profile_count);
	jw_int(jw_key(json, "total"), group->total);
	jw_begin_array(jw_key(json, "steps"));
	for (size_t step = 0; group->steps && step < step_count; step++)
		jw_int(json, group->steps[step]);
	jw_end_array(json);
	jw_end_object(json);
}

static void write_totals(struct json_writer *json, const struct store_totals *totals, size_t limit)
{
	size_t count = min(totals->groups.count, limit);

	jw_begin_object(json);
	jw_string(jw_key(json, "sampleType"), totals->sample_type ? totals->sample_type : "");
	jw_string(jw_key(json, "unit"), totals->unit ? totals->unit : "");
	json_write_milliseconds(jw_key(json, "firstStepMs"), totals->first_step_ns);
	write_group(jw_key(json, "all"), &totals->all, totals->step_count);
	jw_begin_array(jw_key(json, "groups"));
	for (size_t i = 0; i < count; i++)
		write_group(json, &totals->groups.items[i], totals->step_count);
	jw_end_array(json);
	jw_int(jw_key(json, "omitted"), (int64_t)(totals->groups.count - count));
	jw_end_object(json);
}

int answer_totals(const struct store_query *query, struct reply *reply, struct error *err)
{
	scoped_value(store_totals_done) struct store_totals totals = { 0 };
	const char *by = request_text(query->request, "by"), *step = request_text(query->request, "step");
	bool per_instance = by && text_equal(by, "instance");
	struct totals_request request = {
		.sample_type = request_text(query->request, "sampleType"),
		.keys = &by,
		.key_count = by && !per_instance,
		.per_instance = per_instance,
		.steps_per_group = step && !per_instance,
	};
	uint64_t most = step ? MAX_GROUPS_WITH_STEPS : MAX_GROUPS,
		 limit = min(most, (uint64_t)DEFAULT_GROUPS);

	if (step && parse_duration(step, &request.step_ns, err) < 0)
		return error_wrap(err, -EINVAL, "step");

	int r = request_number(query->request, "limit", 0, most, &limit, err);
	if (r == 0)
		r = store_totals(query->reader, query->selection, &request, &totals, err);
	if (r == 0)
		write_totals(&(struct json_writer){ .out = &reply->body }, &totals, limit);
	return r;
}

static void write_snapshot(struct json_writer *json, const struct store_entry *entry)
{
	char name[24];

	snprintf(name, sizeof(name), "%" PRId64, entry->sequence);
	jw_begin_object(json);
	jw_string(jw_key(json, "name"), name);
	json_write_milliseconds(jw_key(json, "startMs"), entry->time_ns);
	json_write_milliseconds(jw_key(json, "durationMs"), entry->duration_ns);
	write_labels(jw_key(json, "labels"), &entry->labels);
	jw_int(jw_key(json, "pid"), entry->pid);
	jw_int(jw_key(json, "total"), entry->total);
	jw_end_object(json);
}

int answer_snapshots(const struct store_query *query, struct reply *reply, struct error *err)
{
	scoped_value(store_page_done) struct store_page page = { 0 };
	struct json_writer json = { .out = &reply->body };
	int r = store_list(query->reader, query->selection, request_text(query->request, "pageToken"), 0,
	                   &page, err);

	if (r < 0)
		return r;
	jw_begin_object(&json);
	jw_begin_array(jw_key(&json, "snapshots"));
	array_each(entry, &page.entries)
		write_snapshot(&json, entry);
	jw_end_array(&json);
	jw_string(jw_key(&json, "nextPageToken"), page.next_token);
	jw_end_object(&json);
	return 0;
}

static int write_label_values(const struct store_query *query, const char *key, struct json_writer *json,
                              struct error *err)
{
	scoped_value(store_names_done) struct store_names values = { 0 };
	int r = store_label_values(query->reader, query->selection, key, &values, err);

	jw_begin_object(json);
	jw_string(jw_key(json, "key"), key);
	write_names(jw_key(json, "values"), &values, MAX_VALUES_PER_LABEL);
	jw_int(jw_key(json, "valueCount"), (int64_t)values.count);
	jw_end_object(json);
	return r;
}

int answer_labels(const struct store_query *query, struct reply *reply, struct error *err)
{
	scoped_value(store_names_done) struct store_names keys = { 0 };
	struct json_writer json = { .out = &reply->body };
	int r = store_label_keys(query->reader, query->selection, &keys, err);

	jw_begin_object(&json);
	jw_begin_array(jw_key(&json, "labels"));
	for (size_t i = 0; r == 0 && i < keys.count && i < MAX_LABEL_KEYS; i++)
		r = write_label_values(query, keys.items[i], &json, err);
	jw_end_array(&json);
	jw_end_object(&json);
	return r;
}
