#include "symbol/go_names.h"

#include "object/go_table.h"

enum {
	MAX_NAME_BYTES = 8192,
	MAX_PATH_BYTES = 4096,
};

struct go_names {
	const struct source *source;
	struct go_table *table;
	struct symbol_line lines[GO_MAX_CALLS];
	struct line_texts {
		char name[MAX_NAME_BYTES], file[MAX_PATH_BYTES];
	} texts[GO_MAX_CALLS];
};

int go_names_new(const struct source *source, struct go_names **ret)
{
	scoped_value(elf_headers_done) struct elf_headers headers = { 0 };
	scoped(go_table_free) struct go_table *table = NULL;

	if (elf_headers_read(&headers, source, NULL) < 0)
		return -ENOENT;
	int r = go_table_new(&headers, source, &table);
	if (r < 0)
		return r;
	struct go_names *names = malloc(sizeof(*names));
	if (!names)
		return -ENOMEM;
	names->source = source;
	names->table = take(table);
	*ret = names;
	return 0;
}

void go_names_free(struct go_names *names)
{
	if (names)
		go_table_free(names->table);
	free(names);
}

/* Wrappers are left out, unless there is nothing else. Returns the new count. */
static int drop_wrappers(struct go_call *calls, int count)
{
	int kept = 0;

	for (int i = 0; i < count; i++)
		if (!calls[i].is_wrapper)
			calls[kept++] = calls[i];
	return kept ?: count;
}

static int describe_call(struct go_names *names, const struct go_function *function,
                         const struct go_call *call, size_t index)
{
	struct line_texts *texts = &names->texts[index];
	struct symbol_line *line = &names->lines[index];

	*line = (struct symbol_line){ texts->name, texts->name, texts->file, .start_line = call->start_line };
	int r = go_table_name(names->table, names->source, call->name, texts->name, sizeof(texts->name));
	if (r < 0 || !texts->name[0])
		return r < 0 ? r : -EBADMSG;

	r = go_function_file(names->table, names->source, function, call->address, texts->file,
	                     sizeof(texts->file));
	if (r == 0)
		r = go_function_line(names->table, names->source, function, call->address, &line->line);
	if (r == -ENOENT)
		texts->file[0] = '\0';
	return r == -ENOENT ? 0 : r;
}

/* Before Go 1.20 the table has no start lines, but a function's prologue has its first line. */
static void supply_start_line(struct go_names *names, const struct go_function *function,
                              struct go_call *calls, int count)
{
	struct go_call at_entry[GO_MAX_CALLS];

	if (function->start_line ||
	    go_function_calls(names->table, names->source, function, function->entry, at_entry) != 1)
		return;
	go_function_line(names->table, names->source, function, function->entry,
	                 &calls[count - 1].start_line);
}

int go_names_find(struct go_names *names, uint64_t address, const struct symbol_line **ret)
{
	struct go_call calls[GO_MAX_CALLS];
	struct go_function function;
	struct go_run run;

	/* The padding after a function has no frame size. */
	int r = go_function_find(names->table, names->source, address, &function);
	if (r == 0)
		r = go_function_frame_size(names->table, names->source, &function, address, &run);
	if (r < 0)
		return r == -ENOENT ? 0 : r;

	int count = go_function_calls(names->table, names->source, &function, address, calls);
	if (count < 0)
		return count;
	supply_start_line(names, &function, calls, count);
	count = drop_wrappers(calls, count);
	for (int i = 0; i < count; i++) {
		r = describe_call(names, &function, &calls[i], i);
		if (r < 0)
			return r;
	}
	*ret = names->lines;
	return count;
}
