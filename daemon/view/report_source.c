/* Annotated source. Without the source file, the lines still show by number. */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "view/report_views.h"

#define LARGEST_SOURCE (16 * MIB)

enum {
	CONTEXT_LINES = 3,
	TAB_WIDTH = 4,
};

struct source {
	struct buffer text;
	ARRAY(const char *) lines;
	int64_t changed_s;
};

struct sampled_line {
	const struct group *group;
	const struct ranking_row *row;
};

static void source_done(struct source *source)
{
	buffer_done(&source->text);
	array_done(&source->lines);
}

/* Under --source-dir, ever shorter ends of the path are tried before the path itself. */
static int open_source(const char *path, const char *dir)
{
	for (const char *end = path; dir && end; end = strchr(end + 1, '/')) {
		char candidate[PATH_MAX];

		snprintf(candidate, sizeof(candidate), "%s/%s", dir, end);
		int fd = open_regular_at(AT_FDCWD, candidate);
		if (fd >= 0)
			return fd;
	}
	return open_regular_at(AT_FDCWD, path);
}

static int source_read(struct source *source, const char *path, const char *dir)
{
	scoped(close) int fd = *path ? open_source(path, dir) : -ENOENT;
	struct stat status;

	if (fd < 0)
		return fd;
	if (fstat(fd, &status) < 0)
		return negative_errno();
	/* The profile chooses the path, and reading a file such as /proc/kmsg, of size 0, has effects. */
	if (!status.st_size)
		return -ENODATA;
	source->changed_s = status.st_mtim.tv_sec;

	int r = read_to_end(fd, LARGEST_SOURCE, &source->text);
	for (char *rest = (char *)source->text.bytes; r >= 0 && rest && *rest;) {
		char *line = strsep(&rest, "\n");

		line[strcspn(line, "\r")] = 0;
		r = array_push(&source->lines, line);
	}
	return r;
}

static const char *source_line(const struct source *source, uint64_t number)
{
	return number && number <= source->lines.count ? source->lines.items[number - 1] : NULL;
}

static void add_line(const struct report *report, struct text_table *table, const struct source *source,
                     uint64_t number, const struct ranking_row *row)
{
	scoped_value(buffer_done) struct buffer text = { 0 };

	for (const char *at = source_line(source, number) ?: ""; *at; at++) {
		if (*at == '\t')
			buffer_printf(&text, "%*s", (int)(TAB_WIDTH - text.size % TAB_WIDTH), "");
		else
			buffer_append(&text, at, 1);
	}
	if (row) {
		text_table_tally(table, row->self, report->whole, report->measure.unit);
		text_table_tally(table, row->total, report->whole, report->measure.unit);
	} else {
		text_table_skip(table, 6);
	}
	if (number)
		text_table_cell(table, STYLE_DIM, "%" PRIu64, number);
	else
		text_table_cell(table, STYLE_DIM, "%s", row ? "?" : "...");
	text_table_cell(table, row ? STYLE_BOLD : STYLE_PLAIN, "%s", buffer_text(&text));
}

static void add_context(const struct report *report, struct text_table *table, const struct source *source,
                        uint64_t first, uint64_t end)
{
	for (uint64_t number = first; number < end && source_line(source, number); number++)
		add_line(report, table, source, number, NULL);
}

static int print_lines(const struct report *report, const struct source *source,
                       const struct sampled_line *lines, size_t count)
{
	scoped_value(text_table_done) struct text_table table = { .terminal = &report->terminal,
		                                                  .cuts_ends = true };
	uint64_t next = 1;

	text_table_tally_columns(&table, "Self");
	text_table_tally_columns(&table, "Total");
	text_table_column(&table, COLUMN_NUMBER, "Line");
	text_table_column(&table, COLUMN_NAME, "Source");
	for (size_t i = 0; i < count; i++) {
		uint64_t number = lines[i].group->line, end = number + 1 + CONTEXT_LINES;

		if (number > next + CONTEXT_LINES + 1) {
			if (i && source->lines.count)
				add_line(report, &table, source, 0, NULL);
			next = number - CONTEXT_LINES;
		}
		add_context(report, &table, source, next, number);
		add_line(report, &table, source, number, lines[i].row);
		if (!number)
			continue;
		next = i + 1 < count ? min(end, (uint64_t)lines[i + 1].group->line) : end;
		add_context(report, &table, source, number + 1, next);
	}
	return text_table_print(&table);
}

static void write_lines(const struct report *report, const struct source *source,
                        const struct sampled_line *lines, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		jw_begin_object(report->json);
		jw_string(jw_key(report->json, "file"), lines[i].group->file);
		jw_int(jw_key(report->json, "line"), lines[i].group->line);
		jw_string(jw_key(report->json, "text"), source_line(source, lines[i].group->line));
		report_json_tally(report, "self", lines[i].row->self);
		report_json_tally(report, "total", lines[i].row->total);
		jw_end_object(report->json);
	}
}

/* `lines` are those of one file, in order. */
static int print_file(const struct report *report, const struct sampled_line *lines, size_t count)
{
	scoped_value(source_done) struct source source = { 0 };
	const struct terminal *terminal = &report->terminal;
	const char *path = lines->group->file;
	int64_t recorded_s = report->profile->time_ns / SECOND_NS;
	int r = source_read(&source, path, report->options->source_dir);

	if (report->json) {
		write_lines(report, &source, lines, count);
		return 0;
	}
	if (!lines[count - 1].group->line)
		terminal_line(terminal, STYLE_DIM,
		              " The profile has no line numbers here; build with -g and record again.");
	else if (r < 0)
		terminal_line(terminal, STYLE_PLAIN, " %s: %s; --source-dir DIR says where the source is.",
		              path, strerror(-r));
	else
		terminal_line(terminal, STYLE_PLAIN, " %s%s", path,
		              recorded_s > 0 && source.changed_s > recorded_s ? " (newer than the profile)"
		                                                              : "");
	r = lines[count - 1].group->line ? print_lines(report, &source, lines, count) : 0;
	fputc('\n', terminal->out);
	return r;
}

static int line_order(const void *left, const void *right)
{
	const struct group *a = ((const struct sampled_line *)left)->group;
	const struct group *b = ((const struct sampled_line *)right)->group;

	return strcmp(a->file, b->file) ?: compare(a->line, b->line);
}

static int print_function(const struct report *report, const char *function, const struct groups *groups,
                          const struct ranking *ranking)
{
	scoped(array) ARRAY(struct sampled_line) lines = { 0 };

	array_each(row, ranking) {
		const struct group *group = groups_get(groups, row->group);

		if (row->total.value && text_equal(group->function, function) &&
		    array_push(&lines, (struct sampled_line){ group, row }) < 0)
			return -ENOMEM;
	}
	array_sort(&lines, line_order);
	for (size_t first = 0, end = 1; first < lines.count; end++) {
		if (end < lines.count &&
		    text_equal(lines.items[end].group->file, lines.items[first].group->file))
			continue;
		if (print_file(report, &lines.items[first], end - first) < 0)
			return -ENOMEM;
		first = end;
	}
	return 0;
}

int report_source(const struct report *report, struct error *err)
{
	scoped_value(groups_done) struct groups functions = { 0 }, lines = { .grouping.by = BY_LINE };
	scoped_value(ranking_done) struct ranking subjects = { 0 }, by_line = { 0 };
	size_t hidden;
	int r = report_begin_subjects(report, &functions, &subjects, &hidden, err);

	if (r < 0)
		return r;
	if (ranking_add(&by_line, &lines, report->profile, &report->measure) < 0)
		return error_no_memory(err);
	array_each(row, &subjects) {
		const struct group *function = groups_get(&functions, row->group);

		report_begin_subject(report, function, row);
		if (report->json)
			jw_begin_array(jw_key(report->json, "lines"));
		if (print_function(report, function->name, &lines, &by_line) < 0)
			return error_no_memory(err);
		if (report->json) {
			jw_end_array(report->json);
			jw_end_object(report->json);
		}
	}
	report_end_subjects(report, hidden);
	return 0;
}
