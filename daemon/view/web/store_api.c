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
	r = route->answer(&(struct store_query){ reader, request, &selection, interval_ns }, reply, err);
	return r < 0 ? r : reply_compress(reply, request, err);
}

/* Of the profiles that start in the last `span_ns`: the longest duration and the latest start. */
static int measure_recent(struct store_reader *reader, int64_t end_ns, int64_t span_ns, struct rhythm *ret,
                          struct error *err)
{
	scoped_value(store_page_done) struct store_page page = { 0 };
	struct selection recent = { .from_ns = max(end_ns - span_ns, 0) };
	int r = store_list(reader, &recent, NULL, STORE_MAX_PAGE_SIZE, &page, err);

	*ret = (struct rhythm){ 0 };
	array_each(entry, &page.entries) {
		ret->interval_ns = max(ret->interval_ns, entry->duration_ns);
		ret->start_ns = max(ret->start_ns, entry->time_ns);
	}
	return r;
}

int store_query_rhythm(const struct store_query *query, struct rhythm *ret, struct error *err)
{
	int64_t from_ns, to_ns;
	int r = store_extent(query->reader, &from_ns, &to_ns, err);

	/* An agent's last interval is cut short, so look back over several. */
	*ret = (struct rhythm){ 0 };
	for (int64_t span_ns = 30 * SECOND_NS; r == 0 && span_ns < DAY_NS; span_ns *= 8) {
		r = measure_recent(query->reader, to_ns, span_ns, ret, err);
		if (ret->interval_ns && ret->interval_ns < span_ns / 2)
			break;
	}

	int64_t unit_ns = ret->interval_ns > 4 * SECOND_NS ? SECOND_NS : 100 * MILLISECOND_NS;
	if (query->interval_ns || !ret->interval_ns)
		ret->interval_ns = query->interval_ns ? query->interval_ns : USUAL_INTERVAL_NS;
	else
		ret->interval_ns = max((ret->interval_ns + unit_ns / 2) / unit_ns, 1) * unit_ns;
	return r;
}
