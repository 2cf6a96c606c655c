#include "cli/input_store.h"

#include "base/arith.h"
#include "base/clock.h"

/* Enough to see the spread, and few enough that a long range has parts which barely depend on each other. */
enum {
	MOST_PARTS = 16
};

int input_store_sum(struct store_reader *reader, const struct selection *selection, struct grouping grouping,
                    struct profile **ret, struct error *err)
{
	const char *keys[] = { grouping.label, grouping_name_label(grouping) };
	struct kept_labels kept = { .keys = keys, .key_count = keys[1] ? 2 : grouping.by == BY_LABEL };

	return store_aggregate(reader, selection, &kept, ret, err);
}

/* The longest of the first few profiles, as an agent's first and last intervals are cut short. */
static int find_interval(struct store_reader *reader, const struct selection *selection, int64_t *ret_ns,
                         struct error *err)
{
	scoped_value(store_page_done) struct store_page page = { 0 };
	int r = store_list(reader, selection, NULL, STORE_MAX_PAGE_SIZE, &page, err);

	*ret_ns = 10 * MILLISECOND_NS;
	array_each(entry, &page.entries)
		*ret_ns = max(*ret_ns, entry->duration_ns);

	int64_t grain_ns = *ret_ns >= SECOND_NS ? SECOND_NS / 2 : 10 * MILLISECOND_NS;
	*ret_ns = (*ret_ns + grain_ns / 2) / grain_ns * grain_ns;
	return r;
}

int input_store_overview(struct store_reader *reader, const struct selection *selection,
                         const char *sample_type, size_t most_steps, struct store_totals *ret,
                         struct error *err)
{
	static const char *const keys[] = { "service_name" };
	struct totals_request request = {
		.sample_type = sample_type, .keys = keys, .key_count = 1, .steps_per_group = true
	};
	struct selection stored = *selection;
	int64_t from_ns, to_ns, interval_ns = SECOND_NS;
	int r = store_extent(reader, &from_ns, &to_ns, err);

	if (r == 0)
		r = find_interval(reader, selection, &interval_ns, err);
	if (r < 0)
		return r;

	/* Where the store has nothing, a chart at zero would claim that nothing ran. */
	stored.from_ns = max(stored.from_ns, from_ns);
	stored.to_ns = min(stored.to_ns ?: to_ns, to_ns);
	request.step_ns =
		((stored.to_ns - stored.from_ns) / (int64_t)most_steps / interval_ns + 1) * interval_ns;
	return store_totals(reader, &stored, &request, ret, err);
}

int input_store_parts(struct store_reader *reader, const struct selection *selection,
                      struct grouping grouping, struct profile_list *parts, struct error *err)
{
	scoped_value(store_totals_done) struct store_totals totals = { 0 };
	struct selection part = *selection;
	int r = store_totals(reader, selection, &(struct totals_request){ 0 }, &totals, err);
	int64_t part_ns = (totals.all.to_ns - totals.all.from_ns) / MOST_PARTS + 1;

	for (int i = 0; r == 0 && totals.all.profile_count && i < MOST_PARTS; i++) {
		struct profile *sum;

		part.from_ns = totals.all.from_ns + i * part_ns;
		part.to_ns = min(part.from_ns + part_ns, selection->to_ns ?: INT64_MAX);
		r = part.from_ns < part.to_ns ? input_store_sum(reader, &part, grouping, &sum, err)
		                              : -ENODATA;
		if (r < 0) {
			r = r == -ENODATA ? 0 : r;
			continue;
		}
		/* A process has no profile while it is idle, and that time counts too. */
		if (parts->count)
			parts->items[parts->count - 1]->duration_ns =
				sum->time_ns - parts->items[parts->count - 1]->time_ns;
		r = profile_list_add(parts, sum, err);
	}
	if (r == 0 && !parts->count)
		return error_set(err, -ENODATA,
		                 "no stored profile is selected; 'everprof list' shows what there is");
	return r;
}
