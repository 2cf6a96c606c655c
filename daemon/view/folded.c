/* Folded stacks: "main;parse;read 42", a line for each stack, sorted. */
#include "base/text.h"
#include "view/call_tree.h"
#include "view/file_writers.h"

/* The format has no escapes, so what would end a frame or a line is replaced. */
static void append_frame(struct buffer *line, const char *name)
{
	size_t start = line->size;

	buffer_append_text(line, name);
	if (line->failed)
		return;
	text_make_printable((char *)line->bytes + start);
	for (size_t i = start; i < line->size; i++)
		if (line->bytes[i] == ';')
			line->bytes[i] = ':';
}

static int write_lines(const struct call_tree *tree, struct buffer *out, struct error *err)
{
	scoped_value(buffer_done) struct buffer line = { 0 };
	scoped(free) size_t *ends =
		calloc((size_t)tree->max_depth + 1, sizeof(*ends)); /* of `line`, by depth */
	int r = ends ? 0 : error_no_memory(err);

	for (uint32_t id = call_tree_next(tree, 0, true); id && r == 0; id = call_tree_next(tree, id, true)) {
		const struct call_node *node = &tree->nodes.items[id];

		buffer_truncate(&line, ends[node->depth - 1]);
		buffer_append_text(&line, node->depth > 1 ? ";" : "");
		append_frame(&line, call_tree_group(tree, id)->name);
		ends[node->depth] = line.size;
		if (node->self) {
			buffer_append(out, line.bytes, line.size);
			buffer_printf(out, " %" PRId64 "\n", node->self);
		}
		r = file_writer_check(&line, err) ?: file_writer_check(out, err);
	}
	return r;
}

int folded_write(const struct profile *profile, struct buffer *out, struct error *err)
{
	scoped_value(call_tree_done) struct call_tree tree = { 0 };
	struct call_tree_options options = { .type = measure_default_type(profile), .sort_by_name = true };
	int r = call_tree_build(&tree, profile, &options, err);

	return r < 0 ? r : write_lines(&tree, out, err);
}
