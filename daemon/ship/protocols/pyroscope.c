/* Grafana Pyroscope's push API, within the server's default limits. */
#include "ship/protocols/pyroscope.h"

#include "pyroscope.pb-c.h"
#include "ship/protocols/extract.h"
#include "ship/protocols/series.h"
#include "ship/protocols/wire.h"

#define PATH "/push.v1.PusherService/Push"

/* The server makes series labels of sample labels, and takes 30 in all. */
enum {
	MAX_LABELS = 24,
	MAX_SAMPLE_LABELS = 6,
};

static int resolve(const struct protocol_options *options, struct route *route, struct error *err)
{
	if (options->transport == TRANSPORT_GRPC)
		wire_use_grpc(route, PATH, COMPRESSION_NONE);
	else
		wire_use_http(route, PATH, "Content-Type: application/proto", COMPRESSION_NONE);
	route->max_bytes = PYROSCOPE_MAX_BYTES;
	route->max_age_ns = HOUR_NS;
	return 0;
}

static void put_push(struct buffer *out, const struct labels *labels, const struct buffer *pprof)
{
	Pyroscope__Label pairs[MAX_LABELS], *pair_list[MAX_LABELS];
	for (size_t i = 0; i < labels->count; i++) {
		pyroscope__label__init(&pairs[i]);
		pairs[i].name = labels->items[i].key;
		pairs[i].value = labels->items[i].value;
		pair_list[i] = &pairs[i];
	}

	Pyroscope__Profile profile = PYROSCOPE__PROFILE__INIT, *profile_list = &profile;
	profile.pprof = (ProtobufCBinaryData){ pprof->size, pprof->bytes };

	Pyroscope__Series series = PYROSCOPE__SERIES__INIT, *series_list = &series;
	series.n_labels = labels->count;
	series.labels = pair_list;
	series.n_profiles = 1;
	series.profiles = &profile_list;

	Pyroscope__Push push = PYROSCOPE__PUSH__INIT;
	push.n_series = 1;
	push.series = &series_list;
	wire_put_message(out, &push.base);
}

/* One series a request: the server keeps the good part of a batch that it refuses. */
static int write_push(const struct route *route, const struct shipment *shipment, size_t count,
                      struct buffer *out, struct error *err)
{
	scoped_value(labels_done) struct labels labels = { 0 };
	scoped_value(buffer_done) struct buffer pprof = { 0 };
	scoped_value(buffer_done) struct buffer message = { 0 };
	struct extract extract = extract_whole(shipment->profile);
	uint64_t plain_bytes = 0;
	int r;

	extract.time_ns = pyroscope_start_ns(shipment);
	extract.max_labels = MAX_SAMPLE_LABELS;
	if ((r = pyroscope_check_samples(shipment, err)) < 0 ||
	    (r = extract_encode(shipment->profile, &extract, &pprof, &plain_bytes, err)) < 0 ||
	    (r = wire_check_size(route, plain_bytes, err)) < 0)
		return r;

	/* "false" means that the server need not compute a delta. */
	if (labels_set(&labels, "__delta__", "false") < 0 ||
	    series_add_labels(&labels, shipment, MAX_LABELS) < 0)
		return error_no_memory(err);
	put_push(&message, &labels, &pprof);
	wire_put_body(out, route, COMPRESSION_NONE, &message);
	return 0;
}

const struct protocol pyroscope_protocol = {
	.name = "pyroscope",
	.schema = "push.v1",
	.tenant_header = "X-Scope-OrgID",
	.resolve = resolve,
	.write = write_push,
};
