#include "symbol/child/go_names.h"

enum {
	MAX_TEXT_BYTES = 8192
};

_Static_assert((int)GO_MAX_CALLS <= (int)ANSWER_MAX_LINES, "every call has a line");

struct lookup {
	const struct go_table *table;
	const struct source *source;
	struct go_function function;
};

/* Wrappers are left out, unless there is nothing else. Returns the new count. */
static int drop_wrappers(struct go_call *calls, int count)
{
	int kept = 0;

	for (int i = 0; i < count; i++)
		if (!calls[i].is_wrapper)
			calls[kept++] = calls[i];
	return kept ?: count;
}

static int describe_call(const struct lookup *lookup, const struct go_call *call, struct found_lines *found,
                         struct symbol_line *line)
{
	char text[MAX_TEXT_BYTES];

	int r = go_table_name(lookup->table, lookup->source, call->name, text, sizeof(text));
	if (r < 0 || !text[0])
		return r < 0 ? r : -EBADMSG;
	const char *name = found_lines_keep(found, text);
	*line = (struct symbol_line){ name, name, "", .start_line = call->start_line };

	r = go_function_file(lookup->table, lookup->source, &lookup->function, call->address, text,
	                     sizeof(text));
	if (r == 0) {
		line->file = found_lines_keep(found, text);
		r = go_function_line(lookup->table, lookup->source, &lookup->function, call->address,
		                     &line->line);
	}
	return r == -ENOENT ? 0 : r;
}

/* Before Go 1.20 the table has no start lines, but a function's prologue has its first line. */
static void supply_start_line(const struct lookup *lookup, struct go_call *outermost)
{
	const struct go_function *function = &lookup->function;
	struct go_call at_entry[GO_MAX_CALLS];

	if (!outermost->start_line &&
	    go_function_calls(lookup->table, lookup->source, function, function->entry, at_entry) == 1)
		go_function_line(lookup->table, lookup->source, function, function->entry,
		                 &outermost->start_line);
}

int go_names_find(const struct go_table *table, const struct source *source, uint64_t address,
                  struct found_lines *found)
{
	struct lookup lookup = { table, source };
	struct go_call calls[GO_MAX_CALLS];
	struct go_run run;

	found->count = 0;
	int r = go_function_find(table, source, address, &lookup.function);
	if (r == 0) /* the padding after a function has no frame size */
		r = go_function_frame_size(table, source, &lookup.function, address, &run);
	if (r < 0)
		return r;

	int count = go_function_calls(table, source, &lookup.function, address, calls);
	if (count < 0)
		return count;
	supply_start_line(&lookup, &calls[count - 1]);
	count = drop_wrappers(calls, count);
	for (int i = 0; i < count; i++) {
		r = describe_call(&lookup, &calls[i], found, &found->lines[i]);
		if (r < 0)
			return r;
	}
	found->count = count;
	return 0;
}
