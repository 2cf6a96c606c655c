#include "view/top_model.h"

#include "base/arith.h"
#include "base/text.h"
#include "profile/merge.h"
#include "profile/state_column.h"
#include "view/filter.h"

enum {
	PAGE_ROWS = 10
};

static void list_reset(struct top_list *list, struct grouping grouping)
{
	groups_done(&list->groups);
	ranking_done(&list->ranking);
	*list = (struct top_list){ .groups.grouping = grouping };
}

static void cursor_reset(struct top_cursor *cursor, char *name)
{
	free(cursor->name);
	*cursor = (struct top_cursor){ .name = name };
}

void top_done(struct top *top)
{
	for (size_t i = 0; i < TOP_WINDOW_INTERVALS; i++)
		profile_free(top->intervals[i]);
	profile_free(top->window);
	free(top->pid);
	array_each(name, &top->chain)
		free(*name);
	array_done(&top->chain);
	for (enum top_pane pane = 0; pane < PANE_COUNT; pane++) {
		cursor_reset(&top->cursors[pane], NULL);
		list_reset(&top->lists[pane], (struct grouping){ 0 });
	}
}

static const char *row_name(const struct top_list *list, size_t row)
{
	return groups_get(&list->groups, list->ranking.items[row].group)->name;
}

static void follow(struct top_cursor *cursor, const struct top_list *list)
{
	for (size_t row = 0; cursor->name && row < list->ranking.count; row++)
		if (text_equal(row_name(list, row), cursor->name))
			cursor->row = row;
	cursor->row = list->ranking.count ? min(cursor->row, list->ranking.count - 1) : 0;
}

static int rank(struct top *top, struct top_list *list, const struct profile *profile)
{
	list->whole = measure_total(&top->measure, profile);
	return ranking_add(&list->ranking, &list->groups, profile, &top->measure);
}

/* Replaces the list's functions by the callers of the chain. */
static int rank_callers(struct top *top, struct top_list *list, const struct profile *profile)
{
	scoped(array) struct group_ids chain = { 0 };

	ranking_done(&list->ranking);
	array_each(name, &top->chain)
		if (array_push(&chain, groups_find(&list->groups, *name)) < 0)
			return -ENOMEM;
	return ranking_add_callers(&list->ranking, &chain, &list->groups, profile, &top->measure);
}

static int narrow_to_process(const struct top *top, struct profile **ret, struct error *err)
{
	scoped_value(selection_done) struct selection selection = { 0 };
	char matcher[48];

	snprintf(matcher, sizeof(matcher), "pid=%s", top->pid);
	return selection_add_matcher(&selection, matcher, err)
	               ?: filter_samples(top->window, &selection, ret, err);
}

static int rebuild(struct top *top, struct error *err)
{
	struct top_list *functions = &top->lists[PANE_FUNCTIONS], *processes = &top->lists[PANE_PROCESSES];
	scoped(profile_free) struct profile *narrowed = NULL;

	list_reset(functions, grouping_parse("function"));
	list_reset(processes, grouping_parse("pid"));
	if (!top->window)
		return 0;
	functions->groups.grouping.by_waiter = profile_is_of_waits(top->window);

	int r = top->pid ? narrow_to_process(top, &narrowed, err) : 0;
	if (r < 0)
		return r;
	if (rank(top, processes, top->window) < 0 || rank(top, functions, narrowed ?: top->window) < 0 ||
	    (top->chain.count && rank_callers(top, functions, narrowed ?: top->window) < 0))
		return error_no_memory(err);
	for (enum top_pane pane = 0; pane < PANE_COUNT; pane++) {
		ranking_sort(&top->lists[pane].ranking, &top->lists[pane].groups, top->order);
		follow(&top->cursors[pane], &top->lists[pane]);
	}
	return 0;
}

static int sum_window(struct top *top, struct error *err)
{
	size_t count = min(top->interval_count, (size_t)TOP_WINDOW_INTERVALS);
	struct profile *window;

	if (top->paused || !count)
		return 0;

	int r = profile_merge((const struct profile *const *)top->intervals, count, &window, err);
	if (r < 0)
		return r;
	profile_free(top->window);
	top->window = window;
	return measure_find(window, NULL, &top->measure, err) ?: rebuild(top, err);
}

int top_add_interval(struct top *top, struct profile *profile, struct error *err)
{
	if (top->interval_count)
		profile_forget_states(top->intervals[(top->interval_count - 1) % TOP_WINDOW_INTERVALS], NULL);

	struct profile **slot = &top->intervals[top->interval_count++ % TOP_WINDOW_INTERVALS];

	profile_free(*slot);
	*slot = profile;
	return sum_window(top, err);
}

static void move(struct top *top, long rows)
{
	struct top_cursor *cursor = &top->cursors[top->pane];
	const struct top_list *list = &top->lists[top->pane];
	long row = max((long)cursor->row + rows, 0L);

	if (!list->ranking.count)
		return;
	row = min(row, (long)list->ranking.count - 1);
	cursor_reset(cursor, strdup(row_name(list, row)));
	cursor->row = row;
}

static int open_row(struct top *top)
{
	const struct top_list *list = &top->lists[top->pane];

	if (!list->ranking.count)
		return 0;

	scoped(free) char *name = strdup(row_name(list, top->cursors[top->pane].row));
	if (!name || array_reserve(&top->chain, top->chain.count + 1) < 0)
		return -ENOMEM;
	if (top->pane == PANE_FUNCTIONS) {
		top->chain.items[top->chain.count++] = take(name);
	} else {
		move(top, 0);
		while (top->chain.count)
			free(top->chain.items[--top->chain.count]);
		free(top->pid);
		top->pid = take(name);
		top->pane = PANE_FUNCTIONS;
	}
	cursor_reset(&top->cursors[PANE_FUNCTIONS], NULL);
	return 0;
}

static void go_back(struct top *top)
{
	if (top->chain.count)
		cursor_reset(&top->cursors[PANE_FUNCTIONS], top->chain.items[--top->chain.count]);
	else
		free(take(top->pid));
}

int top_act(struct top *top, enum top_action action, struct error *err)
{
	switch (action) {
	case TOP_NOTHING:
		return 0;
	case TOP_UP:
	case TOP_DOWN:
		move(top, action == TOP_UP ? -1 : 1);
		return 0;
	case TOP_PAGE_UP:
	case TOP_PAGE_DOWN:
		move(top, action == TOP_PAGE_UP ? -PAGE_ROWS : PAGE_ROWS);
		return 0;
	case TOP_SWITCH_PANE:
		top->pane = top->pane == PANE_FUNCTIONS ? PANE_PROCESSES : PANE_FUNCTIONS;
		return 0;
	case TOP_PAUSE:
		top->paused = !top->paused;
		return sum_window(top, err);
	case TOP_OPEN:
		if (open_row(top) < 0)
			return error_no_memory(err);
		break;
	case TOP_BACK:
		go_back(top);
		break;
	case TOP_SWITCH_ORDER:
		top->order = top->order == ORDER_SELF ? ORDER_TOTAL : ORDER_SELF;
		break;
	}
	return rebuild(top, err);
}

const char *top_process_name(const struct top *top, const char *pid)
{
	const struct groups *processes = &top->lists[PANE_PROCESSES].groups;
	uint32_t id = groups_find(processes, pid);

	return id ? groups_get(processes, id)->object : "";
}
