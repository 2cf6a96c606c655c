#include "store/tree_sum.h"

/* Together about 1 GiB. */
enum {
	MAX_NODES = 1 << 24,
	MAX_SAMPLES = 1 << 22,
	MAX_FRAMES = 1 << 27,
};

void tree_sum_done(struct tree_sum *sum)
{
	pairs_done(&sum->nodes);
	pairs_done(&sum->samples);
	array_done(&sum->values);
	array_done(&sum->path);
	free(take(sum->memos));
}

int tree_sum_enter_segment(struct tree_sum *sum, const struct dictionary *dictionary)
{
	free(sum->memos);
	sum->memos = calloc(dictionary->nodes.count + 1, sizeof(*sum->memos));
	return sum->memos ? 0 : -ENOMEM;
}

/* Gives the node, and its ancestors, their places in the merged tree. */
static int merge_node(struct tree_sum *sum, struct translator *translator, uint32_t id)
{
	const struct pair *nodes = translator->dictionary->nodes.items;

	for (sum->path.count = 0; id && !sum->memos[id].node; id = nodes[id - 1].first)
		if (array_push(&sum->path, id) < 0)
			return -ENOMEM;
	for (uint32_t parent = sum->memos[id].node; sum->path.count;) {
		id = sum->path.items[--sum->path.count];

		uint32_t location = translate_location(translator, nodes[id - 1].second);
		if (!location)
			return translator->damaged ? -EBADMSG : -ENOMEM;
		if (!(parent = sum->memos[id].node = pairs_add(&sum->nodes, parent, location)))
			return -ENOMEM;
	}
	return sum->nodes.count > MAX_NODES ? -E2BIG : 0;
}

static int find_sample(struct tree_sum *sum, struct translator *translator, uint32_t id, uint32_t labels)
{
	struct node_memo *memo = &sum->memos[id];
	size_t width = translator->profile->type_count;
	int r = merge_node(sum, translator, id);

	if (r < 0)
		return r;
	memo->labels = labels;
	memo->sample = pairs_add(&sum->samples, labels, memo->node);
	if (!memo->sample || array_reserve(&sum->values, sum->samples.count * width) < 0)
		return -ENOMEM;
	while (sum->values.count < sum->samples.count * width)
		sum->values.items[sum->values.count++] = 0;
	return sum->samples.count > MAX_SAMPLES ? -E2BIG : 0;
}

int tree_sum_add(struct tree_sum *sum, struct translator *translator, const struct body *body,
                 const struct sample_group *group, uint32_t labels)
{
	const struct node_memo *memos = sum->memos;
	const uint32_t *nodes = body->nodes.items;
	const int64_t *values = body->values.items;
	size_t width = body->width, first = group->first_sample, end = first + group->sample_count;
	int r = 0;

	/* Two short loops let the processor overlap their cache misses. */
	for (size_t i = first; r == 0 && i < end; i++)
		if (!memos[nodes[i]].sample || memos[nodes[i]].labels != labels)
			r = find_sample(sum, translator, nodes[i], labels);
	for (size_t i = first; r == 0 && i < end; i++) {
		int64_t *sums = &sum->values.items[(memos[nodes[i]].sample - 1) * width];

		for (size_t column = 0; column < width; column++)
			sums[column] = saturating_add(sums[column], values[i * width + column]);
	}
	return r;
}

int tree_sum_finish(struct tree_sum *sum, struct profile *profile)
{
	scoped(free) uint32_t *stacks = calloc(sum->nodes.count + 1, sizeof(*stacks));
	size_t frames = 0;

	if (!stacks)
		return -ENOMEM;
	for (size_t i = 0; i < sum->samples.count; i++) {
		uint32_t labels = sum->samples.items[i].first, leaf = sum->samples.items[i].second;

		if (!stacks[leaf]) {
			sum->path.count = 0;
			for (uint32_t id = leaf; id; id = sum->nodes.items[id - 1].first)
				if (array_push(&sum->path, sum->nodes.items[id - 1].second) < 0)
					return -ENOMEM;
			if ((frames += sum->path.count) > MAX_FRAMES)
				return -E2BIG;
			stacks[leaf] = profile_add_stack(profile, sum->path.items, sum->path.count);
		}
		profile_add_sample(profile, (struct profile_sample){ stacks[leaf], labels },
		                   &sum->values.items[i * profile->type_count]);
	}
	return 0;
}
