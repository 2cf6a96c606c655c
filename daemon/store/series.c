#include "store/series.h"

#include "base/text.h"
#include "profile/state_column.h"
#include "store/block.h"

static void append_text(struct buffer *out, const char *text)
{
	buffer_append(out, text, strlen(text) + 1);
}

static void append_value_type(struct buffer *out, const struct profile *profile, struct value_type type)
{
	append_text(out, profile_string(profile, type.type));
	append_text(out, profile_string(profile, type.unit));
}

void series_encode_layout(const struct profile *profile, struct buffer *out)
{
	scoped_value(labels_done) struct labels keys = { 0 }; /* as a sorted set */

	append_value_type(out, profile, profile->period_type);
	append_text(out, profile_string(profile, profile->default_type));
	buffer_append_uleb128(out, profile->type_count);
	for (unsigned i = 0; i < profile->type_count; i++)
		append_value_type(out, profile, profile->types[i]);

	for (uint32_t set = 1; set <= profile_label_set_count(profile); set++) {
		size_t count;
		const struct profile_label *labels = profile_labels(profile, set, &count);

		for (size_t i = 0; i < count; i++) {
			const char *key = profile_string(profile, labels[i].key);

			if (!labels_get(&keys, key) && labels_set(&keys, key, key) < 0)
				out->failed = true;
		}
	}
	array_each(label, &keys)
		append_text(out, label->key);
}

static struct type_and_unit read_value_type(struct cursor *in)
{
	const char *type = cursor_text(in);

	return (struct type_and_unit){ type, cursor_text(in) };
}

static int decode_layout(struct series *series, struct cursor in)
{
	series->period_type = read_value_type(&in);
	series->default_type = cursor_text(&in);
	series->width = read_at_most(&in, PROFILE_MAX_VALUES);
	series->default_column = series->width - 1;
	for (unsigned i = 0; i < series->width; i++) {
		series->columns[i] = read_value_type(&in);
		series->state_columns |= (uint32_t)sample_type_is_state(series->columns[i].type) << i;
		if (*series->default_type && text_equal(series->columns[i].type, series->default_type))
			series->default_column = i;
	}
	while (in.left)
		if (array_push(&series->sample_keys, cursor_text(&in)) < 0)
			return -ENOMEM;
	return in.overrun || !series->width ? -EBADMSG : 0;
}

static int decode(struct series *series, sqlite3_stmt *row)
{
	struct cursor type = statement_bytes(row, 0), labels = statement_bytes(row, 1);
	struct cursor layout = statement_bytes(row, 2);

	buffer_append(&series->text, type.next, type.left);
	buffer_append(&series->text, "", 1);
	buffer_append(&series->text, layout.next, layout.left);
	if (series->text.failed)
		return -ENOMEM;
	series->type = buffer_text(&series->text);

	while (labels.left) {
		const char *key = cursor_text(&labels);

		if (labels_set(&series->labels, key, cursor_text(&labels)) < 0)
			return -ENOMEM;
	}
	if (labels.overrun)
		return -EBADMSG;
	return decode_layout(series, cursor_over(series->text.bytes + type.left + 1, layout.left));
}

int series_read(struct database *db, int64_t id, struct series *ret, struct error *err)
{
	scoped(sqlite3_reset) sqlite3_stmt *row =
		database_query(db, "SELECT type, labels, layout FROM series WHERE id = ?", id);
	int r = statement_step(db, row, err);

	*ret = (struct series){ .id = id };
	if (r < 0)
		return r;
	r = r ? decode(ret, row) : -EBADMSG;
	if (r < 0)
		series_done(ret);
	return r < 0 ? error_code(err, r, "reading series %lld", (long long)id) : 0;
}

void series_done(struct series *series)
{
	labels_done(&series->labels);
	array_done(&series->sample_keys);
	buffer_done(&series->text);
}

bool series_has_sample_key(const struct series *series, const char *key)
{
	array_each(known, &series->sample_keys)
		if (text_equal(*known, key))
			return true;
	return false;
}
