/* A flame graph as a picture, the root at the top. It has no script, so it is safe to attach anywhere. */
#include <time.h>

#include "base/clock.h"
#include "base/text.h"
#include "view/call_tree.h"
#include "view/class_name.h"
#include "view/file_writers.h"
#include "view/palette.h"

/* In pixels. */
enum {
	WIDTH = 1200,
	MARGIN = 10,
	HEADER_HEIGHT = 56,
	FOOTER_HEIGHT = 30,
	ROW_HEIGHT = 17,
	TEXT_INSET = 3,
};
static const double narrowest_box = 0.1, character_width = 6.7;

enum {
	MIN_LABEL_COLUMNS = 3,
	MAX_TOOLTIP_COLUMNS = 1000,
	MAX_HEADER_COLUMNS = 40,
};

struct picture {
	const struct call_tree *tree;
	struct measure measure;
	struct buffer boxes;
	uint32_t row_count;
	size_t left_out; /* boxes */
	bool has_paint[PALETTE_SIZE];
};

static void picture_done(struct picture *picture)
{
	buffer_done(&picture->boxes);
}

/* XML forbids most control characters, U+FFFE and U+FFFF, even as references. */
static bool is_forbidden(const char *text)
{
	return (uint8_t)*text < ' ' || *text == 0x7f || (text[0] == '\xc2' && (uint8_t)text[1] < 0xa0) ||
	       text_after(text, "\xef\xbf\xbe") || text_after(text, "\xef\xbf\xbf");
}

/* Characters of three bytes or more are taken to be wide. Text that does not fit ends in an ellipsis. */
static void append_text(struct buffer *out, const char *text, size_t columns)
{
	while (*text) {
		size_t length = utf8_character_length(text), width = length > 2 ? 2 : 1;

		if (width + (text[length ?: 1] != 0) > columns) {
			buffer_append_text(out, "\u2026");
			return;
		}
		if (!length || is_forbidden(text))
			buffer_append_text(out, "?");
		else if (strchr("<>&", *text))
			buffer_append_text(out, *text == '<' ? "&lt;" : *text == '>' ? "&gt;" : "&amp;");
		else
			buffer_append(out, text, length);
		columns -= width;
		text += length ?: 1;
	}
}

static void append_quantity(struct buffer *out, int64_t value, const char *unit)
{
	struct quantity quantity = quantity_text(value, unit);

	append_text(out, quantity.text, sizeof(quantity.text));
}

/* The same name has the same shade in every picture. */
static const char *colour_of(const struct group *group)
{
	const struct paint *paint = palette_paint(palette_index(group));
	unsigned sum = 0;

	for (size_t i = 0; group->name[i] && i < MAX_TOOLTIP_COLUMNS; i++)
		sum += (uint8_t)group->name[i];
	return paint->svg[sum % COUNT_OF(paint->svg)];
}

static void append_tooltip(struct picture *picture, uint32_t id)
{
	const struct call_node *nodes = picture->tree->nodes.items;
	const struct group *group = call_tree_group(picture->tree, id);
	struct share share = tally_share(nodes[id].total, nodes[0].total);
	struct buffer *out = &picture->boxes;

	buffer_append_text(out, "<title>");
	append_text(out, group->name, MAX_TOOLTIP_COLUMNS);
	buffer_append_text(out, " (");
	append_quantity(out, nodes[id].total.value, picture->measure.unit);
	buffer_printf(out, ", %.2f%%", 100 * share.fraction);
	if (id && share.margin > 0)
		buffer_printf(out, " \u00b1%.2f", 100 * share.margin);
	buffer_append_text(out, *group->object ? ") " : ")");
	append_text(out, group->object, MAX_TOOLTIP_COLUMNS);
	buffer_append_text(out, "</title>");
}

/* Where the whole name does not fit, its class or package says the least. */
static const char *label_of(const struct group *group, size_t columns)
{
	if (group->kind == FRAME_MARKER || strnlen(group->name, columns + 1) <= columns)
		return group->name;

	const char *rest = group->name + class_name_length(group->name, group->file);
	rest += strspn(rest, ".:");
	return *rest ? rest : group->name;
}

static void draw_box(struct picture *picture, uint32_t id, double x, double width)
{
	const struct group *group = call_tree_group(picture->tree, id);
	uint32_t depth = picture->tree->nodes.items[id].depth, y = HEADER_HEIGHT + depth * ROW_HEIGHT;
	double columns = (width - 2 * TEXT_INSET) / character_width;
	struct buffer *out = &picture->boxes;

	buffer_append_text(out, "<g>");
	append_tooltip(picture, id);
	buffer_printf(out, "<rect x=\"%.2f\" y=\"%" PRIu32 "\" width=\"%.2f\" height=\"%d\" fill=\"%s\"/>", x,
	              y, width > 3 ? width - 1 : width, ROW_HEIGHT - 1, colour_of(group));
	if (columns >= MIN_LABEL_COLUMNS) {
		buffer_printf(out, "<text x=\"%.2f\" y=\"%" PRIu32 "\">", x + TEXT_INSET, y + ROW_HEIGHT - 5);
		append_text(out, label_of(group, columns), columns);
		buffer_append_text(out, "</text>");
	}
	buffer_append_text(out, "</g>\n");
	picture->row_count = max(picture->row_count, depth + 1);
	picture->has_paint[palette_index(group)] |= id != 0;
}

static int draw_boxes(struct picture *picture, struct error *err)
{
	const struct call_tree *tree = picture->tree;
	int64_t total = tree->nodes.items[0].total.value;
	size_t drawn = 0;
	uint32_t id = 0;

	/* By depth: what is still free below the current parent. Negative values could overfill it. */
	scoped(free) struct {
		double next, end;
	} *room = calloc((size_t)tree->max_depth + 2, sizeof(*room));
	int r = room ? 0 : error_no_memory(err);

	if (r < 0 || total <= 0)
		return r;
	room[0].next = MARGIN;
	room[0].end = WIDTH - MARGIN;
	do {
		const struct call_node *node = &tree->nodes.items[id];
		double x = room[node->depth].next,
		       full = (double)node->total.value / total * (WIDTH - 2 * MARGIN);
		double width = max(0.0, min(full, room[node->depth].end - x));

		room[node->depth].next += width;
		room[node->depth + 1].next = x;
		room[node->depth + 1].end = x + width;
		if (width >= narrowest_box) {
			draw_box(picture, id, x, width);
			drawn++;
		}
		id = call_tree_next(tree, id, width >= narrowest_box);
		r = file_writer_check(&picture->boxes, err);
	} while (id && r == 0);
	picture->left_out = tree->nodes.count - drawn;
	return r;
}

static void write_heading(const struct picture *picture, const struct profile *profile, struct buffer *out)
{
	time_t seconds = profile->time_ns / SECOND_NS;
	struct tm start;
	char date[64];

	buffer_printf(out, "<text class=\"heading\" x=\"%d\" y=\"24\">", MARGIN);
	append_text(out, picture->measure.name, MAX_HEADER_COLUMNS);
	buffer_append_text(out, ": ");
	append_quantity(out, picture->tree->nodes.items[0].total.value, picture->measure.unit);
	buffer_printf(out, "</text>\n<text class=\"note\" x=\"%d\" y=\"44\">", MARGIN);
	if (seconds && gmtime_r(&seconds, &start) && strftime(date, sizeof(date), "%F %T UTC", &start))
		buffer_printf(out, "From %s. ", date);
	if (profile->duration_ns) {
		buffer_append_text(out, "Recorded for ");
		append_quantity(out, profile->duration_ns, "nanoseconds");
		buffer_append_text(out, ". ");
	}
	buffer_append_text(out,
	                   picture->row_count ? "Callers are above their callees." : "There are no samples.");
	buffer_append_text(out, "</text>\n");
}

static void write_legend(const struct picture *picture, struct buffer *out)
{
	int x = WIDTH - MARGIN;

	for (unsigned index = PALETTE_SIZE; index-- > 0;) {
		if (!picture->has_paint[index])
			continue;
		x -= 28 + (int)(strlen(palette_title(index)) * character_width);
		buffer_printf(out, "<rect x=\"%d\" y=\"34\" width=\"11\" height=\"11\" fill=\"%s\"/>", x + 12,
		              palette_paint(index)->svg[0]);
		buffer_printf(out, "<text x=\"%d\" y=\"44\">%s</text>\n", x + 27, palette_title(index));
	}
}

static void write_page(const struct picture *picture, const struct profile *profile, struct buffer *out)
{
	uint32_t height = HEADER_HEIGHT + picture->row_count * ROW_HEIGHT + FOOTER_HEIGHT;

	buffer_printf(
		out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%" PRIu32 "\" "
		"viewBox=\"0 0 %d %" PRIu32 "\">\n"
		"<style>text{font-family:monospace;font-size:11px;fill:#16181d}g:hover rect{stroke:#16181d}"
		".heading{font-family:sans-serif;font-size:16px;font-weight:bold}"
		".note{font-family:sans-serif;font-size:12px;fill:#555b66}</style>\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
		WIDTH, height, WIDTH, height);
	write_heading(picture, profile, out);
	write_legend(picture, out);
	buffer_append(out, picture->boxes.bytes, picture->boxes.size);
	if (picture->left_out)
		buffer_printf(out,
		              "<text class=\"note\" x=\"%d\" y=\"%" PRIu32
		              "\">Boxes too narrow to draw: %zu. "
		              "--focus PATTERN widens them, and --format html has them all.</text>\n",
		              MARGIN, height - MARGIN, picture->left_out);
	buffer_append_text(out, "</svg>\n");
}

int flame_svg_write(const struct profile *profile, struct buffer *out, struct error *err)
{
	scoped_value(call_tree_done) struct call_tree tree = { 0 };
	struct call_tree_options options = { .type = measure_default_type(profile) };
	scoped_value(picture_done) struct picture picture = { .tree = &tree,
		                                              .measure = measure_of(profile, options.type) };
	int r = call_tree_build(&tree, profile, &options, err) ?: draw_boxes(&picture, err);

	if (r < 0)
		return r;
	write_page(&picture, profile, out);
	return file_writer_check(out, err);
}
