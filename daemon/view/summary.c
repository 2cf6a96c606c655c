#include "view/summary.h"

#include "base/arith.h"
#include "view/ranking.h"
#include "view/text_table.h"

struct summary {
	struct groups groups;
	struct ranking ranking;
	struct measure measure;
	struct tally total;
	struct text_table table;
	size_t shown;
};

static void summary_done(struct summary *summary)
{
	groups_done(&summary->groups);
	ranking_done(&summary->ranking);
	text_table_done(&summary->table);
}

static void add_row(struct summary *summary, const struct ranking_row *row)
{
	text_table_tally(&summary->table, row->self, summary->total, summary->measure.unit);
	text_table_tally(&summary->table, row->total, summary->total, summary->measure.unit);
	text_table_group(&summary->table, "", groups_get(&summary->groups, row->group));
	summary->shown++;
}

/* A function above nearly every sample, such as `_start`, tells nothing about where the time went. */
static bool is_on_trunk(const struct summary *summary, const struct ranking_row *row)
{
	return tally_share(row->total, summary->total).fraction > 0.9;
}

static void add_rows(struct summary *summary, size_t rows)
{
	struct ranking *ranking = &summary->ranking;

	ranking_sort(ranking, &summary->groups, ORDER_SELF);
	while (summary->shown < min(rows, ranking->count) && ranking->items[summary->shown].self.value)
		add_row(summary, &ranking->items[summary->shown]);

	struct ranking rest = { ranking->items + summary->shown, ranking->count - summary->shown };
	size_t most = summary->shown + rows / 2;
	ranking_sort(&rest, &summary->groups, ORDER_TOTAL);
	array_each(row, &rest)
		if (summary->shown < most && !is_on_trunk(summary, row))
			add_row(summary, row);
}

static int print_table(FILE *out, const struct profile *profile, unsigned type, size_t rows)
{
	struct terminal terminal = terminal_of(out);
	scoped_value(summary_done) struct summary summary = { .table.terminal = &terminal };

	if (!profile->type_count || !profile_sample_count(profile))
		return 0;
	summary.groups.grouping.by_waiter = profile_is_of_waits(profile);
	summary.measure = measure_of(profile, type);
	summary.total = measure_total(&summary.measure, profile);
	if (ranking_add(&summary.ranking, &summary.groups, profile, &summary.measure) < 0)
		return -ENOMEM;

	text_table_tally_columns(&summary.table, "Self");
	text_table_tally_columns(&summary.table, "Total");
	text_table_group_columns(&summary.table, summary.groups.grouping, "Function");
	add_rows(&summary, rows);

	int r = text_table_print(&summary.table);
	if (r == 0 && summary.shown < summary.ranking.count)
		terminal_line(&terminal, STYLE_DIM, " %zu more functions: everprof report --limit 0",
		              summary.ranking.count - summary.shown);
	return r;
}

int summary_print_top_functions(FILE *out, const struct profile *profile, size_t rows)
{
	return print_table(out, profile, measure_default_type(profile), rows);
}

static int print_heap_part(FILE *out, const char *title, const struct profile *profile, const char *type,
                           size_t rows)
{
	struct measure measure;
	int r = measure_find(profile, type, &measure, NULL);

	if (r < 0)
		return r;

	/* The objects come just before their bytes. */
	int64_t bytes = profile_total(profile, measure.type),
		objects = profile_total(profile, measure.type - 1);
	fprintf(out, "heap, %s: %s in %s objects (%s)\n", title, quantity_text((double)bytes, "bytes").text,
	        quantity_text((double)objects, "count").text, type);
	return bytes ? print_table(out, profile, measure.type, rows) : 0;
}

int summary_print_heap(FILE *out, const struct profile *profile, size_t rows)
{
	int r = print_heap_part(out, "allocated", profile, "alloc_space", rows);

	fputc('\n', out);
	return r ?: print_heap_part(out, "still live at the end", profile, "inuse_space", rows);
}

static void print_states(FILE *out, const struct profile *profile)
{
	static const char *const states[] = { "running", "runnable", "sleeping", "disk", "syscall" };
	struct measure measure = measure_of(profile, measure_default_type(profile));
	struct tally total = measure_total(&measure, profile);
	uint32_t key = profile_find_string(profile, "state");

	for (size_t i = 0; i < COUNT_OF(states); i++) {
		uint32_t state = profile_find_string(profile, states[i]);
		struct tally part = { 0 };

		for (uint32_t sample = 1; key && state && sample <= profile_sample_count(profile); sample++) {
			const struct profile_label *label =
				profile_find_label(profile, profile_sample(profile, sample)->labels, key);

			if (label && label->text == state)
				tally_add(&part, measure_sample(&measure, profile, sample));
		}
		if (part.value)
			fprintf(out, " %.1f%% %s;", 100 * tally_share(part, total).fraction, states[i]);
	}
}

int summary_print_waiting(FILE *out, const char *type, const struct profile *profile, size_t rows)
{
	fprintf(out, "%s:", type);
	print_states(out, profile);
	fputs(" " BY_WAITER_NOTE "\n", out);
	return summary_print_top_functions(out, profile, rows);
}
