#include "view/groups.h"

#include <inttypes.h>

#include "base/arith.h"
#include "base/text.h"
#include "view/class_name.h"

struct group_span {
	size_t first, count;
};

static const char *const grouping_names[] = {
	[BY_FUNCTION] = "function", [BY_LINE] = "line",     [BY_CLASS] = "class",
	[BY_FILE] = "file",         [BY_OBJECT] = "object",
};

struct grouping grouping_parse(const char *word)
{
	for (size_t by = 0; by < COUNT_OF(grouping_names); by++)
		if (text_equal(word, grouping_names[by]))
			return (struct grouping){ .by = by };
	return (struct grouping){ .by = BY_LABEL, .label = word };
}

const char *grouping_name(struct grouping grouping)
{
	return grouping.by == BY_LABEL ? grouping.label : grouping_names[grouping.by];
}

const char *grouping_title(struct grouping grouping)
{
	static const char *const titles[] = {
		[BY_FUNCTION] = "Function", [BY_LINE] = "Line",     [BY_CLASS] = "Class",
		[BY_FILE] = "File",         [BY_OBJECT] = "Object",
	};

	return grouping.by == BY_LABEL ? grouping.label : titles[grouping.by];
}

const char *grouping_name_label(struct grouping grouping)
{
	if (grouping.by != BY_LABEL)
		return NULL;
	return text_equal(grouping.label, "pid")   ? "comm"
	       : text_equal(grouping.label, "tid") ? "thread"
	                                           : NULL;
}

bool profile_is_of_waits(const struct profile *profile)
{
	static const char *const names[] = { "wall", "off_cpu", "delay", "goroutine" };

	for (unsigned type = 0; type < profile->type_count; type++)
		for (size_t i = 0; i < COUNT_OF(names); i++)
			if (text_equal(profile_string(profile, profile->types[type].type), names[i]))
				return true;
	return false;
}

void groups_done(struct groups *groups)
{
	intern_done(&groups->names);
	intern_done(&groups->texts);
	array_done(&groups->all);
}

uint32_t groups_find(const struct groups *groups, const char *name)
{
	return intern_find(&groups->names, name, strlen(name) + 1);
}

static const char *keep_text(struct groups *groups, const char *text)
{
	uint32_t id = intern_add(&groups->texts, text, strlen(text) + 1);

	return id ? intern_bytes(&groups->texts, id) : NULL;
}

/* Returns 0 when out of memory. */
static uint32_t groups_add(struct groups *groups, struct group group)
{
	uint32_t id = groups_find(groups, group.name);

	if (id) {
		struct group *known = &groups->all.items[id - 1];

		known->is_system &= group.is_system;
		if (!text_equal(known->file, group.file))
			known->file = "";
		if (known->language != group.language)
			known->language = LANGUAGE_UNKNOWN;
		if (!text_equal(known->object, group.object))
			known->object =
				groups->grouping.by == BY_LABEL ? keep_text(groups, group.object) ?: "" : "";
		return id;
	}

	group.file = keep_text(groups, group.file);
	group.object = keep_text(groups, group.object);
	if (group.function && !(group.function = keep_text(groups, group.function)))
		return 0;
	if (!group.file || !group.object || array_reserve(&groups->all, groups->all.count + 1) < 0)
		return 0;
	id = intern_add(&groups->names, group.name, strlen(group.name) + 1);
	if (id) {
		group.name = intern_bytes(&groups->names, id);
		group.function = group.function ?: group.name;
		groups->all.items[groups->all.count++] = group;
	}
	return id;
}

void group_reader_done(struct group_reader *reader)
{
	free(reader->locations);
	array_done(&reader->path);
	array_done(&reader->known);
	buffer_done(&reader->name);
}

static void name_after_object(struct buffer *name, const char *object)
{
	buffer_printf(name, object[0] == '[' ? "%s" : "[%s]", *object ? object : "unknown");
}

/* `frame.name` is the function's. Leaves `name` empty if the frame lacks what the grouping needs. */
static void name_frame(struct buffer *name, enum group_by by, const struct group *frame)
{
	if (frame->kind == FRAME_MARKER || by == BY_FUNCTION || by == BY_LINE)
		buffer_append_text(name, frame->name);
	else if (by == BY_CLASS)
		buffer_append(name, frame->name, class_name_length(frame->name, frame->file));
	else
		buffer_append_text(name, by == BY_FILE ? frame->file : frame->object);

	if (by == BY_LINE && name->size && frame->line)
		buffer_printf(name, " %s:%" PRIu32, path_base_name(frame->file), frame->line);
}

/* Adds the group whose name is in the reader's buffer, and appends its ID to `ids`. */
static int add_named(struct group_reader *reader, struct group group, struct group_ids *ids)
{
	group.name = buffer_text(&reader->name);

	uint32_t id = reader->name.failed ? 0 : groups_add(reader->groups, group);
	buffer_truncate(&reader->name, 0);
	return id ? array_push(ids, id) : -ENOMEM;
}

static bool starts_with_any(const char *text, const char *const *prefixes, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (text_after(text, prefixes[i]))
			return true;
	return false;
}

static bool is_system_code(const struct group *frame)
{
	static const char *const objects[] = { "[vdso",     "libc.so",    "libc-2.",
		                               "libc.musl", "libpthread", "ld-musl" };
	static const char *const packages[] = { "runtime.", "sync.", "time.", "syscall.", "internal/" };

	return frame->kind == FRAME_KERNEL || starts_with_any(frame->object, objects, COUNT_OF(objects)) ||
	       (frame->language == LANGUAGE_GO && starts_with_any(frame->name, packages, COUNT_OF(packages)));
}

/* All of a runtime's frames have one object, so it says little about them. */
static bool is_in_script(const struct group *frame)
{
	return (frame->kind == FRAME_JIT || frame->kind == FRAME_INTERPRETED) && *path_base_name(frame->file);
}

static int learn_frame(struct group_reader *reader, const struct profile_location *location,
                       const struct profile_line *line)
{
	const struct profile *profile = reader->profile;
	const struct profile_mapping *mapping = profile_mapping(profile, location->mapping);
	enum group_by by = reader->groups->grouping.by;
	struct group frame = {
		.name = "",
		.file = "",
		.object = mapping ? path_base_name(profile_string(profile, mapping->path)) : "",
		.kind = location->kind,
		.language = profile_language(profile, location, line ? line->function : 0),
	};

	if (line && line->function) {
		const struct profile_function *function = profile_function(profile, line->function);

		frame.name = profile_string(profile, function->name ? function->name : function->system_name);
		frame.file = profile_string(profile, function->file);
		frame.line = by == BY_LINE ? line->line : 0;
		frame.function = frame.line && *frame.name ? frame.name : NULL;
	}
	frame.is_system = is_system_code(&frame);
	name_frame(&reader->name, by, &frame);
	if (!reader->name.size)
		name_after_object(&reader->name, by == BY_CLASS && is_in_script(&frame)
		                                         ? path_base_name(frame.file)
		                                         : frame.object);
	return add_named(reader, frame, &reader->known);
}

static int learn_location(struct group_reader *reader, uint32_t id)
{
	const struct profile_location *location = profile_location(reader->profile, id);
	size_t first = reader->known.count;
	int r = location->line_count ? 0 : learn_frame(reader, location, NULL);

	for (size_t i = 0; r == 0 && i < location->line_count; i++)
		r = learn_frame(reader, location, &location->lines[i]);
	reader->locations[id] = (struct group_span){ first, reader->known.count - first };
	return r;
}

static int read_location(struct group_reader *reader, uint32_t id)
{
	const struct group_span *span = &reader->locations[id];
	enum group_by by = reader->groups->grouping.by;
	bool keeps_recursion = by == BY_FUNCTION || by == BY_LINE;
	struct group_ids *path = &reader->path;

	if (!span->count && learn_location(reader, id) < 0)
		return -ENOMEM;
	if (array_reserve(path, path->count + span->count) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < span->count; i++) {
		uint32_t group = reader->known.items[span->first + i];

		if (keeps_recursion || !path->count || path->items[path->count - 1] != group)
			path->items[path->count++] = group;
	}
	return 0;
}

static int add_marker(struct group_reader *reader, const char *object)
{
	return add_named(reader, (struct group){ .file = "", .object = object, .kind = FRAME_MARKER },
	                 &reader->path);
}

static const char *name_of_task(const struct profile *profile, uint32_t labels, struct grouping grouping)
{
	const char *key = grouping_name_label(grouping);
	const struct profile_label *name =
		key ? profile_find_label(profile, labels, profile_find_string(profile, key)) : NULL;

	return name ? profile_string(profile, name->text) : "";
}

static int read_label(struct group_reader *reader, uint32_t labels)
{
	const struct profile *profile = reader->profile;
	const char *key = reader->groups->grouping.label;
	uint32_t key_id = profile_find_string(profile, key);
	const struct profile_label *label = key_id ? profile_find_label(profile, labels, key_id) : NULL;

	if (!label)
		buffer_printf(&reader->name, "[no %s]", key);
	else if (label->text)
		buffer_append_text(&reader->name, profile_string(profile, label->text));
	else
		buffer_printf(&reader->name, "%" PRId64, label->number);
	return add_marker(reader, name_of_task(profile, labels, reader->groups->grouping));
}

/* A stack that has no other frames than the system's and the mark of a cut loses only the kernel's. */
static void trim_to_waiter(const struct groups *groups, struct group_ids *path)
{
	size_t user = 0;

	while (user < path->count && groups_get(groups, path->items[user])->kind == FRAME_KERNEL)
		user++;

	size_t waiter = user;
	while (waiter < path->count && groups_get(groups, path->items[waiter])->is_system)
		waiter++;
	if (waiter == path->count || groups_get(groups, path->items[waiter])->kind == FRAME_MARKER)
		waiter = user < waiter ? user : 0;
	path->count -= waiter;
	memmove(path->items, path->items + waiter, path->count * sizeof(*path->items));
}

int group_reader_read(struct group_reader *reader, uint32_t sample_id)
{
	const struct profile *profile = reader->profile;
	const struct profile_sample *sample = profile_sample(profile, sample_id);
	size_t depth;
	const uint32_t *stack = profile_stack(profile, sample->stack, &depth);

	reader->path.count = 0;
	if (reader->groups->grouping.by == BY_LABEL)
		return read_label(reader, sample->labels);
	if (!depth) {
		buffer_append_text(&reader->name, "[no stack]");
		return add_marker(reader, "");
	}

	if (!reader->locations)
		reader->locations = calloc(profile_location_count(profile) + 1, sizeof(*reader->locations));
	if (!reader->locations)
		return -ENOMEM;
	for (size_t i = 0; i < depth; i++)
		if (read_location(reader, stack[i]) < 0)
			return -ENOMEM;
	if (reader->groups->grouping.by_waiter)
		trim_to_waiter(reader->groups, &reader->path);
	return 0;
}
