#include "ship/protocols/series.h"

#include <ctype.h>

#include "base/arith.h"
#include "base/text.h"

static const char *metric_name(const char *type)
{
	static const char *const names[][2] = {
		{ "cpu", "process_cpu" },
		{ "offcpu", "off_cpu" },
		{ "heap", "memory" },
	};

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (text_equal(names[i][0], type))
			return names[i][1];
	return type;
}

void series_make_name(char name[SERIES_MAX_NAME_BYTES + 1], const char *text)
{
	snprintf(name, SERIES_MAX_NAME_BYTES + 1, "%s%s", !*text || isdigit((unsigned char)*text) ? "_" : "",
	         text);
	for (unsigned char *c = (unsigned char *)name; *c; c++)
		if (*c >= 128 || !isalnum(*c))
			*c = '_';
}

void series_shorten(char *out, size_t size, const char *text)
{
	size_t length = strnlen(text, size - 1);

	while (length && ((unsigned char)text[length] & 0xc0) == 0x80)
		length--;
	memcpy(out, text, length);
	out[length] = 0;
}

int series_add_label(struct labels *series, const char *key, const char *value)
{
	char name[SERIES_MAX_NAME_BYTES + 1], shortened[SERIES_MAX_VALUE_BYTES + 1];

	series_make_name(name, key);
	series_shorten(shortened, sizeof(shortened), value);
	return text_after(name, "__") || labels_get(series, name) ? 0 : labels_set(series, name, shortened);
}

int series_each_by_rank(const struct labels *labels,
                        int (*add)(void *context, const char *key, const char *value), void *context)
{
	static const char *const vital[] = { "service_name", "host", "comm", "exe", "pod", "container_id" };
	char name[SERIES_MAX_NAME_BYTES + 1];
	int r = 0;

	for (size_t i = 0; r == 0 && i < COUNT_OF(vital); i++) {
		const char *value = labels_get(labels, vital[i]);

		r = value ? add(context, vital[i], value) : 0;
	}
	array_each(label, labels) {
		series_make_name(name, label->key);
		if (text_equal(name, label->key))
			r = r ?: add(context, label->key, label->value);
	}
	array_each(label, labels)
		r = r ?: add(context, label->key, label->value);
	return r;
}

struct limited_labels {
	struct labels *labels;
	size_t limit;
};

static int add_if_room(void *context, const char *key, const char *value)
{
	const struct limited_labels *series = context;

	return series->labels->count < series->limit ? series_add_label(series->labels, key, value) : 0;
}

int series_add_labels(struct labels *series, const struct shipment *shipment, size_t limit)
{
	char metric[SERIES_MAX_NAME_BYTES + 1];

	series_make_name(metric, metric_name(shipment->type));
	return labels_set(series, "__name__", metric)
	               ?: series_each_by_rank(shipment->labels, add_if_room,
	                                      &(struct limited_labels){ series, limit });
}
