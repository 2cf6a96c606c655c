#include "runtime/v8/script.h"

#include <ctype.h>
#include <stdio.h>

#include "base/arith.h"
#include "base/text.h"
#include "runtime/v8/text.h"

enum {
	MAX_FILE_UNITS = 1024,
	MAX_SOURCE_UNITS = 64 * MIB,
	MAX_LINES = 2 * MIB,
	MAX_CACHE_BYTES = 8 * MIB,
	LINE_SEPARATOR = 0x2028,
	PARAGRAPH_SEPARATOR = 0x2029,
};

static void script_free(struct v8_script *script)
{
	if (!script)
		return;
	free(script->file);
	array_done(&script->line_starts);
	free(script);
}
DEFINE_SCOPED(struct v8_script *, script_free)

void v8_scripts_done(struct v8_scripts *scripts)
{
	map_each(slot, &scripts->by_key)
		script_free(slot->value);
	map_done(&scripts->by_key);
	*scripts = (struct v8_scripts){ 0 };
}

void v8_scripts_trim(struct v8_scripts *scripts)
{
	if (scripts->bytes > MAX_CACHE_BYTES)
		v8_scripts_done(scripts);
}

struct line_finder {
	struct v8_script *script;
	uint16_t previous;
	bool failed;
};

static void find_lines(void *context, const uint16_t *units, size_t count)
{
	struct line_finder *finder = context;
	struct v8_script *script = finder->script;

	for (size_t i = 0; i < count && !finder->failed; i++) {
		uint16_t unit = units[i];

		if (unit != '\n' && unit != '\r' && unit != LINE_SEPARATOR && unit != PARAGRAPH_SEPARATOR)
			continue;
		if (unit == '\n' && (i ? units[i - 1] : finder->previous) == '\r')
			script->line_starts.count--;
		finder->failed = script->line_starts.count >= MAX_LINES ||
		                 array_push(&script->line_starts, script->length + i + 1) < 0;
	}
	finder->previous = units[count - 1];
	script->length += count;
}

static void read_lines(struct v8_heap *heap, uint64_t object, uint64_t source, struct v8_script *script)
{
	int32_t length = v8_string_length(heap, source);
	int32_t line_offset = v8_smi_field(heap, object, heap->layout->script_name_at + V8_WORD_BYTES);
	struct line_finder finder = { script };

	if (length >= 0 && length <= MAX_SOURCE_UNITS &&
	    v8_string_visit(heap, source, length, &(struct v8_string_visitor){ find_lines, &finder }) &&
	    !finder.failed) {
		script->first_line = (int64_t)line_offset + 1;
		return;
	}
	array_done(&script->line_starts);
	script->length = 0;
}

/* Modules go by their URLs. */
static void turn_url_into_path(char *text)
{
	const char *from = text_after(text, "file://");
	char *to = text;

	if (!from || *from != '/')
		return;
	for (; *from; from++, to++) {
		*to = *from;
		if (*from == '%' && isxdigit((unsigned char)from[1]) && isxdigit((unsigned char)from[2])) {
			*to = (char)strtoul((char[]){ from[1], from[2], 0 }, NULL, 16) ?: '?';
			from += 2;
		}
	}
	*to = '\0';
	text_make_printable(text);
}

static struct v8_script *script_new(struct v8_heap *heap, uint64_t object)
{
	const struct v8_layout *layout = heap->layout;
	uint64_t name = v8_field(heap, object, layout->script_name_at);
	uint64_t source = v8_field(heap, object, layout->script_source_at);
	scoped(script_free) struct v8_script *script = calloc(1, sizeof(*script));

	if (!script || v8_type(heap, name) == V8_NO_TYPE || v8_type(heap, source) == V8_NO_TYPE)
		return NULL;
	script->file =
		v8_string_length(heap, name) < 0 ? strdup("") : v8_string_text(heap, name, MAX_FILE_UNITS);
	if (!script->file)
		return NULL;
	turn_url_into_path(script->file);
	read_lines(heap, object, source, script);

	/* Young strings may have moved while they were read. */
	v8_heap_forget(heap);
	return v8_field(heap, object, layout->script_name_at) == name &&
	                       v8_field(heap, object, layout->script_source_at) == source
	               ? take(script)
	               : NULL;
}

const struct v8_script *v8_scripts_get(struct v8_scripts *scripts, struct v8_heap *heap, uint32_t tid,
                                       uint64_t object)
{
	uint32_t id = v8_smi_field(heap, object, v8_layout_settings(heap->layout).script_id_at);
	int32_t length = v8_string_length(heap, v8_field(heap, object, heap->layout->script_source_at));

	/* A later worker may get the thread ID of an earlier one, and numbers its scripts alike. */
	uint64_t key = seen_mix(seen_mix(seen_mix(0, tid), id), length);
	struct v8_script *script = map_get(&scripts->by_key, key);

	if (script || scripts->bytes > 2 * MAX_CACHE_BYTES)
		return script;
	script = script_new(heap, object) ?: script_new(heap, object);
	if (!script || map_put(&scripts->by_key, key, script) < 0) {
		script_free(script);
		return NULL;
	}
	scripts->bytes +=
		sizeof(*script) + strlen(script->file) + script->line_starts.capacity * sizeof(uint32_t);
	return script;
}

uint32_t v8_script_line(const struct v8_script *script, int64_t position)
{
	size_t low = 0, high = script->line_starts.count;

	if (!script->length || position < 0 || position > script->length)
		return 0;
	while (low < high) {
		size_t middle = (low + high) / 2;

		if (script->line_starts.items[middle] <= position)
			low = middle + 1;
		else
			high = middle;
	}
	return max(script->first_line + (int64_t)low, INT64_C(0));
}
