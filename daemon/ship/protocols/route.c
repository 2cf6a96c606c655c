/* The table of protocols, and the calls that go through it. */
#include "base/text.h"
#include "ship/protocol.h"

const struct protocol *const all_protocols[] = {
	&pyroscope_protocol, &parca_protocol, &otlp_protocol, &cloud_profiler_protocol, NULL,
};

enum {
	OTLP_GRPC_PORT = 4317
};

int protocol_find(const char *kind, const struct protocol **ret, struct error *err)
{
	scoped_value(buffer_done) struct buffer kinds = { 0 };

	for (const struct protocol *const *protocol = all_protocols; *protocol; protocol++) {
		if (text_equal((*protocol)->name, kind)) {
			*ret = *protocol;
			return 0;
		}
		buffer_printf(&kinds, "%s%s", kinds.size ? ", " : "", (*protocol)->name);
	}
	return error_set(err, -EINVAL, "unknown kind of destination '%s'; the kinds are: %s", kind,
	                 buffer_text(&kinds));
}

int transport_parse(const char *text, enum transport *ret, struct error *err)
{
	if (!text_equal(text, "http") && !text_equal(text, "grpc"))
		return error_set(err, -EINVAL, "unknown transport '%s'; use http or grpc", text);
	*ret = text_equal(text, "grpc") ? TRANSPORT_GRPC : TRANSPORT_HTTP;
	return 0;
}

int compression_parse(const char *text, enum compression *ret, struct error *err)
{
	static const char *const names[] = {
		[COMPRESSION_NONE] = "none", [COMPRESSION_GZIP] = "gzip", [COMPRESSION_ZSTD] = "zstd"
	};

	for (enum compression each = COMPRESSION_NONE; each <= COMPRESSION_ZSTD; each++) {
		if (text_equal(names[each], text)) {
			*ret = each;
			return 0;
		}
	}
	return error_set(err, -EINVAL, "unknown compression '%s'; use gzip, zstd or none", text);
}

int route_init(struct route *route, const struct protocol *protocol, const struct protocol_options *options,
               unsigned port, struct error *err)
{
	struct protocol_options chosen = *options;
	struct route made = {
		.protocol = protocol,
		.max_shipments = 1,
		.compression = options->compression ?: COMPRESSION_GZIP,
	};

	if (protocol == &otlp_protocol && !chosen.transport && port == OTLP_GRPC_PORT)
		chosen.transport = TRANSPORT_GRPC;
	if (protocol != &otlp_protocol && made.compression != COMPRESSION_GZIP)
		return error_set(err, -EINVAL,
		                 "compression: profiles for %s are always sent with gzip; leave it out",
		                 protocol->name);
	if (protocol != &cloud_profiler_protocol && options->project)
		return error_set(err, -EINVAL, "project: only cloud-profiler has projects; leave it out");

	int r = protocol->resolve(&chosen, &made, err);
	if (r < 0)
		return r;
	if (options->max_bytes)
		made.max_bytes = options->max_bytes;
	if (options->max_age_ns)
		made.max_age_ns = options->max_age_ns > 0 ? options->max_age_ns : 0;
	*route = made;
	return 0;
}

unsigned route_form_count(const struct route *route, const char *type)
{
	return route->protocol->form_count ? route->protocol->form_count(type) : 1;
}

int route_encode(const struct route *route, const struct shipment *shipments, size_t count,
                 struct buffer *out, struct error *err)
{
	if (!count)
		return error_set(err, -ENOMSG, "there is nothing to send");
	if (count > route->max_shipments)
		return error_set(err, -EFBIG, "a request holds at most %zu profiles", route->max_shipments);

	size_t start = out->size;
	int r = route->protocol->write(route, shipments, count, out, err);

	if (r < 0)
		buffer_truncate(out, start);
	return r == 0 && out->failed ? error_no_memory(err) : r;
}
