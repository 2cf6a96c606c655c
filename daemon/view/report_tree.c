/* The call tree. It indents only where it branches, so that deep stacks stay readable. */
#include <math.h>

#include "base/arith.h"
#include "view/call_tree.h"
#include "view/group_json.h"
#include "view/report_views.h"

enum {
	DEEPEST_INDENT = 60
};

/* What a node hands to its children. Bit N of `open` says that the branch at level N goes on below. */
struct indent {
	uint64_t open;
	unsigned levels;
};

struct tree_view {
	const struct report *report;
	struct call_tree tree;
	struct text_table table;
	struct indent *indents; /* by depth */
	size_t shown;
};

static void tree_view_done(struct tree_view *view)
{
	call_tree_done(&view->tree);
	text_table_done(&view->table);
	free(view->indents);
}

/* The threshold is a share of what the patterns kept, so that --focus brings out small branches. */
static bool is_shown(const struct tree_view *view, uint32_t node)
{
	const struct call_node *nodes = view->tree.nodes.items;

	return fabs((double)nodes[node].total.value) >=
	       view->report->options->min_share * fabs((double)nodes[0].total.value);
}

/* Siblings are sorted, so the next one tells whether any other is shown. */
static bool has_later_sibling(const struct tree_view *view, uint32_t node)
{
	uint32_t next = view->tree.nodes.items[node].next_sibling;

	return next && is_shown(view, next);
}

static void draw_indent(struct tree_view *view, uint32_t id, struct buffer *out)
{
	static const char *const pieces[2][4] = { { "  ", "| ", "`-", "|-" }, { "  ", "│ ", "└─", "├─" } };
	const char *const *piece = pieces[view->report->terminal.unicode];
	const struct call_node *node = &view->tree.nodes.items[id];
	struct indent indent = view->indents[node->depth - 1];
	bool goes_on = has_later_sibling(view, id);

	for (unsigned level = 0; level < indent.levels; level++)
		buffer_append_text(out, piece[indent.open >> level & 1]);
	if (goes_on || view->tree.nodes.items[node->parent].first_child != id) {
		buffer_append_text(out, piece[2 + goes_on]);
		if (indent.levels < DEEPEST_INDENT)
			indent.open |= (uint64_t)goes_on << indent.levels++;
	}
	view->indents[node->depth] = indent;
}

static void add_row(struct tree_view *view, uint32_t id)
{
	scoped_value(buffer_done) struct buffer indent = { 0 };
	const struct report *report = view->report;
	const struct call_node *node = &view->tree.nodes.items[id];

	draw_indent(view, id, &indent);
	text_table_tally(&view->table, node->total, report->whole, report->measure.unit);
	if (node->self && !report->options->inverted)
		text_table_cell(&view->table, STYLE_PLAIN, "%s",
		                quantity_text((double)node->self, report->measure.unit).text);
	else
		text_table_skip(&view->table, 1);
	text_table_group(&view->table, buffer_text(&indent), call_tree_group(&view->tree, id));
}

static void write_node(const struct tree_view *view, uint32_t id)
{
	const struct call_node *node = &view->tree.nodes.items[id];
	struct json_writer *json = view->report->json;

	jw_begin_object(json);
	jw_int(jw_key(json, "depth"), node->depth - 1);
	group_write_json(json, call_tree_group(&view->tree, id));
	jw_int(jw_key(json, "self"), node->self);
	report_json_tally(view->report, "total", node->total);
	jw_end_object(json);
}

/* Returns whether --limit cut the walk short. */
static bool walk(struct tree_view *view)
{
	size_t limit = report_limit(view->report, SIZE_MAX);

	for (uint32_t node = 0; (node = call_tree_next(&view->tree, node, is_shown(view, node)));) {
		if (!is_shown(view, node))
			continue;
		if (view->shown == limit)
			return true;
		if (view->report->json)
			write_node(view, node);
		else
			add_row(view, node);
		view->shown++;
	}
	return false;
}

static int print_tree(struct tree_view *view, struct error *err)
{
	const struct report_options *options = view->report->options;
	const struct terminal *terminal = &view->report->terminal;

	text_table_tally_columns(&view->table, "Total");
	text_table_column(&view->table, COLUMN_NUMBER, report_self_title(view->report));
	text_table_group_columns(&view->table, options->grouping,
	                         options->inverted ? "Bottom-up: each line is called by the next"
	                                           : "Top-down: each line calls the next");

	bool cut = walk(view);
	size_t hidden = view->tree.nodes.count - 1 - view->shown;
	if (text_table_print(&view->table) < 0)
		return error_no_memory(err);
	if (cut)
		terminal_line(terminal, STYLE_DIM, " %zu more; --limit 0 --min-share 0 shows all.", hidden);
	else if (hidden)
		terminal_line(terminal, STYLE_DIM, " %zu more, each under %g%%; --min-share 0 shows all.",
		              hidden, 100 * options->min_share);
	return 0;
}

int report_tree(const struct report *report, struct error *err)
{
	scoped_value(tree_view_done) struct tree_view view = { .report = report,
		                                               .table.terminal = &report->terminal };
	struct call_tree_options options = { report->options->grouping, report->measure.type,
		                             report->options->inverted };
	int r = call_tree_build(&view.tree, report->profile, &options, err);

	if (r < 0)
		return r;
	view.indents = calloc(view.tree.max_depth + 1, sizeof(*view.indents));
	if (!view.indents)
		return error_no_memory(err);
	if (!report->json)
		return print_tree(&view, err);

	jw_bool(jw_key(report->json, "inverted"), options.inverted);
	jw_begin_array(jw_key(report->json, "nodes"));
	walk(&view);
	jw_end_array(report->json);
	jw_int(jw_key(report->json, "hiddenNodes"), (int64_t)(view.tree.nodes.count - 1 - view.shown));
	return 0;
}
