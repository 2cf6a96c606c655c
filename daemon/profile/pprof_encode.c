#include <string.h>

#include "base/gzip.h"
#include "pprof.pb-c.h"
#include "profile/pprof.h"
#include "profile/pprof_kinds.h"

struct encoder {
	const struct profile *profile;
	struct buffer *out;
	uint32_t main_mapping;
	uint32_t kind_mappings[PPROF_KIND_COUNT]; /* the IDs of those that are used */

	/* Room for the parts of one record. */
	ARRAY(uint64_t) ids;
	ARRAY(Pprof__Label) labels;
	ARRAY(Pprof__Label *) label_pointers;
	ARRAY(Pprof__Line) lines;
	ARRAY(Pprof__Line *) line_pointers;
};

static void encoder_done(struct encoder *encoder)
{
	array_done(&encoder->ids);
	array_done(&encoder->labels);
	array_done(&encoder->label_pointers);
	array_done(&encoder->lines);
	array_done(&encoder->line_pointers);
}

static void put_number(struct buffer *out, Pprof__Field field, uint64_t number)
{
	if (!number)
		return;
	buffer_append_uleb128(out, field << 3 | PROTOBUF_C_WIRE_TYPE_VARINT);
	buffer_append_uleb128(out, number);
}

static void put_length(struct buffer *out, Pprof__Field field, size_t size)
{
	buffer_append_uleb128(out, field << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
	buffer_append_uleb128(out, size);
}

static void put_record(struct buffer *out, Pprof__Field field, const ProtobufCMessage *record)
{
	size_t size = protobuf_c_message_get_packed_size(record);

	put_length(out, field, size);

	uint8_t *room = buffer_extend(out, size);
	if (room)
		protobuf_c_message_pack(record, room);
}

static void put_string(struct buffer *out, const char *text)
{
	put_length(out, PPROF__FIELD__STRING, strlen(text));
	buffer_append_text(out, text);
}

static void put_value_type(struct buffer *out, Pprof__Field field, struct value_type type)
{
	Pprof__ValueType record = PPROF__VALUE_TYPE__INIT;

	record.type_index = type.type;
	record.unit_index = type.unit;
	put_record(out, field, &record.base);
}

static Pprof__Label label_record(const struct profile_label *label)
{
	Pprof__Label record = PPROF__LABEL__INIT;

	record.key_index = label->key;
	record.text_index = label->text;
	if (!label->text) {
		/* Readers drop a 0 that has no unit, and take the key for a missing unit. */
		record.number = label->number;
		record.unit_index = label->unit || label->number ? label->unit : label->key;
	}
	return record;
}

static int put_sample(struct encoder *encoder, uint32_t id)
{
	const struct profile *profile = encoder->profile;
	const struct profile_sample *sample = profile_sample(profile, id);
	Pprof__Sample record = PPROF__SAMPLE__INIT;
	const uint32_t *stack = profile_stack(profile, sample->stack, &record.n_location_ids);
	const struct profile_label *labels = profile_labels(profile, sample->labels, &record.n_labels);

	if (array_reserve(&encoder->ids, record.n_location_ids) < 0 ||
	    array_reserve(&encoder->labels, record.n_labels) < 0 ||
	    array_reserve(&encoder->label_pointers, record.n_labels) < 0)
		return -ENOMEM;
	record.location_ids = encoder->ids.items;
	for (size_t i = 0; i < record.n_location_ids; i++)
		record.location_ids[i] = stack[i];
	record.labels = encoder->label_pointers.items;
	for (size_t i = 0; i < record.n_labels; i++) {
		encoder->labels.items[i] = label_record(&labels[i]);
		record.labels[i] = &encoder->labels.items[i];
	}
	record.values = (int64_t *)profile_values(profile, id);
	record.n_values = profile->type_count;
	put_record(encoder->out, PPROF__FIELD__SAMPLE, &record.base);
	return 0;
}

/* The main mapping and mapping 1 change places, so this translates in both directions. */
static uint32_t renumber_mapping(const struct encoder *encoder, uint32_t id)
{
	return id == 1 ? encoder->main_mapping : id == encoder->main_mapping ? 1 : id;
}

static void put_mapping(struct buffer *out, uint32_t id, const struct profile_mapping *mapping,
                        bool all_named)
{
	Pprof__Mapping record = PPROF__MAPPING__INIT;

	record.id = id;
	record.start = mapping->start;
	record.limit = mapping->start + mapping->size;
	record.file_offset = mapping->file_offset;
	record.path_index = mapping->path;
	record.build_id_index = mapping->build_id;
	record.has_functions = all_named || (mapping->flags & MAPPING_HAS_FUNCTIONS);
	record.has_filenames = !!(mapping->flags & MAPPING_HAS_FILENAMES);
	record.has_line_numbers = !!(mapping->flags & MAPPING_HAS_LINE_NUMBERS);
	record.has_inline_frames = !!(mapping->flags & MAPPING_HAS_INLINE_FRAMES);
	put_record(out, PPROF__FIELD__MAPPING, &record.base);
}

/* They follow the profile's own mappings, as their names do its strings. Returns how many there are. */
static uint32_t put_kind_mappings(struct encoder *encoder)
{
	const struct profile *profile = encoder->profile;
	bool is_used[PPROF_KIND_COUNT] = { 0 };
	uint32_t added = 0;

	for (uint32_t id = 1; id <= profile_location_count(profile); id++) {
		const struct profile_location *location = profile_location(profile, id);

		if (!location->mapping && pprof_kind_mapping(location->kind))
			is_used[location->kind] = true;
	}
	for (unsigned kind = 0; kind < PPROF_KIND_COUNT; kind++) {
		if (!is_used[kind])
			continue;

		struct profile_mapping mapping = { .path = profile_string_count(profile) + ++added };
		encoder->kind_mappings[kind] = profile_mapping_count(profile) + added;
		put_mapping(encoder->out, encoder->kind_mappings[kind], &mapping, true);
	}
	return added;
}

static int put_mappings(struct encoder *encoder)
{
	const struct profile *profile = encoder->profile;
	uint32_t count = profile_mapping_count(profile);
	scoped(free) bool *lacks_names = calloc((size_t)count + 1, sizeof(bool));

	if (!lacks_names)
		return -ENOMEM;
	for (uint32_t id = 1; id <= profile_location_count(profile); id++)
		lacks_names[profile_location(profile, id)->mapping] |=
			!profile_location(profile, id)->line_count;
	for (uint32_t position = 1; position <= count; position++) {
		uint32_t id = renumber_mapping(encoder, position);

		put_mapping(encoder->out, position, profile_mapping(profile, id), !lacks_names[id]);
	}
	count += put_kind_mappings(encoder);

	/* Left with none, pprof makes one up and then warns that it has no file name. */
	if (!count && !lacks_names[0])
		put_mapping(encoder->out, 1, &(struct profile_mapping){ 0 }, true);
	return 0;
}

static int put_location(struct encoder *encoder, uint32_t id)
{
	const struct profile_location *location = profile_location(encoder->profile, id);
	const struct profile_mapping *mapping = profile_mapping(encoder->profile, location->mapping);
	Pprof__Location record = PPROF__LOCATION__INIT;

	if (array_reserve(&encoder->lines, location->line_count) < 0 ||
	    array_reserve(&encoder->line_pointers, location->line_count) < 0)
		return -ENOMEM;
	record.id = id;
	record.mapping_id = renumber_mapping(encoder, location->mapping);
	if (!mapping && pprof_kind_mapping(location->kind))
		record.mapping_id = encoder->kind_mappings[location->kind];
	record.address = location->offset + (mapping ? mapping->start : 0);
	record.lines = encoder->line_pointers.items;
	for (size_t i = 0; i < location->line_count; i++) {
		Pprof__Line *line = &encoder->lines.items[i];

		pprof__line__init(line);
		line->function_id = location->lines[i].function;
		line->line = location->lines[i].line;
		line->column = location->lines[i].column;
		if (line->function_id)
			record.lines[record.n_lines++] = line;
	}
	put_record(encoder->out, PPROF__FIELD__LOCATION, &record.base);
	return 0;
}

static void put_function(struct buffer *out, uint32_t id, const struct profile_function *function)
{
	Pprof__Function record = PPROF__FUNCTION__INIT;

	record.id = id;
	record.name_index = function->name;
	record.system_name_index = function->system_name;
	record.file_index = function->file;
	record.start_line = function->start_line;
	put_record(out, PPROF__FIELD__FUNCTION, &record.base);
}

static void put_header(struct buffer *out, const struct profile *profile)
{
	for (unsigned i = 0; i < profile->type_count; i++)
		put_value_type(out, PPROF__FIELD__SAMPLE_TYPE, profile->types[i]);
	put_number(out, PPROF__FIELD__TIME_NS, profile->time_ns);
	put_number(out, PPROF__FIELD__DURATION_NS, profile->duration_ns);
	put_value_type(out, PPROF__FIELD__PERIOD_TYPE, profile->period_type);
	put_number(out, PPROF__FIELD__PERIOD, profile->period);
	put_number(out, PPROF__FIELD__DEFAULT_TYPE_INDEX, profile->default_type);
	array_each(comment, &profile->comments)
		put_number(out, PPROF__FIELD__COMMENT_INDEX, *comment);
}

static void put_profile(struct buffer *out, const struct profile *profile)
{
	scoped_value(encoder_done) struct encoder encoder = {
		.profile = profile,
		.out = out,
		.main_mapping = profile->main_mapping ?: 1,
	};

	put_header(out, profile);
	for (uint32_t id = 1; id <= profile_sample_count(profile); id++)
		out->failed |= put_sample(&encoder, id) < 0;
	out->failed |= put_mappings(&encoder) < 0;
	for (uint32_t id = 1; id <= profile_location_count(profile); id++)
		out->failed |= put_location(&encoder, id) < 0;
	for (uint32_t id = 1; id <= profile_function_count(profile); id++)
		put_function(out, id, profile_function(profile, id));
	for (uint32_t id = 0; id <= profile_string_count(profile); id++)
		put_string(out, profile_string(profile, id));
	for (unsigned kind = 0; kind < PPROF_KIND_COUNT; kind++)
		if (encoder.kind_mappings[kind])
			put_string(out, pprof_kind_mapping(kind));
}

int pprof_encode(const struct profile *profile, enum pprof_compression compression, struct buffer *out,
                 struct error *err)
{
	scoped_value(buffer_done) struct buffer bare = { 0 };

	if (profile->failed)
		return error_no_memory(err);
	put_profile(compression == PPROF_BARE ? out : &bare, profile);
	if (compression != PPROF_BARE && !bare.failed)
		gzip_compress(bare.bytes, bare.size,
		              compression == PPROF_GZIP ? GZIP_LEVEL_USUAL : GZIP_LEVEL_FAST, out);
	return bare.failed || out->failed ? error_no_memory(err) : 0;
}
