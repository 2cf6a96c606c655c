/*
 * Finds the module behind a mapping, and keeps modules supplied with blocks and descriptors.
 *
 * An inode can be overwritten, and its number reused. So a mapping gets a module only after a
 * worker has seen the file, later than the mapping was made, with contents older than the sample.
 */
#pragma once

#include "process/module.h"
#include "process/space.h"
#include "unwind/unwind.h"

/* The sample on whose behalf a mapping is looked at. */
struct sample_origin {
	int64_t time_ns;
	uint64_t mount_namespace;
	uint32_t tid;
	uint32_t witnesses[LOCATOR_WITNESSES];
};

struct module_table_options {
	uint64_t block_budget_bytes;
	void (*on_release)(void *context, struct module *module); /* just before a sweep frees it */
	void *context;
};

struct module_table;

/* Returns NULL when out of memory or descriptors. */
struct module_table *module_table_new(const struct module_table_options *options);

/* No mapping may hold a module any more. */
void module_table_free(struct module_table *table);

/* With CODE_OBJECT, the mapping has its module and bias. With CODE_PENDING, a worker is at it. */
enum code_kind module_table_resolve(struct module_table *table, struct mapping *mapping,
                                    uint64_t runtime_address, const struct sample_origin *origin);

/* Has the file reopened or checked, unless that was just done. */
void module_table_freshen(struct module_table *table, struct module *module);

/* Keeps the file open past the next sweep, opening it if need be. Returns false if it cannot be had. */
bool module_table_hold_open(struct module_table *table, struct module *module);

/* The root directory in which the module was last found, or -1. */
int module_table_root_fd(const struct module_table *table, const struct module *module);

/* Sends workers for all that modules have come to want. */
void module_table_send_wants(struct module_table *table);

/* Takes in the workers' results, and returns whether there were any. */
bool module_table_collect(struct module_table *table);
int module_table_fd(const struct module_table *table);

/* Closes descriptors and frees modules that have gone unused. Call it every second or so. */
void module_table_sweep(struct module_table *table, int64_t now_ns);

/* Frees now what a sweep would keep for a while, and all blocks. */
void module_table_shed(struct module_table *table, int64_t now_ns);
size_t module_table_count(const struct module_table *table);
