#include "store/body.h"

#include <string.h>

#include "base/scope.h"
#include "store/block.h"

void body_done(struct body *body)
{
	array_done(&body->comments);
	array_done(&body->placements);
	array_done(&body->labels);
	array_done(&body->groups);
	array_done(&body->nodes);
	array_done(&body->values);
}

int64_t body_total(const struct body *body, unsigned column)
{
	int64_t total = 0;

	array_each(group, &body->groups)
		for (size_t i = 0; !group->excluded && i < group->sample_count; i++)
			total = saturating_add(
				total, body->values.items[(group->first_sample + i) * body->width + column]);
	return total;
}

static int decode_header(struct body *body, struct cursor *in)
{
	for (uint32_t left = read_count(in); left && !in->overrun; left--)
		if (array_push(&body->comments, read_at_most(in, UINT32_MAX)) < 0)
			return -ENOMEM;
	body->main_mapping = read_at_most(in, UINT32_MAX);
	for (uint32_t left = read_count(in); left && !in->overrun; left--) {
		struct placement placement = { .mapping = read_at_most(in, UINT32_MAX) };

		placement.flags = read_at_most(in, UINT32_MAX);
		placement.start = read_unsigned(in);
		if (array_push(&body->placements, placement) < 0)
			return -ENOMEM;
	}
	return 0;
}

static void decode_nodes(uint32_t *nodes, struct sample_group group, struct cursor *from)
{
	struct cursor in = *from;

	for (uint32_t i = 0, node = 0; i < group.sample_count; i++) {
		node += read_at_most(&in, UINT32_MAX - node);
		nodes[group.first_sample + i] = node;
	}
	*from = in;
}

static int decode_group(struct body *body, struct cursor *in)
{
	struct sample_group group = { .first_label = body->labels.count, .label_count = read_count(in) };

	for (uint32_t i = 0; i < group.label_count && !in->overrun; i++) {
		struct stored_label label = { .key = read_at_most(in, UINT32_MAX) };

		label.kind = read_at_most(in, LABEL_FORGOTTEN);
		label.text = read_at_most(in, UINT32_MAX);
		label.number = label.kind == LABEL_NUMBER ? read_signed(in) : 0;
		if (array_push(&body->labels, label) < 0)
			return -ENOMEM;
	}
	group.first_sample = body->nodes.count;
	group.sample_count = read_count(in);
	if (array_reserve(&body->nodes, body->nodes.count + group.sample_count) < 0)
		return -ENOMEM;

	decode_nodes(body->nodes.items, group, in);
	body->nodes.count += group.sample_count;
	return array_push(&body->groups, group);
}

static void decode_column(struct body *body, unsigned column, uint64_t scale, struct cursor *from)
{
	struct cursor in = *from;
	int64_t *values = body->values.items;

	for (size_t at = column, end = body->values.count, width = body->width; at < end; at += width)
		values[at] = (int64_t)(read_signed(&in) * scale);
	*from = in;
}

static void scale_first_column(struct body *body, unsigned column, uint64_t scale)
{
	int64_t *values = body->values.items;

	for (size_t at = 0, end = body->values.count, width = body->width; at < end; at += width)
		values[at + column] = (int64_t)(values[at] * scale);
}

/* CPU times repeat the bytes of the counts before them, which need not be decoded twice. */
static void decode_columns(struct body *body, struct cursor *in)
{
	struct cursor counts = { 0 };

	for (unsigned column = 0; column < body->width; column++) {
		uint64_t scale = read_unsigned(in);
		struct cursor start = *in;

		if (counts.left && counts.left <= in->left &&
		    memcmp(counts.next, in->next, counts.left) == 0) {
			scale_first_column(body, column, scale);
			cursor_bytes(in, counts.left);
			continue;
		}
		decode_column(body, column, scale, in);
		if (column == 0 && scale == 1 && !in->overrun)
			counts = cursor_over(start.next, start.left - in->left);
	}
}

int body_decode(struct body *body, unsigned width, struct cursor in)
{
	body->width = width;
	body->comments.count = body->placements.count = body->labels.count = 0;
	body->groups.count = body->nodes.count = body->values.count = 0;

	int r = decode_header(body, &in);
	for (uint32_t left = read_count(&in); r == 0 && left && !in.overrun; left--)
		r = decode_group(body, &in);
	if (r < 0)
		return r;

	size_t value_count = body->nodes.count * width;
	if (value_count > in.left)
		return -EBADMSG;
	if (array_reserve(&body->values, value_count) < 0)
		return -ENOMEM;
	body->values.count = value_count;
	decode_columns(body, &in);
	return in.overrun || in.left ? -EBADMSG : 0;
}

static void encode_group(const struct body *body, const struct sample_group *group, struct buffer *out)
{
	buffer_append_uleb128(out, group->label_count);
	for (size_t i = 0; i < group->label_count; i++) {
		const struct stored_label *label = &body->labels.items[group->first_label + i];

		buffer_append_uleb128(out, label->key);
		buffer_append_uleb128(out, label->kind);
		buffer_append_uleb128(out, label->text);
		if (label->kind == LABEL_NUMBER)
			append_signed(out, label->number);
	}
	buffer_append_uleb128(out, group->sample_count);
	for (uint32_t i = 0, previous = 0; i < group->sample_count; i++) {
		uint32_t node = body->nodes.items[group->first_sample + i];

		buffer_append_uleb128(out, node - previous);
		previous = node;
	}
}

static uint64_t greatest_common_divisor(uint64_t a, uint64_t b)
{
	while (a) {
		uint64_t rest = b % a;

		b = a;
		a = rest;
	}
	return b;
}

/* CPU times are multiples of the period. Divided by it, they repeat the counts and compress away. */
static void encode_column(const struct body *body, unsigned column, struct buffer *out)
{
	const int64_t *values = body->values.items;
	int64_t scale = 0;

	for (size_t at = column; at < body->values.count && scale != 1; at += body->width)
		scale = values[at] < 0 ? 1 : (int64_t)greatest_common_divisor(scale, values[at]);
	scale = scale ?: 1;
	buffer_append_uleb128(out, scale);
	for (size_t at = column; at < body->values.count; at += body->width)
		append_signed(out, values[at] / scale);
}

static void encode(const struct body *body, struct buffer *out)
{
	buffer_append_uleb128(out, body->comments.count);
	array_each(comment, &body->comments)
		buffer_append_uleb128(out, *comment);
	buffer_append_uleb128(out, body->main_mapping);
	buffer_append_uleb128(out, body->placements.count);
	array_each(placement, &body->placements) {
		buffer_append_uleb128(out, placement->mapping);
		buffer_append_uleb128(out, placement->flags);
		buffer_append_uleb128(out, placement->start);
	}
	buffer_append_uleb128(out, body->groups.count);
	array_each(group, &body->groups)
		encode_group(body, group, out);
	for (unsigned column = 0; column < body->width; column++)
		encode_column(body, column, out);
}

void body_builder_done(struct body_builder *builder)
{
	body_done(&builder->body);
	intern_done(&builder->label_sets);
	pairs_done(&builder->samples);
	array_done(&builder->values);
}

uint32_t body_builder_add_labels(struct body_builder *builder, const struct stored_label *labels,
                                 size_t count)
{
	uint32_t set =
		intern_add(&builder->label_sets, count ? (const void *)labels : "", count * sizeof(*labels));

	builder->failed |= !set;
	return set;
}

void body_builder_add_sample(struct body_builder *builder, uint32_t labels, uint32_t node,
                             const int64_t *values)
{
	size_t width = builder->body.width, known = builder->samples.count;
	size_t sample = builder->failed ? 0 : pairs_add(&builder->samples, labels, node);

	if (!sample || array_reserve(&builder->values, builder->samples.count * width) < 0) {
		builder->failed = true;
		return;
	}

	int64_t *sums = &builder->values.items[(sample - 1) * width];
	for (size_t i = 0; i < width; i++)
		sums[i] = sample > known ? values[i] : saturating_add(sums[i], values[i]);
}

struct ordered_sample {
	uint32_t labels, node, index;
};

static int by_labels_and_node(const void *left, const void *right)
{
	const struct ordered_sample *a = left, *b = right;

	return compare(a->labels, b->labels) ?: compare(a->node, b->node);
}

static int open_group(struct body_builder *builder, uint32_t set)
{
	struct body *body = &builder->body;
	const struct stored_label *labels = intern_bytes(&builder->label_sets, set);
	struct sample_group group = {
		.first_label = body->labels.count,
		.label_count = intern_size(&builder->label_sets, set) / sizeof(*labels),
		.first_sample = body->nodes.count,
	};

	for (size_t i = 0; i < group.label_count; i++)
		if (array_push(&body->labels, labels[i]) < 0)
			return -ENOMEM;
	return array_push(&body->groups, group);
}

int body_builder_finish(struct body_builder *builder, struct buffer *out)
{
	struct body *body = &builder->body;
	size_t count = builder->samples.count, width = body->width;
	scoped(free) struct ordered_sample *order = calloc(count + 1, sizeof(*order));

	if (builder->failed || !order || array_reserve(&body->nodes, count) < 0 ||
	    array_reserve(&body->values, count * width) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		order[i] = (struct ordered_sample){ builder->samples.items[i].first,
			                            builder->samples.items[i].second, i };
	qsort(order, count, sizeof(*order), by_labels_and_node);

	for (size_t i = 0; i < count; i++) {
		if ((i == 0 || order[i].labels != order[i - 1].labels) &&
		    open_group(builder, order[i].labels) < 0)
			return -ENOMEM;
		body->groups.items[body->groups.count - 1].sample_count++;
		body->nodes.items[body->nodes.count++] = order[i].node;
		memcpy(&body->values.items[i * width], &builder->values.items[order[i].index * width],
		       width * sizeof(int64_t));
	}
	body->values.count = count * width;
	encode(body, out);
	return out->failed ? -ENOMEM : 0;
}
