#include "store/encoder.h"

/* One profile on its way in. Failure is sticky in `builder`. */
struct import {
	struct encoder *encoder;
	const struct profile *profile;
	uint32_t *strings, *mappings, *functions, *locations, *label_sets; /* by the profile's IDs */
	struct body_builder builder;
	struct buffer record;
};

void encoder_done(struct encoder *encoder)
{
	for (size_t i = 0; i < TABLE_COUNT; i++)
		intern_done(&encoder->tables[i]);
	pairs_done(&encoder->nodes);
	*encoder = (struct encoder){ 0 };
}

size_t encoder_memory_bytes(const struct encoder *encoder)
{
	size_t bytes = pairs_memory_bytes(&encoder->nodes);

	for (size_t i = 0; i < TABLE_COUNT; i++)
		bytes += intern_memory_bytes(&encoder->tables[i]);
	return bytes;
}

static void import_done(struct import *import)
{
	free(import->strings);
	free(import->mappings);
	free(import->functions);
	free(import->locations);
	free(import->label_sets);
	body_builder_done(&import->builder);
	buffer_done(&import->record);
}

static uint32_t add_bytes(struct import *import, enum dictionary_table table, const void *bytes, size_t size)
{
	uint32_t id = import->record.failed ? 0 : intern_add(&import->encoder->tables[table], bytes, size);

	import->builder.failed |= !id;
	return id;
}

static void put(struct import *import, uint64_t number)
{
	buffer_append_uleb128(&import->record, number);
}

static uint32_t add_record(struct import *import, enum dictionary_table table)
{
	uint32_t id = add_bytes(import, table, import->record.bytes, import->record.size);

	buffer_truncate(&import->record, 0);
	return id;
}

static uint32_t import_string(struct import *import, uint32_t id)
{
	const char *text = profile_string(import->profile, id);

	if (id && !import->strings[id])
		import->strings[id] = add_bytes(import, TABLE_STRINGS, text, strlen(text) + 1);
	return import->strings[id];
}

static void import_mapping(struct import *import, uint32_t id)
{
	const struct profile_mapping *mapping = profile_mapping(import->profile, id);

	put(import, mapping->size);
	put(import, mapping->file_offset);
	put(import, import_string(import, mapping->path));
	put(import, import_string(import, mapping->build_id));
	import->mappings[id] = add_record(import, TABLE_MAPPINGS);

	struct placement placement = { import->mappings[id], mapping->flags, mapping->start };
	import->builder.failed |= array_push(&import->builder.body.placements, placement) < 0;
}

static void import_function(struct import *import, uint32_t id)
{
	const struct profile_function *function = profile_function(import->profile, id);

	put(import, import_string(import, function->name));
	put(import, import_string(import, function->system_name));
	put(import, import_string(import, function->file));
	put(import, function->start_line);
	import->functions[id] = add_record(import, TABLE_FUNCTIONS);
}

static uint32_t import_location(struct import *import, uint32_t id)
{
	const struct profile_location *location = profile_location(import->profile, id);

	if (import->locations[id])
		return import->locations[id];
	put(import, location->kind);
	put(import, import->mappings[location->mapping]);
	put(import, location->offset);
	put(import, location->line_count);
	for (size_t i = 0; i < location->line_count; i++) {
		put(import, import->functions[location->lines[i].function]);
		put(import, location->lines[i].line);
		put(import, location->lines[i].column);
	}
	return import->locations[id] = add_record(import, TABLE_LOCATIONS);
}

static uint32_t import_stack(struct import *import, uint32_t id)
{
	size_t depth;
	const uint32_t *frames = profile_stack(import->profile, id, &depth);
	uint32_t node = 0;

	while (depth--) {
		node = pairs_add(&import->encoder->nodes, node, import_location(import, frames[depth]));
		import->builder.failed |= !node;
	}
	return node;
}

static int by_key(const void *left, const void *right)
{
	const struct stored_label *a = left, *b = right;

	return compare(a->key, b->key) ?: compare(a->text, b->text) ?: compare(a->number, b->number);
}

static uint32_t import_labels(struct import *import, uint32_t id)
{
	size_t count;
	const struct profile_label *labels = profile_labels(import->profile, id, &count);
	scoped(array) ARRAY(struct stored_label) stored = { 0 };

	if (import->label_sets[id])
		return import->label_sets[id];
	for (size_t i = 0; i < count; i++) {
		struct stored_label label = { .key = import_string(import, labels[i].key) };

		label.kind = labels[i].text ? LABEL_TEXT : LABEL_NUMBER;
		label.text = import_string(import, labels[i].text ?: labels[i].unit);
		label.number = labels[i].text ? 0 : labels[i].number;
		import->builder.failed |= array_push(&stored, label) < 0;
	}
	array_sort(&stored, by_key);
	return import->label_sets[id] = body_builder_add_labels(&import->builder, stored.items, stored.count);
}

int encoder_add_profile(struct encoder *encoder, const struct profile *profile, struct buffer *out)
{
	scoped_value(import_done) struct import import = {
		.encoder = encoder,
		.profile = profile,
		.strings = calloc(profile_string_count(profile) + 1, sizeof(uint32_t)),
		.mappings = calloc(profile_mapping_count(profile) + 2, sizeof(uint32_t)),
		.functions = calloc(profile_function_count(profile) + 1, sizeof(uint32_t)),
		.locations = calloc(profile_location_count(profile) + 1, sizeof(uint32_t)),
		.label_sets = calloc(profile_label_set_count(profile) + 1, sizeof(uint32_t)),
		.builder.body.width = profile->type_count,
	};
	struct body *body = &import.builder.body;

	if (!import.strings || !import.mappings || !import.functions || !import.locations ||
	    !import.label_sets)
		return -ENOMEM;
	array_each(comment, &profile->comments)
		import.builder.failed |= array_push(&body->comments, import_string(&import, *comment)) < 0;
	for (uint32_t id = 1; id <= profile_mapping_count(profile); id++)
		import_mapping(&import, id);
	body->main_mapping = import.mappings[profile->main_mapping ?: 1];
	for (uint32_t id = 1; id <= profile_function_count(profile); id++)
		import_function(&import, id);
	for (uint32_t id = 1; id <= profile_sample_count(profile); id++) {
		const struct profile_sample *sample = profile_sample(profile, id);
		uint32_t labels = import_labels(&import, sample->labels);

		body_builder_add_sample(&import.builder, labels, import_stack(&import, sample->stack),
		                        profile_values(profile, id));
	}
	return body_builder_finish(&import.builder, out);
}

static size_t take_records(struct encoder *encoder, enum dictionary_table which, struct buffer *out)
{
	const struct intern *table = &encoder->tables[which];
	size_t count = intern_count(table) - encoder->written[which];

	buffer_append_uleb128(out, count);
	while (encoder->written[which] < intern_count(table)) {
		uint32_t id = ++encoder->written[which];

		buffer_append_uleb128(out, intern_size(table, id));
		buffer_append(out, intern_bytes(table, id), intern_size(table, id));
	}
	return count;
}

static size_t take_nodes(struct encoder *encoder, struct buffer *out)
{
	size_t count = encoder->nodes.count - encoder->written_nodes;
	int64_t previous_location = 0;

	buffer_append_uleb128(out, count);
	while (encoder->written_nodes < encoder->nodes.count) {
		struct pair node = encoder->nodes.items[encoder->written_nodes++];

		buffer_append_uleb128(out, encoder->written_nodes - node.first);
		append_signed(out, node.second - previous_location);
		previous_location = node.second;
	}
	return count;
}

bool encoder_take_part(struct encoder *encoder, struct buffer *strings, struct buffer *frames)
{
	size_t count = take_records(encoder, TABLE_STRINGS, strings);

	for (int table = TABLE_MAPPINGS; table < TABLE_COUNT; table++)
		count += take_records(encoder, table, frames);
	return count + take_nodes(encoder, frames) > 0;
}
