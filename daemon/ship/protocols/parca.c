/* Parca's WriteRaw, over gRPC or through its JSON gateway. */
#include "base/arith.h"
#include "base/base64.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "parca.pb-c.h"
#include "ship/protocols/extract.h"
#include "ship/protocols/series.h"
#include "ship/protocols/wire.h"

/* The server takes 64 MiB, but gives a request only 5 seconds to arrive. */
#define MAX_BYTES (4 * MIB)

enum {
	MAX_SHIPMENTS = 64,
	MAX_LABELS = 128,
};

static int resolve(const struct protocol_options *options, struct route *route, struct error *err)
{
	if (options->transport == TRANSPORT_HTTP)
		wire_use_http(route, "/api/profiles/writeraw", "Content-Type: application/json",
		              COMPRESSION_NONE);
	else
		wire_use_grpc(route, "/parca.profilestore.v1alpha1.ProfileStoreService/WriteRaw",
		              COMPRESSION_NONE);
	route->max_shipments = MAX_SHIPMENTS;
	route->max_bytes = MAX_BYTES;
	return 0;
}

struct request {
	const struct route *route;
	struct buffer message;
	struct json_writer json;
	uint64_t plain_bytes;
};

static void request_done(struct request *request)
{
	buffer_done(&request->message);
}

static void put_protobuf_series(struct buffer *out, const struct labels *labels, const struct buffer *pprof)
{
	Parca__Label pairs[MAX_LABELS], *pair_list[MAX_LABELS];
	for (size_t i = 0; i < labels->count; i++) {
		parca__label__init(&pairs[i]);
		pairs[i].name = labels->items[i].key;
		pairs[i].value = labels->items[i].value;
		pair_list[i] = &pairs[i];
	}

	Parca__LabelSet label_set = PARCA__LABEL_SET__INIT;
	label_set.n_labels = labels->count;
	label_set.labels = pair_list;

	Parca__Profile profile = PARCA__PROFILE__INIT, *profile_list = &profile;
	profile.pprof = (ProtobufCBinaryData){ pprof->size, pprof->bytes };

	Parca__Series series = PARCA__SERIES__INIT, *series_list = &series;
	series.label_set = &label_set;
	series.n_profiles = 1;
	series.profiles = &profile_list;

	Parca__WriteRaw request = PARCA__WRITE_RAW__INIT;
	request.n_series = 1;
	request.series = &series_list;
	wire_put_message(out, &request.base);
}

static void put_json_series(struct json_writer *json, const struct labels *labels, const struct buffer *pprof)
{
	scoped_value(buffer_done) struct buffer text = { 0 };

	jw_begin_object(json);
	jw_begin_object(jw_key(json, "labels"));
	jw_begin_array(jw_key(json, "labels"));
	array_each(label, labels) {
		jw_begin_object(json);
		jw_string(jw_key(json, "name"), label->key);
		jw_string(jw_key(json, "value"), label->value);
		jw_end_object(json);
	}
	jw_end_array(json);
	jw_end_object(json);

	base64_encode(pprof->bytes, pprof->size, BASE64_USUAL, &text);
	json->out->failed |= text.failed;
	jw_begin_array(jw_key(json, "samples"));
	jw_begin_object(json);
	jw_string(jw_key(json, "rawProfile"), buffer_text(&text));
	jw_end_object(json);
	jw_end_array(json);
	jw_end_object(json);
}

static int make_labels(const struct shipment *shipment, uint32_t label_set, struct labels *labels)
{
	const struct profile *profile = shipment->profile;
	size_t count;
	const struct profile_label *own = profile_labels(profile, label_set, &count);
	char digits[24];
	int r = series_add_labels(labels, shipment, MAX_LABELS);

	for (size_t i = 0; r == 0 && i < count && labels->count < MAX_LABELS; i++)
		r = series_add_label(labels, profile_string(profile, own[i].key),
		                     label_text(profile, &own[i], digits));
	return r;
}

static int put_series(struct request *request, const struct shipment *shipment, const struct extract *extract,
                      struct error *err)
{
	scoped_value(labels_done) struct labels labels = { 0 };
	scoped_value(buffer_done) struct buffer pprof = { 0 };
	int r;

	if (!extract->columns)
		return 0;
	if ((r = extract_encode(shipment->profile, extract, &pprof, &request->plain_bytes, err)) < 0 ||
	    (r = wire_check_size(request->route, request->plain_bytes, err)) < 0)
		return r == -ENOMSG ? 0 : r;
	if (make_labels(shipment, extract->label_set, &labels) < 0)
		return error_no_memory(err);
	if (request->route->grpc)
		put_protobuf_series(&request->message, &labels, &pprof);
	else
		put_json_series(&request->json, &labels, &pprof);
	return 0;
}

/* The server shows samples times the period, and samples differ in weight where a frequency changed. */
static int64_t mean_period(const struct profile *profile, uint32_t label_set)
{
	__int128 samples = 0, time_ns = 0;

	for (uint32_t id = 1; id <= profile_sample_count(profile); id++) {
		if (profile_sample(profile, id)->labels != label_set)
			continue;
		samples += profile_values(profile, id)[0];
		time_ns += profile_values(profile, id)[1];
	}
	return samples > 0 ? (int64_t)(time_ns / samples) : 0;
}

/*
 * The server loses sample labels, so each set of them is a series. It tells sums from snapshots by
 * whether they have a duration, so a heap profile is one of each.
 */
static int put_shipment(struct request *request, const struct shipment *shipment, struct error *err)
{
	const struct profile *profile = shipment->profile;
	struct extract sums = extract_whole(profile);
	int r = 0;

	sums.one_label_set = true;

	struct extract snapshots = sums;
	snapshots.columns = profile_state_columns(profile);
	snapshots.duration_ns = 0;
	sums.columns &= ~snapshots.columns;

	/* It shows a count of samples as that many periods, which waits of any length are not. */
	if (text_equal(shipment->type, "offcpu") && profile->type_count > 1)
		sums.columns &= ~1U;
	sums.duration_ns = max(sums.duration_ns, INT64_C(1));
	for (uint32_t set = 0; r == 0 && set <= profile_label_set_count(profile); set++) {
		sums.label_set = snapshots.label_set = set;
		if (text_equal(shipment->type, "cpu") && profile->type_count == 2)
			sums.period = mean_period(profile, set);
		r = put_series(request, shipment, &sums, err)
		            ?: put_series(request, shipment, &snapshots, err);
	}
	return r;
}

static int write_raw(const struct route *route, const struct shipment *shipments, size_t count,
                     struct buffer *out, struct error *err)
{
	scoped_value(request_done) struct request request = { .route = route, .json.out = &request.message };

	if (!route->grpc) {
		jw_begin_object(&request.json);
		jw_begin_array(jw_key(&request.json, "series"));
	}
	for (size_t i = 0; i < count; i++) {
		int r = put_shipment(&request, &shipments[i], err);

		if (r < 0)
			return r;
	}
	if (!request.plain_bytes)
		return error_set(err, -ENOMSG, "the profiles are empty");
	if (!route->grpc) {
		jw_end_array(&request.json);
		jw_end_object(&request.json);
	}
	wire_put_body(out, route, COMPRESSION_NONE, &request.message);
	return 0;
}

const struct protocol parca_protocol = {
	.name = "parca",
	.schema = "parca.profilestore.v1alpha1",
	.resolve = resolve,
	.write = write_raw,
};
