#include "capture/perf_rates.h"

void perf_rates_clear(struct perf_rates *rates)
{
	map_each(slot, &rates->by_pid)
		free(slot->value);
	map_done(&rates->by_pid);
}

/* A rate that is not kept is set again at the next sample. */
void perf_rates_set(struct perf_rates *rates, uint32_t pid, struct rate rate)
{
	struct rate *kept = malloc(sizeof(*kept));

	free(map_remove(&rates->by_pid, pid));
	if (rates->by_pid.count >= MAX_RATES)
		perf_rates_clear(rates);
	if (kept && map_put(&rates->by_pid, pid, kept) == 0)
		*kept = rate;
	else
		free(kept);
}

void perf_rates_apply(struct perf_rates *rates, const struct process_event *event)
{
	if (event->kind == EVENT_LOSS)
		perf_rates_clear(rates);
	else if (event->kind != EVENT_MAP && event->pid == event->tid)
		free(map_remove(&rates->by_pid, event->pid));
}

uint64_t perf_rates_tick(struct perf_rates *rates, uint32_t pid, const struct sampler_pace *pace)
{
	struct rate *rate = map_get(&rates->by_pid, pid);

	return rate ? rate_tick(&rate->elapsed_ns, rate->period_ns, pace->tick_ns)
	            : rate_tick(&rates->elapsed_ns, pace->period_ns, pace->tick_ns);
}
