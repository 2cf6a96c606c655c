#include "store/sum.h"

#include "base/text.h"

enum {
	MAX_COMMENTS = 100
};

void sum_done(struct sum *sum)
{
	profile_free(take(sum->profile));
	free(take(sum->type));
	translator_done(&sum->translator);
	stack_sum_done(&sum->stacks);
	array_done(&sum->mapping_weights);
	array_done(&sum->labels);
}

static int describe(int code, struct error *err)
{
	if (code == -E2BIG)
		return error_set(err, code,
		                 "the selection has too many distinct stacks to add up; narrow it by time or "
		                 "by label");
	if (code == -EBADMSG)
		return error_set(err, code, "a stored profile is damaged");
	return code < 0 ? error_no_memory(err) : 0;
}

static int start_profile(struct sum *sum, const struct series *series, struct error *err)
{
	struct profile *profile = sum->profile = profile_new();

	if (!profile || !(sum->type = strdup(series->type)))
		return error_no_memory(err);
	for (unsigned i = 0; i < series->width; i++)
		profile_add_type(profile, series->columns[i].type, series->columns[i].unit);
	profile->period_type.type = profile_add_string(profile, series->period_type.type);
	profile->period_type.unit = profile_add_string(profile, series->period_type.unit);
	profile->default_type = profile_add_string(profile, series->default_type);
	profile->time_ns = INT64_MAX;
	return 0;
}

static int check_mergeable(const struct sum *sum, const struct series *series, struct error *err)
{
	const struct profile *profile = sum->profile;
	bool same = profile->type_count == series->width;

	if (!text_equal(sum->type, series->type))
		return error_set(err, -EINVAL, "%s and %s profiles cannot be merged; choose one with --type",
		                 sum->type, series->type);
	for (unsigned i = 0; same && i < series->width; i++)
		same = text_equal(profile_string(profile, profile->types[i].type), series->columns[i].type) &&
		       text_equal(profile_string(profile, profile->types[i].unit), series->columns[i].unit);
	return same ? 0
	            : error_set(err, -EINVAL,
	                        "%s profiles with different sample types cannot be merged; narrow the "
	                        "selection",
	                        sum->type);
}

/* The segment may have grown. */
void sum_begin_scan(struct sum *sum)
{
	sum->segment = -1;
}

static int enter_segment(struct sum *sum, const struct dictionary *dictionary)
{
	if (sum->segment == dictionary->segment && sum->translator.profile)
		return 0;
	sum->segment = dictionary->segment;
	translator_done(&sum->translator);

	int r = translator_init(&sum->translator, dictionary, sum->profile);
	return r == 0 && sum->large ? stack_sum_enter_segment(&sum->stacks, dictionary) : r;
}

static int add_header(struct sum *sum, const struct body *body)
{
	struct translator *translator = &sum->translator;

	array_each(comment, &body->comments)
		if (sum->profile->comments.count < MAX_COMMENTS)
			profile_add_comment(
				sum->profile,
				profile_string(sum->profile, translate_string(translator, *comment)));
	array_each(placement, &body->placements)
		translate_mapping(translator, *placement);

	uint32_t main = translate_mapping(translator, (struct placement){ .mapping = body->main_mapping });
	while (sum->mapping_weights.count <= main)
		if (array_push(&sum->mapping_weights, 0) < 0)
			return -ENOMEM;
	sum->mapping_weights.items[main] =
		saturating_add(sum->mapping_weights.items[main], max(body_total(body, 0), INT64_C(1)));
	return translator->damaged ? -EBADMSG : 0;
}

/* Leaves the kept profile labels in `sum->labels`. */
static int gather_profile_labels(struct sum *sum, const struct series *series)
{
	sum->labels.count = 0;
	array_each(label, &series->labels) {
		if (sum->only_sample_labels || !kept_labels_have(sum->kept, label->key))
			continue;

		struct profile_label kept = { .key = profile_add_string(sum->profile, label->key) };
		kept.text = profile_add_string(sum->profile, label->value);
		if (array_push(&sum->labels, kept) < 0)
			return -ENOMEM;
	}
	return 0;
}

/* Makes a label set of `sum->labels` and the group's kept labels, and leaves `sum->labels` as it was. */
static uint32_t make_label_set(struct sum *sum, const struct series *series, const struct body *body,
                               const struct sample_group *group)
{
	size_t shared = sum->labels.count, count = shared;

	if (!sum->kept)
		return 0;
	if (array_reserve(&sum->labels, 2 * shared + group->label_count + 1) < 0) {
		sum->profile->failed = true;
		return 0;
	}

	struct profile_label *set =
		memcpy(sum->labels.items + shared, sum->labels.items, shared * sizeof(*set));
	for (size_t i = 0; i < group->label_count; i++) {
		const struct stored_label *label = &body->labels.items[group->first_label + i];
		const char *key = dictionary_string(sum->translator.dictionary, label->key);

		if (!kept_labels_have(sum->kept, key) ||
		    (!sum->only_sample_labels && labels_get(&series->labels, key)))
			continue;
		set[count] = (struct profile_label){ .key = translate_string(&sum->translator, label->key),
			                             .number = label->number };
		*(label->kind == LABEL_TEXT ? &set[count].text : &set[count].unit) =
			translate_string(&sum->translator, label->text);
		count++;
	}
	return profile_add_labels(sum->profile, set, count);
}

static int add_sample(struct sum *sum, uint32_t labels, uint32_t leaf, const int64_t *values)
{
	uint32_t stack;

	if (sum->shard_count && leaf % sum->shard_count != sum->shard)
		return 0;

	int r = translate_stack(&sum->translator, leaf, &stack);
	if (r == 0)
		profile_add_sample(sum->profile, (struct profile_sample){ stack, labels }, values);
	return r;
}

static int add_group(struct sum *sum, const struct series *series, const struct body *body,
                     const struct sample_group *group)
{
	uint32_t labels = make_label_set(sum, series, body, group);
	int r = 0;

	if (sum->large)
		return stack_sum_add(&sum->stacks, &sum->translator, body, group, labels);
	for (size_t i = group->first_sample; r == 0 && i < group->first_sample + group->sample_count; i++)
		r = add_sample(sum, labels, body->nodes.items[i], &body->values.items[i * body->width]);
	return r;
}

static void clear_columns(struct body *body, uint32_t columns)
{
	for (size_t i = 0; columns && i < body->values.count; i++)
		if (columns >> i % body->width & 1)
			body->values.items[i] = 0;
}

static int add_body(struct sum *sum, const struct series *series, struct store_reader *reader)
{
	const struct body *body = &reader->body;

	/* A group's last node is its highest. */
	array_each(group, &body->groups)
		if (group->sample_count && body->nodes.items[group->first_sample + group->sample_count - 1] >
		                                   reader->dictionary.nodes.count)
			return -EBADMSG;

	int r = enter_segment(sum, &reader->dictionary);
	sum->translator.damaged = false;
	if (r < 0 || (r = add_header(sum, body)) < 0 || (r = gather_profile_labels(sum, series)) < 0)
		return r;
	if (!(~sum->left_out_columns & ((1U << series->width) - 1)))
		return 0;
	clear_columns(&reader->body, sum->left_out_columns);
	array_each(group, &body->groups)
		if (!group->excluded && (r = add_group(sum, series, body, group)) < 0)
			return r;
	return 0;
}

static void extend_time(const struct record_point *point, void *context)
{
	struct sum *sum = context;

	sum->profile->time_ns = min(sum->profile->time_ns, point->time_ns);
	sum->end_ns = max(sum->end_ns, saturating_add(point->time_ns, point->duration_ns));
}

int sum_add(struct sum *sum, struct scan *scan, struct record *record, struct error *err)
{
	int r = record_read_body(scan, record, err);

	if (r <= 0 || (r = record_read_frames(scan, record, err)) < 0)
		return r;
	r = sum->profile ? check_mergeable(sum, record->series, err)
	                 : start_profile(sum, record->series, err);
	if (r < 0 || (r = describe(add_body(sum, record->series, scan->reader), err)) < 0)
		return r;
	sum->profile->period = max(sum->profile->period, record->period);
	if (sum->profile->time_ns <= record->segment_start_ns && sum->end_ns >= record->segment_end_ns)
		return 0; /* spares most roll-ups the reading of their timelines */
	return record_each_point(scan, record, extend_time, sum, err);
}

int sum_finish(struct sum *sum, struct profile **ret, struct error *err)
{
	struct profile *profile = sum->profile;
	int64_t heaviest = 0;

	if (!profile || profile->time_ns > sum->end_ns)
		return error_set(
			err, -ENODATA,
			"no stored profile matches the selection; 'everprof list' shows what there is");
	profile->duration_ns = sum->end_ns - profile->time_ns;
	for (size_t id = 1; id < sum->mapping_weights.count; id++) {
		if (sum->mapping_weights.items[id] > heaviest) {
			heaviest = sum->mapping_weights.items[id];
			profile->main_mapping = id;
		}
	}
	stack_sum_finish(&sum->stacks, profile);

	int r = profile_check(profile, err);
	if (r < 0)
		return r;
	*ret = take(sum->profile);
	return 0;
}
