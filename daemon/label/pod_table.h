/* This node's pods, and those that went lately. All zeros is an empty table. */
#pragma once

#include "base/clock.h"
#include "base/map.h"
#include "label/pod.h"

#define POD_TABLE_HOLD_NS (5 * MINUTE_NS) /* after a pod is gone and was last asked for */

enum {
	POD_TABLE_MAX_GONE = 512, /* beyond it, the one that was least lately used goes early */
	POD_TABLE_MAX_PODS = 2048,
};

struct pod_table {
	struct map by_uid;
	size_t gone_count;
	unsigned listing;
};

void pod_table_done(struct pod_table *table);

/* Takes the pod, in place of any earlier state of it. Returns 0, -ENOMEM, or -ENOSPC. */
int pod_table_put(struct pod_table *table, struct pod *pod, bool is_gone, int64_t now_ns);

/* Pods that were not put between these two calls are gone. */
void pod_table_begin_listing(struct pod_table *table);
void pod_table_end_listing(struct pod_table *table, int64_t now_ns);

/* The pod with the level's UID, or else with its container. Returns NULL if there is none. */
const struct pod *pod_table_find(struct pod_table *table, const struct cgroup_container *level,
                                 int64_t now_ns);

void pod_table_sweep(struct pod_table *table, int64_t now_ns);
