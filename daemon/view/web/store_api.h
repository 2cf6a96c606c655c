/* The answers that come from a store. They can take a while, and run on any thread. See docs/api.md. */
#pragma once

#include "store/reader.h"
#include "view/web/exchange.h"

struct store_query {
	struct store_reader *reader;
	const struct request *request;
	const struct selection *selection;
	int64_t interval_ns; /* the agent's; 0 if only the store can tell */
};

/* -EAGAIN: the answer is not in the store yet; ask again. Replies are JSON unless they say otherwise. */
typedef int store_handler(const struct store_query *query, struct reply *reply, struct error *err);

struct store_route {
	const char *path; /* with a slash at the end, all that starts with it */
	const char *default_type;
	store_handler *answer;
};

/* Returns NULL if no route has the path. */
const struct store_route *store_route_find(const char *path);

int store_route_answer(const struct store_route *route, const char *store_dir, int64_t interval_ns,
                       const struct request *request, struct reply *reply, struct error *err);

/* When the store's newest profiles start: at `start_ns`, and whole intervals from it. */
struct rhythm {
	int64_t start_ns, interval_ns;
};

int store_query_rhythm(const struct store_query *query, struct rhythm *ret, struct error *err);

/* api_profiles.c: what holds stacks. */
store_handler answer_list, answer_profile, answer_aggregate, answer_next_seconds;

/* api_overview.c: what the page's lists and chart need. */
store_handler answer_status, answer_totals, answer_snapshots, answer_labels;
