#include "view/call_tree.h"

#include <string.h>

#include "base/arith.h"
#include "base/map.h"

/* Returns the child's index, or a negative errno. The map holds indexes, which are never 0, as pointers. */
static int64_t find_or_add_child(struct call_tree *tree, struct map *children, uint32_t parent,
                                 uint32_t group)
{
	uint64_t key = (uint64_t)parent << 32 | group;
	uintptr_t child = (uintptr_t)map_get(children, key);

	if (child)
		return (int64_t)child;
	if (tree->nodes.count == CALL_TREE_MAX_NODES)
		return -E2BIG;

	struct call_node node = { .group = group,
		                  .parent = parent,
		                  .depth = tree->nodes.items[parent].depth + 1 };
	child = tree->nodes.count;
	if (array_push(&tree->nodes, node) < 0 || map_put(children, key, (void *)child) < 0)
		return -ENOMEM;
	tree->max_depth = max(tree->max_depth, node.depth);
	return (int64_t)child;
}

static int add_path(struct call_tree *tree, struct map *children, const struct group_ids *path, bool inverted,
                    struct tally tally)
{
	int64_t node = 0;

	for (size_t i = 0; i < path->count; i++) {
		node = find_or_add_child(tree, children, node,
		                         path->items[inverted ? i : path->count - 1 - i]);
		if (node < 0)
			return (int)node;
	}
	tree->nodes.items[node].self = saturating_add(tree->nodes.items[node].self, tally.value);
	tally_add(&tree->nodes.items[node].total, tally);
	return 0;
}

static int add_samples(struct call_tree *tree, const struct profile *profile,
                       const struct call_tree_options *options)
{
	scoped_value(group_reader_done) struct group_reader reader = { &tree->groups, profile };
	scoped_value(map_done) struct map children = { 0 };
	struct measure measure = measure_of(profile, options->type);
	int r = array_push(&tree->nodes, (struct call_node){ 0 });

	for (uint32_t sample = 1; r == 0 && sample <= profile_sample_count(profile); sample++) {
		struct tally tally = measure_sample(&measure, profile, sample);

		if (!tally.value)
			continue;
		r = group_reader_read(&reader, sample);
		if (r == 0)
			r = add_path(tree, &children, &reader.path, options->inverted, tally);
	}
	return r;
}

struct sibling {
	uint32_t node, parent;
	int64_t size;
	const char *name;
};

static int sibling_order(const void *left, const void *right)
{
	const struct sibling *a = left, *b = right;

	if (a->parent != b->parent)
		return compare(a->parent, b->parent);
	return a->size != b->size ? compare(b->size, a->size) : strcmp(a->name, b->name);
}

/* Adds up the totals and links the siblings in order. */
static int finish(struct call_tree *tree, bool sort_by_name)
{
	struct call_node *nodes = tree->nodes.items;
	size_t count = tree->nodes.count - 1;
	scoped(free) struct sibling *siblings = calloc(count + 1, sizeof(*siblings));

	if (!siblings)
		return -ENOMEM;
	for (uint32_t node = count; node; node--) {
		tally_add(&nodes[nodes[node].parent].total, nodes[node].total);
		siblings[node - 1] = (struct sibling){ node, nodes[node].parent,
			                               sort_by_name ? 0 : nodes[node].total.value,
			                               call_tree_group(tree, node)->name };
	}
	qsort(siblings, count, sizeof(*siblings), sibling_order);
	while (count--) {
		struct call_node *parent = &nodes[siblings[count].parent];

		nodes[siblings[count].node].next_sibling = parent->first_child;
		parent->first_child = siblings[count].node;
	}
	return 0;
}

int call_tree_build(struct call_tree *tree, const struct profile *profile,
                    const struct call_tree_options *options, struct error *err)
{
	*tree = (struct call_tree){ .groups.grouping = options->grouping };

	int r = add_samples(tree, profile, options);
	if (r == -E2BIG)
		return error_set(err, r, "the call tree has more than %d nodes; narrow it with --focus",
		                 CALL_TREE_MAX_NODES);
	return r < 0 || finish(tree, options->sort_by_name) < 0 ? error_no_memory(err) : 0;
}

void call_tree_done(struct call_tree *tree)
{
	groups_done(&tree->groups);
	array_done(&tree->nodes);
}

const struct group *call_tree_group(const struct call_tree *tree, uint32_t node)
{
	static const struct group root = {
		.name = "all", .file = "", .object = "", .kind = FRAME_MARKER, .function = "all"
	};

	return node ? groups_get(&tree->groups, tree->nodes.items[node].group) : &root;
}

uint32_t call_tree_next(const struct call_tree *tree, uint32_t node, bool descend)
{
	const struct call_node *nodes = tree->nodes.items;

	if (descend && nodes[node].first_child)
		return nodes[node].first_child;
	while (node && !nodes[node].next_sibling)
		node = nodes[node].parent;
	return nodes[node].next_sibling;
}
