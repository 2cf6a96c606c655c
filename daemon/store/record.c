/* What a scan's visitor can ask of a record. */
#include "store/scan.h"

#include <inttypes.h>

#include "base/text.h"

static int unreadable(int code, struct error *err)
{
	return code == -ENOMEM ? error_no_memory(err)
	                       : error_set(err, -EBADMSG, "a stored profile is damaged");
}

/* Up to the year 2116, and 36 years long. A reader may add a few of these without overflow. */
static bool has_sound_times(const struct record_point *point)
{
	return (uint64_t)point->time_ns < UINT64_C(1) << 62 && (uint64_t)point->duration_ns < UINT64_C(1)
	                                                                                              << 60;
}

const char *stored_label_value(const struct dictionary *dictionary, const struct stored_label *label,
                               char digits[24])
{
	if (label->kind != LABEL_NUMBER)
		return label->kind == LABEL_TEXT ? dictionary_string(dictionary, label->text) : "";
	snprintf(digits, 24, "%" PRId64, label->number);
	return digits;
}

static bool group_matches(const struct store_reader *reader, const struct sample_group *group,
                          const struct matcher *matcher)
{
	char digits[24];

	for (size_t i = 0; i < group->label_count; i++) {
		const struct stored_label *label = &reader->body.labels.items[group->first_label + i];

		if (text_equal(dictionary_string(&reader->dictionary, label->key), matcher->key))
			return matcher_accepts(matcher,
			                       stored_label_value(&reader->dictionary, label, digits));
	}
	return matcher_accepts(matcher, "");
}

static int load_dictionary(struct scan *scan, const struct record *record, bool frames, struct error *err)
{
	struct store_reader *reader = scan->reader;
	bool *loaded = frames ? &scan->has_frames : &scan->has_strings;
	int r = *loaded ? 0
	                : dictionary_load(&reader->dictionary, &reader->db, &reader->codec, record->segment,
	                                  frames, err);

	*loaded = r >= 0;
	return r;
}

int record_read_frames(struct scan *scan, const struct record *record, struct error *err)
{
	return load_dictionary(scan, record, true, err);
}

static int decode_body(struct scan *scan, const struct record *record, struct error *err)
{
	struct store_reader *reader = scan->reader;
	struct body *body = &reader->body;
	int r = load_dictionary(scan, record, false, err);

	if (r < 0)
		return r;
	if ((r = block_decompress(&reader->codec, statement_bytes(record->row, COLUMN_BODY),
	                          &reader->plain)) < 0 ||
	    (r = body_decode(body, record->series->width,
	                     cursor_over(reader->plain.bytes, reader->plain.size))) < 0)
		return unreadable(r, err);
	array_each(label, &body->labels)
		if (max(label->key, label->text) > dictionary_count(&reader->dictionary, TABLE_STRINGS))
			return unreadable(-EBADMSG, err);
	array_each(group, &body->groups)
		for (uint64_t open = record->sample_matchers; open && !group->excluded; open &= open - 1)
			group->excluded = !group_matches(
				reader, group, &scan->selection->matchers.items[__builtin_ctzll(open)]);
	return 0;
}

int record_read_body(struct scan *scan, struct record *record, struct error *err)
{
	int r = record->has_body ? 0 : decode_body(scan, record, err);

	if (r < 0)
		return r;
	record->has_body = true;
	array_each(group, &scan->reader->body.groups)
		if (!group->excluded)
			return true;
	return !record->sample_matchers;
}

int record_is_selected(struct scan *scan, struct record *record, struct error *err)
{
	return record->sample_matchers ? record_read_body(scan, record, err) : true;
}

static int read_point(struct scan *scan, struct record *record, struct record_point *ret, struct error *err)
{
	struct cursor totals = statement_bytes(record->row, COLUMN_TOTALS);
	int r = record_is_selected(scan, record, err);

	if (r < 0)
		return r;
	ret->time_ns = sqlite3_column_int64(record->row, COLUMN_TIME);
	ret->duration_ns = sqlite3_column_int64(record->row, COLUMN_DURATION);
	for (unsigned i = 0; i < record->series->width; i++)
		ret->totals[i] =
			record->sample_matchers ? body_total(&scan->reader->body, i) : read_signed(&totals);
	return totals.overrun || !has_sound_times(ret) ? unreadable(-EBADMSG, err) : 0;
}

int record_each_point(struct scan *scan, struct record *record,
                      void (*add)(const struct record_point *point, void *context), void *context,
                      struct error *err)
{
	struct store_reader *reader = scan->reader;
	struct record_point point = { 0 };
	int r;

	if (record->sequence) {
		if ((r = read_point(scan, record, &point, err)) == 0)
			add(&point, context);
		return r;
	}
	if ((r = block_decompress(&reader->codec, statement_bytes(record->row, COLUMN_TOTALS),
	                          &reader->plain)) < 0)
		return unreadable(r, err);
	for (struct cursor in = cursor_over(reader->plain.bytes, reader->plain.size); in.left;) {
		point.time_ns = saturating_add(point.time_ns, read_signed(&in));
		point.duration_ns = read_signed(&in);
		for (unsigned i = 0; i < record->series->width; i++)
			point.totals[i] = read_signed(&in);
		if (in.overrun || !has_sound_times(&point))
			return unreadable(-EBADMSG, err);
		add(&point, context);
	}
	return 0;
}

int record_to_entry(struct scan *scan, struct record *record, struct store_entry *ret, struct error *err)
{
	struct record_point point = { 0 };
	int r = read_point(scan, record, &point, err);

	if (r < 0)
		return r;
	*ret = (struct store_entry){
		.sequence = record->sequence,
		.type = strdup(record->series->type),
		.pid = record->pid,
		.process_start_ns = record->process_start_ns,
		.time_ns = point.time_ns,
		.duration_ns = point.duration_ns,
		.total = point.totals[record->series->default_column],
		.unit = strdup(record->series->columns[record->series->default_column].unit),
	};
	if (!ret->type || !ret->unit || labels_set_all(&ret->labels, &record->series->labels) < 0) {
		store_entry_done(ret);
		return error_no_memory(err);
	}
	text_make_utf8(ret->type);
	return 0;
}
