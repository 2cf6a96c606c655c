/* The reader's queries that yield a profile. */
#include "store/sum.h"

/* Sums come from all the selected profiles, and states only from the latest interval among them. */
struct aggregate {
	struct sum sum;
	uint32_t state_columns;
	int64_t latest_ns;
};

static void aggregate_done(struct aggregate *aggregate)
{
	sum_done(&aggregate->sum);
}

static void note_time(const struct record_point *point, void *context)
{
	struct aggregate *aggregate = context;

	aggregate->latest_ns = max(aggregate->latest_ns, point->time_ns);
}

static int add_sums(struct scan *scan, struct record *record, struct error *err)
{
	struct aggregate *aggregate = scan->context;
	int r = record_is_selected(scan, record, err);

	if (r <= 0)
		return r;
	aggregate->sum.left_out_columns = aggregate->state_columns = record->series->state_columns;
	r = sum_add(&aggregate->sum, scan, record, err);
	return r < 0 || !aggregate->state_columns
	               ? r
	               : record_each_point(scan, record, note_time, aggregate, err);
}

static int add_record(struct scan *scan, struct record *record, struct error *err)
{
	return sum_add(scan->context, scan, record, err);
}

static int add_states(struct aggregate *aggregate, const struct scan *of_sums, struct error *err)
{
	struct selection latest = *of_sums->selection;
	struct scan scan = {
		.reader = of_sums->reader,
		.selection = &latest,
		.kept = of_sums->kept,
		.visit = add_record,
		.context = &aggregate->sum,
	};

	latest.from_ns = aggregate->latest_ns;
	latest.to_ns = saturating_add(aggregate->latest_ns, 1);
	aggregate->sum.left_out_columns = ~aggregate->state_columns;
	sum_begin_scan(&aggregate->sum);
	return scan_run(&scan, err);
}

int store_aggregate(struct store_reader *reader, const struct selection *selection,
                    const struct kept_labels *kept, struct profile **ret, struct error *err)
{
	scoped_value(aggregate_done) struct aggregate aggregate = { .sum = { .large = true, .kept = kept } };
	struct scan scan = {
		.reader = reader,
		.selection = selection,
		.rollups = ROLLUPS_FOR_SAMPLES,
		.kept = kept,
		.visit = add_sums,
		.context = &aggregate,
	};
	int r = scan_run(&scan, err);

	if (r == 0 && aggregate.state_columns)
		r = add_states(&aggregate, &scan, err);
	return r < 0 ? r : sum_finish(&aggregate.sum, ret, err);
}

struct load {
	struct sum sum;
	struct store_entry entry;
};

static void load_done(struct load *load)
{
	sum_done(&load->sum);
	store_entry_done(&load->entry);
}

static int load_record(struct scan *scan, struct record *record, struct error *err)
{
	struct load *load = scan->context;
	int r = sum_add(&load->sum, scan, record, err);

	return r < 0 ? r : record_to_entry(scan, record, &load->entry, err) ?: SCAN_STOP;
}

int store_load(struct store_reader *reader, int64_t sequence, const struct selection *selection,
               struct store_entry *ret_entry, struct profile **ret, struct error *err)
{
	static const struct kept_labels all = { .all = true };
	scoped_value(load_done) struct load load = { .sum = { .kept = &all, .only_sample_labels = true } };
	struct selection matchers_only = selection ? *selection : (struct selection){ 0 };
	struct scan scan = {
		.reader = reader,
		.selection = &matchers_only,
		.first_sequence = sequence,
		.last_sequence = sequence ?: -1,
		.visit = load_record,
		.context = &load,
	};

	matchers_only.from_ns = matchers_only.to_ns = 0;
	matchers_only.types = NULL;

	int r = scan_run(&scan, err);
	if (r < 0)
		return r;
	if (scan.damaged)
		return error_set(err, -EBADMSG, "the stored profile %lld is damaged", (long long)sequence);
	if ((r = sum_finish(&load.sum, ret, err)) == -ENODATA)
		return error_set(err, -ENOENT, "there is no profile %lld; it may have expired",
		                 (long long)sequence);
	if (r == 0 && ret_entry) {
		*ret_entry = load.entry;
		load.entry = (struct store_entry){ 0 };
	}
	return r;
}
