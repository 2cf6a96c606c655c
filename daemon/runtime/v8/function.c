#include "runtime/v8/function.h"

#include <stdio.h>

#include "base/text.h"
#include "runtime/v8/text.h"

/* A ScopeInfo's flags say which of its parts are there. */
enum {
	HAS_SAVED_CLASS_VARIABLE = 1 << 10,
	HAS_FUNCTION_VARIABLE = 3 << 12,
	HAS_INFERRED_NAME = 1 << 14,
	MAX_INLINE_LOCAL_NAMES = 75,
	POSITION_SLOTS = 2,
};

enum {
	MAX_NAME_UNITS = 256,
	SHARED_DATA_AT = 8,
	TOP_LEVEL_LITERAL = 0,
};

struct naming {
	uint64_t name, inferred_name;
	int32_t start; /* -1 if it is not known */
};

static uint64_t slot_at(uint64_t index)
{
	return (index + 1) * V8_WORD_BYTES;
}

static struct naming read_scope(struct v8_heap *heap, uint64_t scope)
{
	const struct v8_layout *layout = heap->layout;
	int32_t locals = v8_smi_field(heap, scope, slot_at(layout->scope_locals_index));
	uint32_t flags =
		v8_field32(heap, scope, slot_at(0)) ?: (uint32_t)v8_smi_field(heap, scope, slot_at(0));
	uint64_t next = layout->scope_variables_index;
	struct naming naming = { .start = -1 };

	if (locals < 0)
		return naming;
	next += (locals < MAX_INLINE_LOCAL_NAMES ? locals : 1) + (uint64_t)locals;
	next += !!(flags & HAS_SAVED_CLASS_VARIABLE);
	if (flags & HAS_FUNCTION_VARIABLE) {
		naming.name = v8_field(heap, scope, slot_at(next));
		next += 2;
	}
	if (flags & HAS_INFERRED_NAME)
		naming.inferred_name = v8_field(heap, scope, slot_at(next++));

	/* Later versions have the positions ahead of the variables. */
	bool is_ahead = layout->scope_variables_index > layout->scope_locals_index + POSITION_SLOTS;
	naming.start = v8_smi_field(heap, scope, slot_at(is_ahead ? layout->scope_locals_index + 1U : next));
	return naming;
}

static struct naming read_naming(struct v8_heap *heap, uint64_t shared, struct v8_function_id id)
{
	uint64_t name_or_scope = v8_field(heap, shared, heap->layout->shared_name_at);

	if (id.literal == TOP_LEVEL_LITERAL)
		return (struct naming){ 0 };
	if (v8_type(heap, name_or_scope) == heap->layout->scope_type)
		return read_scope(heap, name_or_scope);
	return (struct naming){ name_or_scope, .start = -1 };
}

/* Functions without a name are told apart by their place. */
static char *name_of(struct v8_heap *heap, const struct naming *naming, const struct v8_function *function)
{
	char *text;

	if (v8_string_length(heap, naming->name) > 0)
		return v8_string_text(heap, naming->name, MAX_NAME_UNITS);
	if (v8_string_length(heap, naming->inferred_name) > 0)
		return v8_string_text(heap, naming->inferred_name, MAX_NAME_UNITS);
	if ((v8_is_object(naming->name) && v8_type(heap, naming->name) == V8_NO_TYPE) ||
	    (v8_is_object(naming->inferred_name) && v8_type(heap, naming->inferred_name) == V8_NO_TYPE))
		return NULL;
	if (!*function->file || !function->start_line)
		return strdup("(anonymous)");
	return asprintf(&text, "(anonymous %s:%u)", path_base_name(function->file), function->start_line) < 0
	               ? NULL
	               : text;
}

/* Returns the script, or 0. */
static uint64_t identify(struct v8_heap *heap, uint64_t shared, struct v8_function_id *ret)
{
	struct v8_settings layout = v8_layout_settings(heap->layout);
	uint64_t script = v8_field(heap, shared, layout.shared_script_at);

	if (layout.debug_info_script_at && v8_type(heap, script) == layout.debug_info_type)
		script = v8_field(heap, script, layout.debug_info_script_at);
	if (v8_type(heap, shared) != layout.shared_type || v8_type(heap, script) != layout.script_type)
		return 0;
	*ret = (struct v8_function_id){ v8_smi_field(heap, script, layout.script_id_at),
		                        v8_field32(heap, shared, layout.shared_literal_id_at) };
	return script;
}

const struct v8_script *v8_function_init(struct v8_function *function, struct v8_reader *reader,
                                         uint64_t shared)
{
	struct v8_heap *heap = &reader->heap;
	struct v8_function_id id_after;

	*function = (struct v8_function){ 0 };

	uint64_t object = identify(heap, shared, &function->id);
	const struct v8_script *script =
		object ? v8_scripts_get(reader->scripts, heap, reader->tid, object) : NULL;
	if (!script || !(function->file = strdup(script->file)))
		return NULL;

	struct naming naming = read_naming(heap, shared, function->id);
	function->start_line = v8_script_line(script, naming.start);
	function->name = name_of(heap, &naming, function);
	v8_heap_forget(heap);
	return function->name && identify(heap, shared, &id_after) == object &&
	                       v8_same_function(function->id, id_after)
	               ? script
	               : NULL;
}

void v8_function_done(struct v8_function *function)
{
	free(take(function->name));
	free(take(function->file));
}

size_t v8_function_bytes(const struct v8_function *function)
{
	return sizeof(*function) + (function->name ? strlen(function->name) + strlen(function->file) : 0);
}

uint64_t v8_shared_bytecode(struct v8_heap *heap, uint64_t shared)
{
	uint64_t data = v8_field(heap, shared, SHARED_DATA_AT);

	if (v8_type(heap, data) == heap->layout->code_type)
		data = v8_field(heap, data, heap->layout->code_data_at);
	return v8_type(heap, data) == heap->layout->bytecode_type ? data : 0;
}
