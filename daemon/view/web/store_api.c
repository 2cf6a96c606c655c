#include "view/web/store_api.h"

#include "base/arith.h"
#include "base/clock.h"
#include "base/text.h"

#define USUAL_INTERVAL_NS (10 * SECOND_NS)

static const struct store_route routes[] = {
	{ "/api/v1/profiles", NULL, answer_list },
	{ "/api/v1/profiles/", NULL, answer_profile },
	{ "/api/v1/aggregate", "cpu", answer_aggregate },
	{ "/api/v1/status", NULL, answer_status },
	{ "/api/v1/totals", "cpu", answer_totals },
	{ "/api/v1/snapshots", "cpu", answer_snapshots },
	{ "/api/v1/labels", NULL, answer_labels },
	{ "/debug/pprof/profile", "cpu", answer_next_seconds },
};

const struct store_route *store_route_find(const char *path)
{
	for (size_t i = 0; i < COUNT_OF(routes); i++) {
		const char *rest = text_after(path, routes[i].path);

		if (rest && (!*rest || text_ends_with(routes[i].path, "/")))
			return &routes[i];
	}
	return NULL;
}

/* Each request has a reader of its own, so that an idle server holds none of the store in memory. */
int store_route_answer(const struct store_route *route, const char *store_dir, int64_t interval_ns,
                       const struct request *request, struct reply *reply, struct error *err)
{
	scoped_value(selection_done) struct selection selection = { 0 };
	scoped(store_reader_close) struct store_reader *reader = NULL;
	int r = request_selection(request, route->default_type, &selection, err);

	if (r < 0)
		return r;
	if (store_reader_open(store_dir, &reader, err) < 0)
		return -EIO;
	reply->content_type = CONTENT_JSON;
	return route->answer(&(struct store_query){ reader, request, &selection, interval_ns }, reply, err);
}

/* The longest of the profiles that start in the last `span_ns`, or 0. */
static int longest_recent(struct store_reader *reader, int64_t end_ns, int64_t span_ns, int64_t *ret_ns,
                          struct error *err)
{
	scoped_value(store_page_done) struct store_page page = { 0 };
	struct selection recent = { .from_ns = max(end_ns - span_ns, 0) };
	int r = store_list(reader, &recent, NULL, STORE_MAX_PAGE_SIZE, &page, err);

	*ret_ns = 0;
	array_each(entry, &page.entries)
		*ret_ns = max(*ret_ns, entry->duration_ns);
	return r;
}

int store_query_interval(const struct store_query *query, int64_t *ret_ns, struct error *err)
{
	const int64_t precision_ns = 100 * MILLISECOND_NS;
	int64_t from_ns, to_ns, longest_ns = 0;

	*ret_ns = query->interval_ns;
	if (query->interval_ns)
		return 0;

	/* An agent's last interval is cut short, so look back over several. */
	int r = store_extent(query->reader, &from_ns, &to_ns, err);
	for (int64_t span_ns = MINUTE_NS; r == 0 && span_ns < DAY_NS; span_ns *= 8) {
		r = longest_recent(query->reader, to_ns, span_ns, &longest_ns, err);
		if (longest_ns && longest_ns < span_ns / 3)
			break;
	}
	*ret_ns = longest_ns ? max((longest_ns + precision_ns / 2) / precision_ns, 1) * precision_ns
	                     : USUAL_INTERVAL_NS;
	return r;
}
