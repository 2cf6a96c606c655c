/* Self and total values by group: the flat table, and the callers or callees of one group. */
#pragma once

#include "view/groups.h"
#include "view/measure.h"

struct ranking_row {
	uint32_t group;
	struct tally self;  /* samples that end in the group */
	struct tally total; /* samples that pass through it, each once however often it recurs */
	uint32_t last_sample;
};

/* All zeros is an empty ranking. Until it is sorted, group N is row N - 1. */
struct ranking {
	struct ranking_row *items;
	size_t count, capacity;
};

void ranking_done(struct ranking *ranking);

/* Adds a profile's samples. Returns 0 or -ENOMEM. */
int ranking_add(struct ranking *ranking, struct groups *groups, const struct profile *profile,
                const struct measure *measure);

/*
 * Adds the samples that pass through `group` to the totals of the groups next to it. Recursion does
 * not make a group its own neighbour. Returns 0 or -ENOMEM.
 */
int ranking_add_neighbours(struct ranking *callers, struct ranking *callees, uint32_t group,
                           struct groups *groups, const struct profile *profile,
                           const struct measure *measure);

enum ranking_order {
	ORDER_SELF,
	ORDER_TOTAL,
};

/* Drops empty rows and puts the largest first. Nothing can be added afterwards. */
void ranking_sort(struct ranking *ranking, const struct groups *groups, enum ranking_order order);

/* Keeps the row with exactly this name, or else those that it matches as a pattern. -ENOENT: none. */
int ranking_keep_named(struct ranking *ranking, const struct groups *groups, const char *name,
                       struct error *err);

/*
 * Adds the samples in which `chain`, the callee first, is part of the stack to the total of its
 * caller there. Direct recursion counts as one frame. Returns 0 or -ENOMEM.
 */
int ranking_add_callers(struct ranking *callers, const struct group_ids *chain, struct groups *groups,
                        const struct profile *profile, const struct measure *measure);
