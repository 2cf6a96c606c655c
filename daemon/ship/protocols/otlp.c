/* OTLP profiles over HTTP and gRPC. proto/otlp.proto has the schema. */
#include <inttypes.h>

#include "base/text.h"
#include "ship/protocols/extract.h"
#include "ship/protocols/otlp_dictionary.h"
#include "ship/protocols/pyroscope.h"
#include "ship/protocols/reply.h"
#include "ship/protocols/wire.h"

enum {
	MAX_SHIPMENTS = 64,
	MAX_SAMPLE_ATTRIBUTES = 32,
};

static int resolve(const struct protocol_options *options, struct route *route, struct error *err)
{
	if (options->transport == TRANSPORT_GRPC)
		wire_use_grpc(route,
		              "/opentelemetry.proto.collector.profiles.v1development.ProfilesService/Export",
		              route->compression);
	else
		wire_use_http(route, "/v1development/profiles", "Content-Type: application/x-protobuf",
		              route->compression);

	/* A collector that has moved on to another layout then refuses the request, and does not misread it.
	 */
	wire_add_header(route, "OTLP-Profiles-Development-Version: 1");
	route->max_shipments = MAX_SHIPMENTS;

	/* A collector takes 4 MiB, but Pyroscope is often behind it and cannot have the profile split. */
	route->max_bytes = PYROSCOPE_MAX_BYTES;
	return 0;
}

/* OpenTelemetry's semantic conventions. Other labels keep their names. */
static const char *attribute_key(const char *label)
{
	static const char *const keys[][2] = {
		{ "service_name", "service.name" },
		{ "version", "service.version" },
		{ "host", "host.name" },
		{ "zone", "cloud.availability_zone" },
		{ "exe", "process.executable.path" },
		{ "comm", "process.executable.name" },
		{ "pid", "process.pid" },
		{ "tid", "thread.id" },
		{ "thread", "thread.name" },
		{ "container_id", "container.id" },
		{ "container", "container.name" },
		{ "pod", "k8s.pod.name" },
		{ "namespace", "k8s.namespace.name" },
		{ "node", "k8s.node.name" },
	};

	for (size_t i = 0; i < COUNT_OF(keys); i++)
		if (text_equal(keys[i][0], label))
			return keys[i][1];
	return label;
}

static void put_resource_attribute(struct buffer *out, const char *key, const char *text)
{
	bool is_number = text_equal(key, "process.pid") && !text[strspn(text, "0123456789")];
	Otlp__Value value = is_number ? otlp_value(NULL, strtoll(text, NULL, 10)) : otlp_value(text, 0);
	Otlp__KeyValue record = OTLP__KEY_VALUE__INIT;

	record.key = (char *)key;
	record.value = &value;
	wire_put_message_field(out, OTLP__RESOURCE_FIELD__ATTRIBUTE, &record.base);
}

/* Keys must differ, so a label that the user gave a conventional name wins over ours. */
static void put_resource(struct buffer *out, const struct labels *labels)
{
	array_each(label, labels) {
		const char *key = attribute_key(label->key);

		if (text_equal(label->key, "container") && labels_get(labels, "pod"))
			key = "k8s.container.name";
		if (*key && (key == label->key || !labels_get(labels, key)))
			put_resource_attribute(out, key, label->value);
	}
}

static size_t add_sample_attributes(struct otlp_dictionary *dictionary, uint32_t set,
                                    uint32_t indices[MAX_SAMPLE_ATTRIBUTES])
{
	const struct profile *profile = dictionary->profile;
	size_t count, added = 0;
	const struct profile_label *labels = profile_labels(profile, set, &count);

	for (size_t i = 0; i < count && added < MAX_SAMPLE_ATTRIBUTES; i++) {
		const struct profile_label *label = &labels[i];
		const char *name = profile_string(profile, label->key), *key = attribute_key(name);
		bool repeats = i && label->key == labels[i - 1].key;
		bool yields =
			key != name && profile_find_label(profile, set, profile_find_string(profile, key));

		if (*key && !repeats && !yields)
			indices[added++] = otlp_add_attribute(
				dictionary, key, label->text ? profile_string(profile, label->text) : NULL,
				label->number, profile_string(profile, label->unit));
	}
	return added;
}

static void put_samples(struct buffer *out, struct otlp_dictionary *dictionary, unsigned column)
{
	const struct profile *profile = dictionary->profile;
	uint32_t attributes[MAX_SAMPLE_ATTRIBUTES];

	for (uint32_t id = 1; id <= profile_sample_count(profile); id++) {
		const struct profile_sample *sample = profile_sample(profile, id);
		int64_t value = profile_values(profile, id)[column];
		Otlp__Sample record = OTLP__SAMPLE__INIT;

		if (!value)
			continue;
		record.stack_index = otlp_add_stack(dictionary, sample->stack);
		record.n_attribute_indices = add_sample_attributes(dictionary, sample->labels, attributes);
		record.attribute_indices = attributes;
		record.n_values = 1;
		record.values = &value;
		wire_put_message_field(out, OTLP__PROFILE_FIELD__SAMPLE, &record.base);
	}
}

static Otlp__ValueType add_type(struct otlp_dictionary *dictionary, struct value_type type)
{
	Otlp__ValueType record = OTLP__VALUE_TYPE__INIT;

	record.type_index = otlp_add_string(dictionary, profile_string(dictionary->profile, type.type));
	record.unit_index = otlp_add_string(dictionary, profile_string(dictionary->profile, type.unit));
	return record;
}

static void put_profile(struct buffer *out, struct otlp_dictionary *dictionary,
                        const struct shipment *shipment, unsigned column)
{
	const struct profile *profile = shipment->profile;
	Otlp__ValueType sample_type = add_type(dictionary, profile->types[column]);
	Otlp__ValueType period_type =
		add_type(dictionary, profile->period_type.type ? profile->period_type : profile->types[0]);
	Otlp__ProfileHeader header = OTLP__PROFILE_HEADER__INIT;

	header.sample_type = &sample_type;
	header.time_ns = pyroscope_start_ns(shipment);
	header.duration_ns = max(profile->duration_ns, INT64_C(0));
	header.period_type = &period_type;

	/* Backends know off-CPU time by its having no period, and name other types after the period's. */
	header.period = text_equal(shipment->type, "offcpu") ? 0 : max(profile->period, INT64_C(1));
	wire_put_message(out, &header.base);
	put_samples(out, dictionary, column);
}

static bool is_count_times_period(const struct profile *profile)
{
	for (uint32_t id = 1; id <= profile_sample_count(profile); id++) {
		const int64_t *values = profile_values(profile, id);
		int64_t product;

		if (__builtin_mul_overflow(values[0], profile->period, &product) || product != values[1])
			return false;
	}
	return true;
}

/* An OTLP profile has one sample type. For CPU and off-CPU time backends expect a particular one. */
static uint32_t choose_columns(const struct shipment *shipment)
{
	const struct profile *profile = shipment->profile;
	uint32_t columns = 0;

	for (uint32_t id = 1; id <= profile_sample_count(profile); id++)
		for (unsigned i = 0; i < profile->type_count; i++)
			columns |= (uint32_t)(profile_values(profile, id)[i] != 0) << i;
	if (profile->type_count != 2 ||
	    !text_equal(profile_string(profile, profile->types[0].type), "samples"))
		return columns;
	if (text_equal(shipment->type, "cpu") && is_count_times_period(profile))
		return columns & 1;
	return text_equal(shipment->type, "offcpu") ? columns & 2 : columns;
}

static void put_resource_profiles(struct buffer *out, const char *type, const struct buffer *resource,
                                  ProtobufCBinaryData *profiles, size_t count)
{
	/* Mutex and block profiles have the same sample types; this tells them apart. */
	Otlp__Value type_value = otlp_value(type, 0);
	Otlp__KeyValue type_attribute = OTLP__KEY_VALUE__INIT;
	type_attribute.key = "everprof.type";
	type_attribute.value = &type_value;

	Otlp__Scope scope = OTLP__SCOPE__INIT;
	scope.name = "everprof";
	scope.attribute = &type_attribute;

	Otlp__ScopeProfiles scope_profiles = OTLP__SCOPE_PROFILES__INIT;
	scope_profiles.scope = &scope;
	scope_profiles.n_profiles = count;
	scope_profiles.profiles = profiles;

	Otlp__ResourceProfiles record = OTLP__RESOURCE_PROFILES__INIT;
	record.resource = (ProtobufCBinaryData){ resource->size, resource->bytes };
	record.scope_profiles = &scope_profiles;
	wire_put_message_field(out, OTLP__REQUEST_FIELD__RESOURCE_PROFILES, &record.base);
}

static void put_shipment(struct buffer *out, struct otlp_dictionary *dictionary,
                         const struct shipment *shipment)
{
	scoped_value(buffer_done) struct buffer resource = { 0 };
	struct buffer bodies[PROFILE_MAX_VALUES] = { 0 };
	ProtobufCBinaryData profiles[PROFILE_MAX_VALUES];
	uint32_t columns = choose_columns(shipment);
	size_t count = 0;

	otlp_dictionary_use(dictionary, shipment->profile);
	for (unsigned column = 0; column < shipment->profile->type_count; column++) {
		if (!(columns >> column & 1))
			continue;
		put_profile(&bodies[count], dictionary, shipment, column);
		profiles[count] = (ProtobufCBinaryData){ bodies[count].size, bodies[count].bytes };
		out->failed |= bodies[count++].failed;
	}
	put_resource(&resource, shipment->labels);
	out->failed |= resource.failed;
	if (count)
		put_resource_profiles(out, shipment->type, &resource, profiles, count);
	for (size_t i = 0; i < count; i++)
		buffer_done(&bodies[i]);
}

static int write_export(const struct route *route, const struct shipment *shipments, size_t count,
                        struct buffer *out, struct error *err)
{
	scoped_value(otlp_dictionary_done) struct otlp_dictionary dictionary = { 0 };
	scoped_value(buffer_done) struct buffer message = { 0 };
	scoped_value(buffer_done) struct buffer tables = { 0 };
	int r;

	for (size_t i = 0; i < count; i++) {
		if ((r = pyroscope_check_samples(&shipments[i], err)) < 0)
			return r;
		put_shipment(&message, &dictionary, &shipments[i]);
	}
	otlp_dictionary_encode(&dictionary, &tables);
	if (message.failed || tables.failed)
		return error_no_memory(err);
	if (!message.size)
		return error_set(err, -ENOMSG, "the profiles are empty");
	wire_put_field(&message, OTLP__REQUEST_FIELD__DICTIONARY, tables.bytes, tables.size);
	if ((r = wire_check_size(route, message.size, err)) < 0)
		return r;
	wire_put_body(out, route, route->compression, &message);
	return 0;
}

static void read_partial_success(struct cursor message, struct outcome *outcome)
{
	Otlp__Response *response = otlp__response__unpack(NULL, message.left, message.next);
	const Otlp__PartialSuccess *partial = response ? response->partial_success : NULL;
	char status[64] = "taken with a warning";

	if (partial && partial->rejected_profiles > 0) {
		outcome->rejected = partial->rejected_profiles;
		snprintf(status, sizeof(status), "%" PRIu64 " rejected", outcome->rejected);
	}
	if (partial && (outcome->rejected || *partial->message))
		outcome_describe(outcome, status, partial->message);
	if (response)
		otlp__response__free_unpacked(response, NULL);
}

static void read_response(const struct route *route, const struct reply *reply, struct outcome *outcome)
{
	if (outcome->kind == OUTCOME_TAKEN)
		read_partial_success(reply_message(route, reply), outcome);

	/* By OTLP's rules these are final: a collector has other answers for an outage. */
	if (reply->status == 500 || reply->grpc_status == GRPC_UNKNOWN || reply->grpc_status == GRPC_INTERNAL)
		if (outcome->kind == OUTCOME_SUSPECT)
			outcome->kind = OUTCOME_REFUSED;
}

const struct protocol otlp_protocol = {
	.name = "otlp",
	.schema = "v1development 1 (opentelemetry-proto 1.10)",
	.tenant_header = "X-Scope-OrgID",
	.resolve = resolve,
	.write = write_export,
	.read = read_response,
};
