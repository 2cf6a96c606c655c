/* The lazy translation of IDs. */
#include "profile/merge.h"

/* Marks a stack or a set of labels whose copy is empty, as 0 marks what has not been copied yet. */
static const uint32_t copied_as_none = UINT32_MAX;

static uint32_t *new_table(struct profile *to, uint32_t highest_id)
{
	uint32_t *table = calloc((size_t)highest_id + 1, sizeof(*table));

	to->failed |= !table;
	return table;
}

void profile_copier_init(struct profile_copier *copier, struct profile *to, const struct profile *from)
{
	to->failed |= from->failed;
	*copier = (struct profile_copier){ .from = from, .to = to };
	for (unsigned i = 0; i < from->type_count; i++)
		copier->columns[i] = i;
	copier->strings = new_table(to, profile_string_count(from));
	copier->mappings = new_table(to, profile_mapping_count(from));
	copier->functions = new_table(to, profile_function_count(from));
	copier->locations = new_table(to, profile_location_count(from));
	copier->stacks = new_table(to, profile_stack_count(from));
	copier->label_sets = new_table(to, profile_label_set_count(from));
}

void profile_copier_done(struct profile_copier *copier)
{
	free(copier->strings);
	free(copier->mappings);
	free(copier->functions);
	free(copier->locations);
	free(copier->stacks);
	free(copier->label_sets);
	array_done(&copier->frames);
	array_done(&copier->lines);
	array_done(&copier->labels);
	*copier = (struct profile_copier){ 0 };
}

static uint32_t translate(struct profile_copier *copier, uint32_t *table, uint32_t id,
                          uint32_t (*copy)(struct profile_copier *, uint32_t))
{
	if (copier->to->failed)
		return 0;
	if (!table[id])
		table[id] = copy(copier, id) ?: copied_as_none;
	return table[id] == copied_as_none ? 0 : table[id];
}

static uint32_t fail(struct profile_copier *copier)
{
	copier->to->failed = true;
	return 0;
}

static uint32_t copy_string(struct profile_copier *copier, uint32_t id)
{
	return profile_add_string(copier->to, profile_string(copier->from, id));
}

static uint32_t copy_mapping(struct profile_copier *copier, uint32_t id)
{
	struct profile_mapping mapping = *profile_mapping(copier->from, id);

	mapping.path = profile_copy_string(copier, mapping.path);
	mapping.build_id = profile_copy_string(copier, mapping.build_id);
	return profile_add_mapping(copier->to, &mapping);
}

static uint32_t copy_function(struct profile_copier *copier, uint32_t id)
{
	struct profile_function function = *profile_function(copier->from, id);

	function.name = profile_copy_string(copier, function.name);
	function.system_name = profile_copy_string(copier, function.system_name);
	function.file = profile_copy_string(copier, function.file);
	return profile_add_function(copier->to, &function);
}

static uint32_t copy_location(struct profile_copier *copier, uint32_t id)
{
	const struct profile_location *location = profile_location(copier->from, id);
	struct profile_location head = *location;

	if (array_reserve(&copier->lines, head.line_count) < 0)
		return fail(copier);
	for (size_t i = 0; i < head.line_count; i++) {
		copier->lines.items[i] = location->lines[i];
		copier->lines.items[i].function = profile_copy_function(copier, location->lines[i].function);
	}
	head.mapping = profile_copy_mapping(copier, head.mapping);
	return profile_add_location(copier->to, head, copier->lines.items);
}

static uint32_t copy_stack(struct profile_copier *copier, uint32_t id)
{
	size_t depth, kept = 0;
	const uint32_t *stack = profile_stack(copier->from, id, &depth);

	if (array_reserve(&copier->frames, depth) < 0)
		return fail(copier);
	for (size_t i = 0; i < depth; i++)
		if (!copier->keep_location || copier->keep_location(copier->from, stack[i], copier->context))
			copier->frames.items[kept++] = profile_copy_location(copier, stack[i]);
	return profile_add_stack(copier->to, copier->frames.items, kept);
}

static bool is_added(const struct profile_copier *copier, uint32_t key)
{
	for (size_t i = 0; i < copier->added_label_count; i++)
		if (copier->added_labels[i].key == key)
			return true;
	return false;
}

static uint32_t copy_labels(struct profile_copier *copier, uint32_t id)
{
	size_t count, kept = 0;
	const struct profile_label *labels = profile_labels(copier->from, id, &count);

	if (array_reserve(&copier->labels, count + copier->added_label_count) < 0)
		return fail(copier);
	for (size_t i = 0; i < count; i++) {
		struct profile_label label = labels[i];

		if (copier->keep_label && !copier->keep_label(copier->from, &label, copier->context))
			continue;
		label.key = profile_copy_string(copier, label.key);
		if (is_added(copier, label.key))
			continue;
		label.text = profile_copy_string(copier, label.text);
		label.unit = profile_copy_string(copier, label.unit);
		copier->labels.items[kept++] = label;
	}
	for (size_t i = 0; i < copier->added_label_count; i++)
		copier->labels.items[kept++] = copier->added_labels[i];
	return profile_add_labels(copier->to, copier->labels.items, kept);
}

uint32_t profile_copy_string(struct profile_copier *copier, uint32_t id)
{
	return translate(copier, copier->strings, id, copy_string);
}

uint32_t profile_copy_mapping(struct profile_copier *copier, uint32_t id)
{
	return id ? translate(copier, copier->mappings, id, copy_mapping) : 0;
}

uint32_t profile_copy_function(struct profile_copier *copier, uint32_t id)
{
	return id ? translate(copier, copier->functions, id, copy_function) : 0;
}

uint32_t profile_copy_location(struct profile_copier *copier, uint32_t id)
{
	return id ? translate(copier, copier->locations, id, copy_location) : 0;
}

uint32_t profile_copy_stack(struct profile_copier *copier, uint32_t id)
{
	return translate(copier, copier->stacks, id, copy_stack);
}

uint32_t profile_copy_labels(struct profile_copier *copier, uint32_t id)
{
	return translate(copier, copier->label_sets, id, copy_labels);
}

void profile_copier_replace_location(struct profile_copier *copier, uint32_t id, uint32_t replacement)
{
	if (!copier->to->failed)
		copier->locations[id] = replacement;
}
