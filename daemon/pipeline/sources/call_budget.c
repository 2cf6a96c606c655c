#include "pipeline/sources/call_budget.h"

#include <math.h>

#include "base/clock.h"

#define BURST_SECONDS 2.0
#define SHORTEST_REST_SECONDS 30.0
#define LONGEST_REST_SECONDS 3600.0

int64_t call_budget_spend(struct call_budget *budget, uint64_t calls, uint64_t calls_per_second,
                          int64_t now_ns)
{
	double rate = (double)calls_per_second;
	double seconds = budget->time_ns ? (double)(now_ns - budget->time_ns) / SECOND_NS : 0;

	budget->time_ns = now_ns;
	budget->spent_calls = rate > 0 ? fmax(0, budget->spent_calls + (double)calls - rate * seconds) : 0;
	if (budget->spent_calls <= rate * BURST_SECONDS)
		return 0;

	double rest_seconds =
		fmin(fmax(budget->spent_calls / rate, SHORTEST_REST_SECONDS), LONGEST_REST_SECONDS);
	*budget = (struct call_budget){ 0 };
	return (int64_t)rest_seconds * SECOND_NS;
}
