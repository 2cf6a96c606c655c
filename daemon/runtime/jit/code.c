#include "runtime/jit/code.h"

#include "base/arith.h"
#include "base/text.h"
#include "runtime/jit/step.h"

static bool is_text(struct cursor symbol)
{
	for (size_t i = 0; i < symbol.left; i++)
		if (symbol.next[i] < ' ' && symbol.next[i] != '\t')
			return false;
	return symbol.left;
}

static void *append(uint8_t **room, struct cursor part)
{
	void *copy = *room;

	if (part.left)
		memcpy(copy, part.next, part.left);
	*room += part.left;
	return copy;
}

struct jit_code *jit_code_new(const struct jit_code_parts *parts)
{
	uint32_t frameless[JIT_MAX_FRAMELESS];
	size_t frameless_count = jit_find_frameless(parts->instructions, frameless);
	struct cursor symbol =
		cursor_over(parts->symbol.next, min(parts->symbol.left, (size_t)JIT_MAX_NAME_BYTES));
	size_t size = sizeof(struct jit_code) + parts->lines.left + frameless_count * sizeof(*frameless) +
	              parts->files.left + parts->eh_frame.left + symbol.left + 1;
	struct jit_code *code = is_text(symbol) ? calloc(1, size) : NULL;

	if (!code)
		return NULL;

	uint8_t *room = (uint8_t *)(code + 1);
	code->references = 1;
	code->memory_bytes = size;
	code->lines = append(&room, parts->lines);
	code->line_count = parts->lines.left / sizeof(*code->lines);
	code->frameless = append(&room, cursor_over(frameless, frameless_count * sizeof(*frameless)));
	code->frameless_count = frameless_count;
	code->starts_with_frame = jit_starts_with_frame(parts->instructions);
	code->files = append(&room, parts->files);
	code->eh_frame = append(&room, parts->eh_frame);
	code->eh_frame_bytes = parts->eh_frame.left;
	code->eh_frame_offset = parts->eh_frame_offset;
	code->name = jit_name_parse(append(&room, symbol));
	if (code->line_count && !*code->name.file) {
		code->name.file = code->files + code->lines[0].file;
		code->name.start_line = code->lines[0].line;
	}
	return code;
}

struct jit_code *jit_code_ref(struct jit_code *code)
{
	code->references++;
	return code;
}

void jit_code_unref(struct jit_code *code)
{
	if (code && !--code->references)
		free(code);
}

const struct jit_line *jit_code_line(const struct jit_code *code, uint64_t offset)
{
	size_t low = 0, high = code->line_count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (code->lines[middle].offset <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low && code->lines[low - 1].line ? &code->lines[low - 1] : NULL;
}

int jit_changes_add(struct jit_changes *changes, struct jit_change change)
{
	int r = array_push(changes, change);

	if (r < 0)
		jit_code_unref(change.code);
	return r;
}

void jit_changes_done(struct jit_changes *changes)
{
	array_each(change, changes)
		jit_code_unref(change->code);
	array_done(changes);
}
