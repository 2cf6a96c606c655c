/* A flame graph in characters, with the root at the top. */
#include <math.h>
#include <string.h>

#include "base/arith.h"
#include "view/call_tree.h"
#include "view/class_name.h"
#include "view/palette.h"
#include "view/report_views.h"

enum {
	USUAL_LEVELS = 60,
	WIDTH_IN_FILES = 120,
};

struct box {
	uint32_t node;
	double start; /* in columns */
};

struct boxes {
	struct box *items;
	size_t count, capacity;
};

struct flame {
	const struct report *report;
	struct call_tree tree;
	double columns_per_unit;
	struct boxes level, next;
	size_t drawn;
	bool has_paint[PALETTE_SIZE];
};

static void flame_done(struct flame *flame)
{
	call_tree_done(&flame->tree);
	array_done(&flame->level);
	array_done(&flame->next);
}

static double width_of(const struct flame *flame, uint32_t node)
{
	return (double)flame->tree.nodes.items[node].total.value * flame->columns_per_unit;
}

static void set_colour(const struct terminal *terminal, unsigned paint, size_t position)
{
	if (terminal->colour)
		fprintf(terminal->out, "\033[0;38;5;16;48;5;%um",
		        palette_paint(paint)->terminal[position % 2]);
}

/* In a narrow box, a function's own name says more than the start of its package's. */
static const char *fitting_name(const struct flame *flame, const struct group *group, size_t width)
{
	bool is_function = flame->tree.groups.grouping.by == BY_FUNCTION && group->kind != FRAME_MARKER;
	const char *name = group->name;

	if (!is_function || terminal_text_width(name) <= width)
		return name;
	name += class_name_length(name, group->file);
	return name + strspn(name, ".:");
}

static void draw_box(struct flame *flame, uint32_t node, size_t width, size_t position)
{
	const struct terminal *terminal = &flame->report->terminal;
	const struct group *group = call_tree_group(&flame->tree, node);
	char share[32];

	snprintf(share, sizeof(share), " %.1f%% ",
	         100 * tally_share(flame->tree.nodes.items[node].total, flame->report->whole).fraction);
	set_colour(terminal, palette_index(group), position);
	flame->has_paint[palette_index(group)] |= node != 0;
	width -= terminal_write_start(terminal, terminal->colour && terminal->unicode ? "▏" : "|", width);
	width -= terminal_write(terminal, fitting_name(flame, group, width), width);
	if (strlen(share) <= width)
		width -= terminal_write_start(terminal, share, width);
	while (width--)
		fputc(terminal->colour ? ' ' : '_', terminal->out);
	terminal_set_style(terminal, STYLE_PLAIN);
}

static void draw_level(struct flame *flame)
{
	size_t column = 0;

	for (size_t i = 0; i < flame->level.count; i++) {
		const struct box *box = &flame->level.items[i];
		size_t start = lround(box->start), end = lround(box->start + width_of(flame, box->node));

		start = max(start, column);
		if (end <= start)
			continue;
		terminal_pad(&flame->report->terminal, start - column);
		draw_box(flame, box->node, end - start, i);
		column = end;
		flame->drawn++;
	}
	fputc('\n', flame->report->terminal.out);
}

static int descend(struct flame *flame)
{
	const struct call_node *nodes = flame->tree.nodes.items;
	struct boxes above = flame->level;

	flame->level = flame->next;
	flame->level.count = 0;
	flame->next = above;
	array_each(box, &above) {
		double start = box->start;

		for (uint32_t child = nodes[box->node].first_child; child && width_of(flame, child) >= 1;
		     child = nodes[child].next_sibling) {
			if (array_push(&flame->level, (struct box){ child, start }) < 0)
				return -ENOMEM;
			start += width_of(flame, child);
		}
	}
	return 0;
}

static void print_colours(const struct flame *flame)
{
	const struct terminal *terminal = &flame->report->terminal;

	for (unsigned paint = 0; paint < PALETTE_SIZE; paint++) {
		if (!flame->has_paint[paint])
			continue;
		set_colour(terminal, paint, 0);
		fprintf(terminal->out, " %s ", palette_title(paint));
		terminal_set_style(terminal, STYLE_PLAIN);
		fputc(' ', terminal->out);
	}
	fputc('\n', terminal->out);
}

static void print_legend(const struct flame *flame)
{
	const struct terminal *terminal = &flame->report->terminal;
	size_t hidden = flame->tree.nodes.count - flame->drawn;

	fputc('\n', terminal->out);
	if (terminal->colour)
		print_colours(flame);
	terminal_line(terminal, STYLE_DIM, "Width is %s, and %s are below.", flame->report->measure.name,
	              flame->report->options->inverted ? "callers" : "callees");
	if (flame->level.count)
		terminal_line(terminal, STYLE_DIM, "Deeper levels are cut off; --limit 0 shows them.");
	if (hidden)
		terminal_line(
			terminal, STYLE_DIM,
			"%zu boxes do not fit; --focus NAME zooms in, and --tree --min-share 0 shows all.",
			hidden);
}

int report_flame(const struct report *report, struct error *err)
{
	scoped_value(flame_done) struct flame flame = { .report = report };
	struct call_tree_options options = { report->options->grouping, report->measure.type,
		                             report->options->inverted };
	int r = call_tree_build(&flame.tree, report->profile, &options, err);

	if (r < 0)
		return r;
	array_each(node, &flame.tree.nodes)
		if (node->self < 0 || node->total.value == INT64_MAX)
			return error_set(err, -ERANGE,
			                 "a flame graph cannot show values below zero or sums that overflow; "
			                 "use --tree");
	if (!flame.tree.nodes.items[0].total.value)
		return 0;

	flame.columns_per_unit = (double)(report->terminal.width ?: WIDTH_IN_FILES) /
	                         (double)flame.tree.nodes.items[0].total.value;
	r = array_push(&flame.level, (struct box){ 0 });
	for (size_t left = report_limit(report, USUAL_LEVELS); r == 0 && left && flame.level.count; left--) {
		draw_level(&flame);
		r = descend(&flame);
	}
	if (r < 0)
		return error_no_memory(err);
	print_legend(&flame);
	return 0;
}
