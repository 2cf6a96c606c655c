/* Starts and stops the sources as their types are wanted, and passes the pipeline's news on to them. */
#pragma once

#include "pipeline/sources/source.h"

enum {
	MAX_TYPE_SOURCES = 6
};

struct type_sources {
	struct type_source pattern;                    /* what each one is given */
	struct type_source *running[MAX_TYPE_SOURCES]; /* by their place in the registry; NULL if not */
	unsigned types;                                /* last asked for */
	unsigned lacking_types;                        /* those of them that this host cannot do */
};

#define type_sources_each(source, sources) /* NOLINTNEXTLINE(bugprone-macro-parentheses) */                  \
	for (struct type_source **slot_ = (sources)->running, *source;                                       \
	     slot_ < (sources)->running + MAX_TYPE_SOURCES; slot_++)                                         \
		if (((source) = *slot_))

void type_sources_done(struct type_sources *sources);

/*
 * A source that cannot start is left out. If this host lacks what it needs and other types remain, that is
 * a warning. Else the first failure is returned.
 */
int type_sources_choose(struct type_sources *sources, unsigned types, struct error *err);

struct collector_listener type_sources_listener(struct type_sources *sources);

/* `readable` has a bit for each place whose descriptor is. */
void type_sources_work(struct type_sources *sources, unsigned readable, int64_t now_ns);
int64_t type_sources_due_ns(struct type_sources *sources);
void type_sources_end_interval(struct type_sources *sources);

/* Returns whether all have finished. */
bool type_sources_finish(struct type_sources *sources);
