/* Grafana Pyroscope's push API, within the server's default limits. */
#include <ctype.h>

#include "base/clock.h"
#include "base/text.h"
#include "profile/pprof.h"
#include "pyroscope.pb-c.h"
#include "ship/protocol.h"

/* Uncompressed. The server's rate limiter never passes more than 2 MiB at once. */
#define MAX_PROFILE_BYTES MIB

enum {
	MAX_SAMPLES = 16000,
	MAX_LABELS = 24, /* of 30: the server adds its own for the type */
	MAX_NAME_BYTES = 1024,
	MAX_VALUE_BYTES = 2048,
};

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

/* Makes it a Prometheus label name. */
static void make_name(char name[MAX_NAME_BYTES + 1], const char *text)
{
	snprintf(name, MAX_NAME_BYTES + 1, "%s%s", !*text || isdigit((unsigned char)*text) ? "_" : "", text);
	for (unsigned char *c = (unsigned char *)name; *c; c++)
		if (*c >= 128 || !isalnum(*c))
			*c = '_';
}

/* Of labels that end up with one name, the first stays. */
static int add_label(struct labels *labels, const char *key, const char *value)
{
	char name[MAX_NAME_BYTES + 1], shortened[MAX_VALUE_BYTES + 1];

	make_name(name, key);
	snprintf(shortened, sizeof(shortened), "%s", value);
	return labels->count == MAX_LABELS || labels_get(labels, name) ? 0
	                                                               : labels_set(labels, name, shortened);
}

static int make_labels(const struct shipment *shipment, struct labels *labels)
{
	/* The first to go in are the last to be left out. */
	static const char *const vital[] = { "service_name", "host", "comm", "exe", "pod", "container_id" };
	char metric[MAX_NAME_BYTES + 1];

	make_name(metric, metric_name(shipment->type));

	int r = labels_set(labels, "__name__", metric) ?: labels_set(labels, "__delta__", "false");
	for (size_t i = 0; r == 0 && i < COUNT_OF(vital); i++)
		r = add_label(labels, vital[i], labels_get(shipment->labels, vital[i]) ?: "");
	array_each(label, shipment->labels)
		r = r ?: add_label(labels, label->key, label->value);
	return r;
}

/* A sample type with a hyphen, as perf events have, makes the server refuse the profile. */
static void mend_type(struct profile *profile, uint32_t *type)
{
	char name[MAX_NAME_BYTES + 1];

	make_name(name, profile_string(profile, *type));
	*type = *type ? profile_add_string(profile, name) : 0;
}

static int encode_profile(const struct shipment *shipment, struct buffer *out, struct error *err)
{
	struct profile *profile = shipment->profile;
	int r;

	if (profile_sample_count(profile) > MAX_SAMPLES)
		return error_set(err, -EFBIG, "the profile has more than %d samples", MAX_SAMPLES);
	for (unsigned i = 0; i < profile->type_count; i++)
		mend_type(profile, &profile->types[i].type);
	mend_type(profile, &profile->period_type.type);
	mend_type(profile, &profile->default_type);

	/* The server can keep just one of several profiles with equal labels and time. */
	profile->time_ns = (int64_t)((uint64_t)profile->time_ns + shipment->part * MILLISECOND_NS);

	if ((r = profile_check(profile, err)) < 0 ||
	    (r = pprof_encode(profile, PPROF_GZIP_FAST, out, err)) < 0)
		return r;

	/* A gzip stream ends with its uncompressed size. */
	uint32_t plain_size;
	memcpy(&plain_size, out->bytes + out->size - sizeof(plain_size), sizeof(plain_size));
	if (le32toh(plain_size) > MAX_PROFILE_BYTES)
		return error_set(err, -EFBIG, "the profile is larger than %d MiB",
		                 (int)(MAX_PROFILE_BYTES / MIB));
	return 0;
}

static int encode_push(const struct shipment *shipment, struct buffer *out, struct error *err)
{
	scoped_value(labels_done) struct labels labels = { 0 };
	scoped_value(buffer_done) struct buffer pprof = { 0 };
	int r = encode_profile(shipment, &pprof, err);

	if (r < 0)
		return r;
	if (make_labels(shipment, &labels) < 0)
		return error_no_memory(err);

	Pyroscope__Label pairs[MAX_LABELS], *pair_list[MAX_LABELS];
	for (size_t i = 0; i < labels.count; i++) {
		pyroscope__label__init(&pairs[i]);
		pairs[i].name = labels.items[i].key;
		pairs[i].value = labels.items[i].value;
		pair_list[i] = &pairs[i];
	}

	Pyroscope__Profile profile = PYROSCOPE__PROFILE__INIT, *profile_list = &profile;
	profile.pprof = (ProtobufCBinaryData){ pprof.size, pprof.bytes };

	Pyroscope__Series series = PYROSCOPE__SERIES__INIT, *series_list = &series;
	series.n_labels = labels.count;
	series.labels = pair_list;
	series.n_profiles = 1;
	series.profiles = &profile_list;

	/* One series a request: the server keeps the good part of a batch that it refuses. */
	Pyroscope__Push push = PYROSCOPE__PUSH__INIT;
	push.n_series = 1;
	push.series = &series_list;

	uint8_t *body = buffer_extend(out, pyroscope__push__get_packed_size(&push));
	if (!body)
		return error_no_memory(err);
	pyroscope__push__pack(&push, body);
	return 0;
}

const struct protocol pyroscope_protocol = {
	.name = "pyroscope",
	.path = "/push.v1.PusherService/Push",
	.content_type = "application/proto",
	.encode = encode_push,
};
