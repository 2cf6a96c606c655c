#include "store/totals.h"

#include "base/text.h"
#include "store/scan.h"

#define MAX_STEP_BYTES (256 * MIB)

struct tally {
	const struct totals_request *request;
	struct store_totals *totals;
	char *type;
	struct intern group_keys;
	struct map groups_by_series; /* the group's number, unless groups are per instance */
	struct buffer key;

	/* Of the record that is being added. */
	struct totals_group *group;
	unsigned column;
	bool is_state;
	bool is_out_of_memory;
};

static void tally_done(struct tally *tally)
{
	free(tally->type);
	intern_done(&tally->group_keys);
	map_done(&tally->groups_by_series);
	buffer_done(&tally->key);
}

static void group_done(struct totals_group *group)
{
	labels_done(&group->labels);
	free(group->steps);
	free(group->steps_ns);
}

void store_totals_done(struct store_totals *totals)
{
	free(totals->sample_type);
	free(totals->unit);
	group_done(&totals->all);
	array_each(group, &totals->groups)
		group_done(group);
	array_done(&totals->groups);
	*totals = (struct store_totals){ 0 };
}

static int plan_steps(struct store_reader *reader, const struct selection *selection, int64_t step_ns,
                      struct store_totals *totals, struct error *err)
{
	int64_t from_ns, to_ns;
	int r = store_extent(reader, &from_ns, &to_ns, err);

	if (r < 0)
		return r;
	if (selection && selection->from_ns > 0)
		from_ns = selection->from_ns;
	if (selection && selection->to_ns > 0)
		to_ns = selection->to_ns;
	totals->first_step_ns = from_ns;
	totals->step_ns = step_ns;
	totals->step_count = from_ns && to_ns > from_ns ? (to_ns - from_ns - 1) / step_ns + 1 : 0;
	if (totals->step_count > STORE_MAX_STEPS)
		return error_set(err, -EINVAL, "the range has more than %d steps; make them longer",
		                 STORE_MAX_STEPS);
	totals->all.steps = calloc(totals->step_count + 1, sizeof(int64_t));
	return totals->all.steps ? 0 : error_no_memory(err);
}

static int choose_column(struct tally *tally, const struct series *series, struct error *err)
{
	struct store_totals *totals = tally->totals;
	const char *wanted = tally->request->sample_type ?: totals->sample_type;

	if (tally->type && !text_equal(tally->type, series->type))
		return error_set(err, -EINVAL,
		                 "%s and %s profiles cannot be added up; choose one with --type", tally->type,
		                 series->type);
	for (tally->column = wanted ? 0 : series->default_column; wanted; tally->column++) {
		if (tally->column == series->width)
			return error_set(
				err, -EINVAL,
				"these %s profiles have no sample type '%s'; one that they have is '%s'",
				series->type, wanted, series->columns[series->default_column].type);
		if (text_equal(series->columns[tally->column].type, wanted))
			break;
	}

	struct type_and_unit column = series->columns[tally->column];
	tally->is_state = series->state_columns >> tally->column & 1;
	if (!tally->type &&
	    (!(tally->type = strdup(series->type)) || !(totals->sample_type = strdup(column.type)) ||
	     !(totals->unit = strdup(column.unit))))
		return error_no_memory(err);
	if (!text_equal(totals->unit, column.unit))
		return error_set(err, -EINVAL, "%s in %s and in %s cannot be added up; narrow the selection",
		                 column.type, totals->unit, column.unit);
	return 0;
}

static int add_group(struct tally *tally, const struct record *record, struct error *err)
{
	const struct totals_request *request = tally->request;
	struct store_totals *totals = tally->totals;
	struct kept_labels kept = { request->keys, request->key_count, request->per_instance };

	if (array_push(&totals->groups, (struct totals_group){ 0 }) < 0)
		return error_no_memory(err);

	struct totals_group *group = &totals->groups.items[totals->groups.count - 1];
	if (request->per_instance) {
		group->pid = record->pid;
		group->process_start_ns = record->process_start_ns;
	}
	array_each(label, &record->series->labels)
		if (kept_labels_have(&kept, label->key) &&
		    labels_set(&group->labels, label->key, label->value) < 0)
			return error_no_memory(err);
	if (!request->steps_per_group || !totals->step_ns)
		return 0;
	if (totals->groups.count * totals->step_count * sizeof(int64_t) > MAX_STEP_BYTES)
		return error_set(err, -E2BIG, "too many groups over time; narrow the selection");
	group->steps = calloc(totals->step_count + 1, sizeof(int64_t));
	return group->steps ? 0 : error_no_memory(err);
}

static void encode_group_key(struct tally *tally, const struct record *record)
{
	const struct totals_request *request = tally->request;
	struct buffer *key = &tally->key;

	buffer_truncate(key, 0);
	append_signed(key, request->per_instance ? record->pid : 0);
	append_signed(key, request->per_instance ? record->process_start_ns : 0);
	if (request->per_instance)
		labels_encode(&record->series->labels, key);
	for (size_t i = 0; i < request->key_count; i++) {
		const char *value = labels_get(&record->series->labels, request->keys[i]) ?: "";

		buffer_append(key, value, strlen(value) + 1);
	}
}

static int find_group(struct tally *tally, const struct record *record, struct error *err)
{
	uintptr_t number = (uintptr_t)map_get(&tally->groups_by_series, record->series->id);
	int r;

	if (!number) {
		encode_group_key(tally, record);
		number = tally->key.failed
		                 ? 0
		                 : intern_add(&tally->group_keys, tally->key.bytes, tally->key.size);
		if (!number || (!tally->request->per_instance &&
		                map_put(&tally->groups_by_series, record->series->id, (void *)number) < 0))
			return error_no_memory(err);
		if (number > tally->totals->groups.count && (r = add_group(tally, record, err)) < 0)
			return r;
	}
	tally->group = &tally->totals->groups.items[number - 1];
	return 0;
}

static void add_reading(int64_t *sum, int64_t *sum_ns, int64_t value, int64_t time_ns)
{
	if (time_ns >= *sum_ns)
		*sum = time_ns == *sum_ns ? saturating_add(*sum, value) : value;
	*sum_ns = max(*sum_ns, time_ns);
}

static void add_to_group(struct tally *tally, struct totals_group *group, const struct record_point *point)
{
	const struct store_totals *totals = tally->totals;
	int64_t value = point->totals[tally->column];

	group->from_ns = group->profile_count++ ? min(group->from_ns, point->time_ns) : point->time_ns;
	group->to_ns = max(group->to_ns, saturating_add(point->time_ns, point->duration_ns));
	add_reading(&group->total, &group->total_ns, value, tally->is_state ? point->time_ns : 0);
	if (!group->steps || point->time_ns < totals->first_step_ns)
		return;

	size_t step = (point->time_ns - totals->first_step_ns) / totals->step_ns;
	if (step >= totals->step_count)
		return;
	if (!tally->is_state)
		group->steps[step] = saturating_add(group->steps[step], value);
	else if (group->steps_ns || (group->steps_ns = calloc(totals->step_count, sizeof(int64_t))))
		add_reading(&group->steps[step], &group->steps_ns[step], value, point->time_ns);
	else
		tally->is_out_of_memory = true;
}

static void add_point(const struct record_point *point, void *context)
{
	struct tally *tally = context;

	add_to_group(tally, tally->group, point);
	add_to_group(tally, &tally->totals->all, point);
}

static int add_record(struct scan *scan, struct record *record, struct error *err)
{
	struct tally *tally = scan->context;
	int r = record_is_selected(scan, record, err);

	if (r <= 0 || (r = choose_column(tally, record->series, err)) < 0 ||
	    (r = find_group(tally, record, err)) < 0)
		return r;
	r = record_each_point(scan, record, add_point, tally, err);
	return tally->is_out_of_memory ? error_no_memory(err) : r;
}

static int by_total(const void *left, const void *right)
{
	const struct totals_group *a = left, *b = right;

	return compare(b->total, a->total) ?: compare(a->pid, b->pid) ?: compare(a->from_ns, b->from_ns);
}

int store_totals(struct store_reader *reader, const struct selection *selection,
                 const struct totals_request *request, struct store_totals *ret, struct error *err)
{
	scoped_value(tally_done) struct tally tally = { .request = request, .totals = ret };
	struct scan scan = {
		.reader = reader,
		.selection = selection,
		.rollups = ROLLUPS_FOR_POINTS,
		.visit = add_record,
		.context = &tally,
	};

	*ret = (struct store_totals){ 0 };

	int r = request->step_ns > 0 ? plan_steps(reader, selection, request->step_ns, ret, err) : 0;
	if (r < 0 || (r = scan_run(&scan, err)) < 0) {
		store_totals_done(ret);
		return r;
	}
	array_sort(&ret->groups, by_total);
	return 0;
}
