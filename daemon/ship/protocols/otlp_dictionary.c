#include "ship/protocols/otlp_dictionary.h"

#include "base/arith.h"
#include "base/text.h"
#include "profile/language.h"
#include "ship/protocols/wire.h"

static void forget_profile(struct otlp_dictionary *dictionary)
{
	free(take(dictionary->locations));
	free(take(dictionary->functions));
	free(take(dictionary->mappings));
}

void otlp_dictionary_done(struct otlp_dictionary *dictionary)
{
	for (size_t i = 0; i < COUNT_OF(dictionary->tables); i++)
		intern_done(&dictionary->tables[i]);
	forget_profile(dictionary);
	buffer_done(&dictionary->packed);
	array_done(&dictionary->frames);
	array_done(&dictionary->lines);
	array_done(&dictionary->line_pointers);
}

void otlp_dictionary_use(struct otlp_dictionary *dictionary, const struct profile *profile)
{
	forget_profile(dictionary);
	dictionary->profile = profile;
	dictionary->locations = calloc((size_t)profile_location_count(profile) + 1, sizeof(uint32_t));
	dictionary->functions = calloc((size_t)profile_function_count(profile) + 1, sizeof(uint32_t));
	dictionary->mappings = calloc((size_t)profile_mapping_count(profile) + 1, sizeof(uint32_t));
	dictionary->failed |= !dictionary->locations || !dictionary->functions || !dictionary->mappings;
}

/* What is empty is entry 0. */
static uint32_t add_bytes(struct otlp_dictionary *dictionary, Otlp__Table table, const void *bytes,
                          size_t size)
{
	uint32_t index = size ? intern_add(&dictionary->tables[table], bytes, size) : 0;

	dictionary->failed |= size && !index;
	return index;
}

static uint32_t add_record(struct otlp_dictionary *dictionary, Otlp__Table table,
                           const ProtobufCMessage *record)
{
	struct buffer *packed = &dictionary->packed;

	buffer_truncate(packed, 0);
	wire_put_message(packed, record);
	dictionary->failed |= packed->failed;
	return add_bytes(dictionary, table, packed->bytes, packed->size);
}

uint32_t otlp_add_string(struct otlp_dictionary *dictionary, const char *text)
{
	return add_bytes(dictionary, OTLP__TABLE__STRINGS, text, strlen(text));
}

static uint32_t copy_string(struct otlp_dictionary *dictionary, uint32_t id)
{
	return otlp_add_string(dictionary, profile_string(dictionary->profile, id));
}

Otlp__Value otlp_value(const char *text, int64_t number)
{
	Otlp__Value value = OTLP__VALUE__INIT;

	value.kind_case = text ? OTLP__VALUE__KIND_TEXT : OTLP__VALUE__KIND_NUMBER;
	if (text)
		value.text = (char *)text;
	else
		value.number = number;
	return value;
}

uint32_t otlp_add_attribute(struct otlp_dictionary *dictionary, const char *key, const char *text,
                            int64_t number, const char *unit)
{
	Otlp__Attribute record = OTLP__ATTRIBUTE__INIT;
	Otlp__Value value = otlp_value(text, number);

	record.key_index = otlp_add_string(dictionary, key);
	record.value = &value;
	record.unit_index = text ? 0 : otlp_add_string(dictionary, unit);
	return add_record(dictionary, OTLP__TABLE__ATTRIBUTES, &record.base);
}

static uint32_t add_build_id(struct otlp_dictionary *dictionary, const char *build_id)
{
	bool is_hex = !build_id[strspn(build_id, "0123456789abcdef")];

	return otlp_add_attribute(
		dictionary, is_hex ? "process.executable.build_id.gnu" : "process.executable.build_id.go",
		build_id, 0, "");
}

static uint32_t add_mapping(struct otlp_dictionary *dictionary, uint32_t id)
{
	const struct profile_mapping *mapping = profile_mapping(dictionary->profile, id);
	Otlp__Mapping record = OTLP__MAPPING__INIT;
	uint32_t build_id = 0;

	if (!mapping || dictionary->mappings[id])
		return dictionary->mappings[id];
	if (mapping->build_id)
		build_id = add_build_id(dictionary, profile_string(dictionary->profile, mapping->build_id));
	record.start = mapping->start;
	record.limit = mapping->start + mapping->size;
	record.file_offset = mapping->file_offset;
	record.path_index = copy_string(dictionary, mapping->path);
	record.n_attribute_indices = build_id != 0;
	record.attribute_indices = &build_id;
	return dictionary->mappings[id] = add_record(dictionary, OTLP__TABLE__MAPPINGS, &record.base);
}

static uint32_t add_function(struct otlp_dictionary *dictionary, uint32_t id)
{
	if (!id || dictionary->functions[id])
		return dictionary->functions[id];

	const struct profile_function *function = profile_function(dictionary->profile, id);
	Otlp__Function record = OTLP__FUNCTION__INIT;

	record.name_index = copy_string(dictionary, function->name);
	record.system_name_index = copy_string(dictionary, function->system_name);
	record.file_index = copy_string(dictionary, function->file);
	record.start_line = function->start_line;
	return dictionary->functions[id] = add_record(dictionary, OTLP__TABLE__FUNCTIONS, &record.base);
}

/* The value of profile.frame.type, or NULL if it is not known. */
static const char *frame_type(const struct profile *profile, const struct profile_location *location)
{
	uint32_t function = location->line_count ? location->lines[location->line_count - 1].function : 0;
	const char *type = language_names(profile_language(profile, location, function))->frame_type;

	if (location->kind == FRAME_KERNEL)
		return "kernel";
	return type ?: location->kind == FRAME_NATIVE ? "native" : NULL;
}

static void set_lines(struct otlp_dictionary *dictionary, const struct profile_location *location,
                      Otlp__Location *record)
{
	if (array_reserve(&dictionary->lines, location->line_count) < 0 ||
	    array_reserve(&dictionary->line_pointers, location->line_count) < 0) {
		dictionary->failed = true;
		return;
	}
	record->lines = dictionary->line_pointers.items;
	for (size_t i = 0; i < location->line_count; i++) {
		Otlp__Line *line = &dictionary->lines.items[i];

		otlp__line__init(line);
		line->function_index = add_function(dictionary, location->lines[i].function);
		line->line = location->lines[i].line;
		line->column = location->lines[i].column;
		if (line->function_index)
			record->lines[record->n_lines++] = line;
	}
}

static uint32_t add_location(struct otlp_dictionary *dictionary, uint32_t id)
{
	if (!id || dictionary->locations[id])
		return dictionary->locations[id];

	const struct profile_location *location = profile_location(dictionary->profile, id);
	const struct profile_mapping *mapping = profile_mapping(dictionary->profile, location->mapping);
	const char *type = frame_type(dictionary->profile, location);
	uint32_t type_attribute =
		type ? otlp_add_attribute(dictionary, "profile.frame.type", type, 0, "") : 0;
	Otlp__Location record = OTLP__LOCATION__INIT;

	record.mapping_index = add_mapping(dictionary, location->mapping);
	record.address = location->offset + (mapping ? mapping->start : 0);
	record.n_attribute_indices = type_attribute != 0;
	record.attribute_indices = &type_attribute;
	set_lines(dictionary, location, &record);
	return dictionary->locations[id] = add_record(dictionary, OTLP__TABLE__LOCATIONS, &record.base);
}

uint32_t otlp_add_stack(struct otlp_dictionary *dictionary, uint32_t stack)
{
	Otlp__Stack record = OTLP__STACK__INIT;
	const uint32_t *locations = profile_stack(dictionary->profile, stack, &record.n_location_indices);

	dictionary->failed |= array_reserve(&dictionary->frames, record.n_location_indices) < 0;
	if (dictionary->failed)
		return 0;
	record.location_indices = dictionary->frames.items;
	for (size_t i = 0; i < record.n_location_indices; i++)
		record.location_indices[i] = add_location(dictionary, locations[i]);
	return add_record(dictionary, OTLP__TABLE__STACKS, &record.base);
}

void otlp_dictionary_encode(const struct otlp_dictionary *dictionary, struct buffer *out)
{
	out->failed |= dictionary->failed;
	for (unsigned field = OTLP__TABLE__MAPPINGS; field <= OTLP__TABLE__STACKS; field++) {
		const struct intern *table = &dictionary->tables[field];

		wire_put_field(out, field, NULL, 0);
		for (uint32_t index = 1; index <= intern_count(table); index++)
			wire_put_field(out, field, intern_bytes(table, index), intern_size(table, index));
	}
}
