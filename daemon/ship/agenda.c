#include "ship/agenda.h"

#include "base/arith.h"
#include "base/clock.h"

enum {
	STRIKES_TO_GIVE_UP = 5,

	/* Each jump ahead leaves a span behind. With this many, closing them comes first. */
	MANY_SPANS = 2 * MAX_SUSPECTS,
};

#define each_suspect(suspect, agenda) /* NOLINTNEXTLINE(bugprone-macro-parentheses) */                       \
	for (typeof(&(agenda)->suspects[0]) suspect = (agenda)->suspects;                                    \
	     (suspect) < (agenda)->suspects + (agenda)->suspect_count; (suspect)++)

void agenda_done(struct agenda *agenda)
{
	array_done(&agenda->unsent);
}

static struct span free_run(const struct agenda *agenda, struct span bounds, bool last)
{
	for (;;) {
		struct span run = (last ? spans_last_in : spans_first_in)(&agenda->unsent, bounds);
		int64_t edge = last ? run.past - 1 : run.first;
		const struct span *covering = NULL;

		if (span_is_empty(run))
			return run;
		each_suspect(suspect, agenda)
		{
			if (suspect->points.past <= edge)
				run.first = max(run.first, suspect->points.past);
			else if (suspect->points.first > edge)
				run.past = min(run.past, suspect->points.first);
			else
				covering = &suspect->points;
		}
		if (!covering)
			return run;
		bounds = last ? (struct span){ bounds.first, covering->first }
		              : (struct span){ covering->past, bounds.past };
	}
}

struct span agenda_first_in(const struct agenda *agenda, struct span bounds)
{
	return free_run(agenda, bounds, false);
}

void agenda_release(struct agenda *agenda, struct span newest)
{
	bool behind = !span_is_empty(agenda_first_in(agenda, agenda->fresh));

	agenda->fresh.first = behind || !agenda->fresh.past ? newest.first : agenda->fresh.past;
	agenda->fresh.past = newest.past;
}

static struct turn make_turn(const struct agenda *agenda, enum turn_kind kind, struct span points)
{
	struct turn turn = { kind, points, NEVER };

	if (!span_is_empty(points))
		turn.due_ns = pace_ready_ns(&agenda->pace, turn_lane(&turn));
	return turn;
}

/* `first` if it is due, or no later than the other. */
static struct turn prefer(struct turn first, struct turn second, int64_t now_ns)
{
	return first.due_ns <= max(now_ns, second.due_ns) ? first : second;
}

static struct turn backlog_turn(const struct agenda *agenda)
{
	struct span backlog = { 0, agenda->fresh.first };
	struct span young = agenda_first_in(agenda, (struct span){ agenda->young_first, backlog.past });

	if (agenda->unsent.count >= MANY_SPANS)
		return make_turn(agenda, TURN_OLDEST, agenda_first_in(agenda, backlog));
	if (!span_is_empty(young))
		return make_turn(agenda, TURN_YOUNG, young);
	return make_turn(agenda, TURN_OLD, free_run(agenda, backlog, true));
}

/* An attempt tells something only after others have passed. Without others, it may end an outage. */
static struct turn suspect_turn(const struct agenda *agenda, bool is_idle)
{
	struct turn soonest = { .due_ns = NEVER };

	each_suspect(suspect, agenda)
	{
		struct turn turn =
			make_turn(agenda, TURN_SUSPECT, spans_first_in(&agenda->unsent, suspect->points));

		turn.due_ns = max(turn.due_ns, suspect->due_ns);
		if (turn.due_ns < soonest.due_ns &&
		    (suspect->others_passed || (is_idle && !suspect->strikes)))
			soonest = turn;
	}
	return soonest;
}

struct turn agenda_next(const struct agenda *agenda, int64_t now_ns)
{
	struct turn fresh = make_turn(agenda, TURN_FRESH, agenda_first_in(agenda, agenda->fresh));
	struct turn backlog = backlog_turn(agenda);

	backlog = prefer(suspect_turn(agenda, backlog.due_ns == NEVER), backlog, now_ns);
	return backlog.kind == TURN_OLDEST ? prefer(backlog, fresh, now_ns) : prefer(fresh, backlog, now_ns);
}

int agenda_settle(struct agenda *agenda, struct span points)
{
	int r = spans_remove(&agenda->unsent, points);
	size_t kept = 0;

	each_suspect(suspect, agenda) if (spans_count_in(&agenda->unsent, suspect->points))
		agenda->suspects[kept++] = *suspect;
	agenda->suspect_count = kept;
	return r;
}

void agenda_passed(struct agenda *agenda)
{
	pace_forgive(&agenda->pace);
	each_suspect(suspect, agenda) suspect->others_passed = true;
}

static enum blame strike(struct suspect *suspect, int64_t now_ns)
{
	suspect->strikes += suspect->others_passed;
	suspect->others_passed = false;
	suspect->due_ns = now_ns + (SECOND_NS << suspect->strikes);
	if (suspect->strikes >= STRIKES_TO_GIVE_UP)
		return BLAME_GIVE_UP;
	return suspect->strikes ? BLAME_REQUEST : BLAME_UNCLEAR;
}

/* In an outage the list fills with the innocent. They go back to the backlog. */
static void acquit(struct agenda *agenda)
{
	size_t kept = 0;

	each_suspect(suspect, agenda) if (suspect->strikes) agenda->suspects[kept++] = *suspect;
	agenda->suspect_count = kept;
}

enum blame agenda_server_error(struct agenda *agenda, struct span points, int64_t now_ns)
{
	each_suspect(suspect,
	             agenda) if (!span_is_empty(span_overlap(suspect->points, points))) return strike(suspect,
	                                                                                              now_ns);
	if (agenda->suspect_count == MAX_SUSPECTS)
		acquit(agenda);
	if (agenda->suspect_count == MAX_SUSPECTS) {
		/* So many are at fault that the oldest gets one more attempt, and this one its place later.
		 */
		agenda->suspects[0].strikes = STRIKES_TO_GIVE_UP - 1;
		agenda->suspects[0].due_ns = now_ns;
		return BLAME_UNCLEAR;
	}
	agenda->suspects[agenda->suspect_count++] = (struct suspect){ points, .due_ns = now_ns + SECOND_NS };
	return BLAME_UNCLEAR;
}
