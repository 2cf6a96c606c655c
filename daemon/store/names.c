/* The reader's lists of types, label keys and label values. */
#include "base/text.h"
#include "store/scan.h"

enum {
	MAX_NAMES = 10000
};

struct census {
	const char *key;
	struct intern names;
	bool failed;
};

void store_names_done(struct store_names *names)
{
	array_each(name, names)
		free(*name);
	array_done(names);
}

static void note(struct census *census, const char *name)
{
	if (*name && intern_count(&census->names) < MAX_NAMES)
		census->failed |= !intern_add(&census->names, name, strlen(name) + 1);
}

static int note_type(struct scan *scan, struct record *record, struct error *err)
{
	int r = record_is_selected(scan, record, err);

	if (r > 0)
		note(scan->context, record->series->type);
	return min(r, 0);
}

static int note_keys(struct scan *scan, struct record *record, struct error *err)
{
	int r = record_is_selected(scan, record, err);

	if (r <= 0)
		return r;
	array_each(label, &record->series->labels)
		note(scan->context, label->key);
	array_each(key, &record->series->sample_keys)
		note(scan->context, *key);
	return 0;
}

static void note_sample_values(struct census *census, const struct store_reader *reader)
{
	char digits[24];

	array_each(group, &reader->body.groups) {
		for (size_t i = 0; !group->excluded && i < group->label_count; i++) {
			const struct stored_label *label = &reader->body.labels.items[group->first_label + i];

			if (text_equal(dictionary_string(&reader->dictionary, label->key), census->key))
				note(census, stored_label_value(&reader->dictionary, label, digits));
		}
	}
}

static int note_values(struct scan *scan, struct record *record, struct error *err)
{
	struct census *census = scan->context;
	const char *value = labels_get(&record->series->labels, census->key);
	bool in_samples = !value && series_has_sample_key(record->series, census->key);
	int r = in_samples ? record_read_body(scan, record, err) : record_is_selected(scan, record, err);

	if (r <= 0)
		return r;
	if (in_samples)
		note_sample_values(census, scan->reader);
	else if (value)
		note(census, value);
	return intern_count(&census->names) < MAX_NAMES ? 0 : SCAN_STOP;
}

static int by_text(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

static int copy_names(const struct census *census, struct store_names *names)
{
	if (census->failed || array_reserve(names, intern_count(&census->names)) < 0)
		return -ENOMEM;
	while (names->count < intern_count(&census->names)) {
		char *name = strdup(intern_bytes(&census->names, names->count + 1));

		if (!name)
			return -ENOMEM;
		text_make_utf8(name);
		names->items[names->count++] = name;
	}
	array_sort(names, by_text);
	return 0;
}

static int collect(struct store_reader *reader, const struct selection *selection, const char *key,
                   int (*visit)(struct scan *scan, struct record *record, struct error *err),
                   struct store_names *ret, struct error *err)
{
	struct census census = { .key = key };
	struct scan scan = {
		.reader = reader,
		.selection = selection,
		.rollups = ROLLUPS_FOR_LABELS,
		.kept = key ? &(struct kept_labels){ .keys = &key, .key_count = 1 } : NULL,
		.visit = visit,
		.context = &census,
	};
	int r = scan_run(&scan, err);

	*ret = (struct store_names){ 0 };
	if (r == 0 && copy_names(&census, ret) < 0) {
		store_names_done(ret);
		r = error_no_memory(err);
	}
	intern_done(&census.names);
	return r;
}

int store_types(struct store_reader *reader, const struct selection *selection, struct store_names *ret,
                struct error *err)
{
	return collect(reader, selection, NULL, note_type, ret, err);
}

int store_label_keys(struct store_reader *reader, const struct selection *selection, struct store_names *ret,
                     struct error *err)
{
	return collect(reader, selection, NULL, note_keys, ret, err);
}

int store_label_values(struct store_reader *reader, const struct selection *selection, const char *key,
                       struct store_names *ret, struct error *err)
{
	return collect(reader, selection, key, note_values, ret, err);
}
