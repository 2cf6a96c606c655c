/* Google Cloud Profiler's CreateOfflineProfile, as JSON. */
#include <ctype.h>
#include <inttypes.h>

#include "base/arith.h"
#include "base/base64.h"
#include "base/clock.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "ship/protocols/extract.h"
#include "ship/protocols/series.h"
#include "ship/protocols/wire.h"

/* No limit is published. This is generous, as the service takes each part for a whole profile. */
#define MAX_BYTES (8 * MIB)
#define RETENTION_NS (30 * DAY_NS)
#define LOWER_CASE_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"

enum {
	MIN_PROJECT_BYTES = 6,
	MAX_PROJECT_BYTES = 63,
	MAX_TARGET_BYTES = 255,
	MAX_NAME_BYTES = 63,
	MAX_VALUE_BYTES = 512,
	MAX_LABEL_BYTES = 1024, /* all names and values together */
	MAX_SAMPLE_LABELS = 16,
};

enum columns {
	ALL_COLUMNS,
	SNAPSHOT_COLUMNS,
	SUM_COLUMNS,
};

/* The service has no place for offcpu or calls, and would add block to mutex. */
static const struct form {
	const char *type, *profile_type;
	enum columns columns;
} forms[] = {
	{ "cpu", "CPU" },
	{ "wall", "WALL" },
	{ "heap", "HEAP", SNAPSHOT_COLUMNS },
	{ "heap", "HEAP_ALLOC", SUM_COLUMNS },
	{ "goroutine", "THREADS" },
	{ "mutex", "CONTENTION" },
};

static const struct form *find_form(const char *type, unsigned index)
{
	for (size_t i = 0; i < COUNT_OF(forms); i++)
		if (text_equal(forms[i].type, type) && index-- == 0)
			return &forms[i];
	return NULL;
}

static unsigned form_count(const char *type)
{
	unsigned count = 0;

	while (find_form(type, count))
		count++;
	return count;
}

static bool is_project_id(const char *text)
{
	size_t length = strlen(text);

	return length >= MIN_PROJECT_BYTES && length <= MAX_PROJECT_BYTES &&
	       strspn(text, LOWER_CASE_AND_DIGITS "-:.") == length && islower((unsigned char)text[0]) &&
	       isalnum((unsigned char)text[length - 1]);
}

static int resolve(const struct protocol_options *options, struct route *route, struct error *err)
{
	char path[sizeof(route->path)];

	if (options->transport == TRANSPORT_GRPC)
		return error_set(err, -EINVAL,
		                 "transport: cloud-profiler is reached over http; leave it out");
	if (!options->project)
		return error_set(err, -EINVAL,
		                 "project: cloud-profiler needs the ID of a Google Cloud project");
	if (!is_project_id(options->project))
		return error_set(
			err, -EINVAL,
			"project: '%s' is not a project ID; use the one like my-project-123, not the "
			"name or the number",
			options->project);
	snprintf(route->project, sizeof(route->project), "%s", options->project);
	snprintf(path, sizeof(path), "/v2/projects/%s/profiles:createOffline", options->project);
	wire_use_http(route, path, "Content-Type: application/json", COMPRESSION_NONE);
	route->max_bytes = MAX_BYTES;
	route->max_age_ns = RETENTION_NS;
	return 0;
}

/* Lower case, with '-' for what is not allowed, and a letter or digit at each end. It may come out empty. */
static void make_name(char *name, size_t size, const char *text, const char *allowed)
{
	size_t length = 0;

	for (; *text && length < size - 1; text++) {
		char c = (char)tolower((unsigned char)*text);

		if (length || strchr(LOWER_CASE_AND_DIGITS, c))
			name[length++] = strchr(allowed, c) ? c : '-';
	}
	while (length && !isalnum((unsigned char)name[length - 1]))
		length--;
	name[length] = 0;
}

/* New deployments have a daily quota, so only what the service's own page selects by goes into one. */
static bool is_deployment_label(const char *name)
{
	return text_equal(name, "version") || text_equal(name, "zone") || text_equal(name, "region") ||
	       text_equal(name, "language");
}

struct cloud_labels {
	struct labels labels;
	size_t bytes;
};

static int add_label(void *context, const char *key, const char *value)
{
	struct cloud_labels *cloud = context;
	char name[MAX_NAME_BYTES + 1], shortened[MAX_VALUE_BYTES + 1];

	make_name(name, sizeof(name), key, LOWER_CASE_AND_DIGITS "-");
	series_shorten(shortened, sizeof(shortened), value);

	size_t bytes = cloud->bytes + strlen(name) + strlen(shortened);
	if (!*name || text_equal(key, "service_name") || labels_get(&cloud->labels, name) ||
	    bytes > MAX_LABEL_BYTES)
		return 0;
	cloud->bytes = bytes;
	return labels_set(&cloud->labels, name, shortened);
}

static int make_labels(const struct labels *labels, struct cloud_labels *cloud)
{
	int r = 0;

	array_each(label, labels)
		if (is_deployment_label(label->key))
			r = r ?: add_label(cloud, label->key, label->value);
	return r ?: series_each_by_rank(labels, add_label, cloud);
}

static void put_labels(struct json_writer *json, const struct labels *labels, bool of_deployment)
{
	jw_begin_object(jw_key(json, "labels"));
	array_each(label, labels)
		if (is_deployment_label(label->key) == of_deployment)
			jw_string(jw_key(json, label->key), label->value);
	jw_end_object(json);
}

static void put_metadata(struct json_writer *json, const struct route *route, const struct shipment *shipment)
{
	struct cloud_labels cloud = { 0 };
	int64_t duration_ns = max(shipment->profile->duration_ns, INT64_C(0));
	char target[MAX_TARGET_BYTES + 1], duration[32];

	json->out->failed |= make_labels(shipment->labels, &cloud) < 0;
	make_name(target, sizeof(target), labels_get(shipment->labels, "service_name") ?: "",
	          LOWER_CASE_AND_DIGITS "-_.");
	snprintf(duration, sizeof(duration), "%" PRId64 ".%09" PRId64 "s", duration_ns / SECOND_NS,
	         duration_ns % SECOND_NS);

	jw_begin_object(jw_key(json, "deployment"));
	jw_string(jw_key(json, "projectId"), route->project);
	jw_string(jw_key(json, "target"), *target ? target : "unknown_service");
	put_labels(json, &cloud.labels, true);
	jw_end_object(json);
	put_labels(json, &cloud.labels, false);
	jw_string(jw_key(json, "duration"), duration);
	labels_done(&cloud.labels);
}

static int write_profile(const struct route *route, const struct shipment *shipment, size_t count,
                         struct buffer *out, struct error *err)
{
	scoped_value(buffer_done) struct buffer pprof = { 0 };
	scoped_value(buffer_done) struct buffer text = { 0 };
	const struct form *form = find_form(shipment->type, shipment->form);
	struct extract extract = extract_whole(shipment->profile);
	struct json_writer json = { .out = out };
	uint64_t plain_bytes = 0;
	int r;

	if (!form)
		return error_set(err, -EBADMSG, "Cloud Profiler has no type for %s profiles", shipment->type);
	if (form->columns == SNAPSHOT_COLUMNS)
		extract.columns &= profile_state_columns(shipment->profile);
	if (form->columns == SUM_COLUMNS)
		extract.columns &= ~profile_state_columns(shipment->profile);
	extract.max_labels = MAX_SAMPLE_LABELS;
	if ((r = extract_encode(shipment->profile, &extract, &pprof, &plain_bytes, err)) < 0 ||
	    (r = wire_check_size(route, plain_bytes, err)) < 0)
		return r;

	base64_encode(pprof.bytes, pprof.size, BASE64_USUAL, &text);
	out->failed |= text.failed;
	jw_begin_object(&json);
	jw_string(jw_key(&json, "profileType"), form->profile_type);
	put_metadata(&json, route, shipment);
	jw_string(jw_key(&json, "profileBytes"), buffer_text(&text));
	jw_end_object(&json);
	return 0;
}

const struct protocol cloud_profiler_protocol = {
	.name = "cloud-profiler",
	.schema = "google.devtools.cloudprofiler.v2",
	.default_url = "https://cloudprofiler.googleapis.com",
	.oauth_scope = "https://www.googleapis.com/auth/monitoring.write",
	.resolve = resolve,
	.form_count = form_count,
	.write = write_profile,
};
