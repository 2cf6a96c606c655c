#include "pipeline/budget/cpu_guard.h"

#include "base/arith.h"
#include "base/clock.h"

#define DEFAULT_LIMIT_PER_CPU 0.01
#define LEAST_DEFAULT_LIMIT 0.05
#define USUAL_HZ 19.0

/* A burst, such as a large binary's symbols, may take this much time's worth of the budget. */
#define BURST_NS (30.0 * SECOND_NS)

/* The rate is set for this part of the budget, and rises again below the second. */
#define AIM 0.8
#define RISE_BELOW 0.6
#define STEEPEST_FALL 0.25
#define STEEPEST_RISE 2.0

double cpu_guard_default_limit(unsigned cpus, unsigned fastest_hz)
{
	return max(cpus * DEFAULT_LIMIT_PER_CPU, LEAST_DEFAULT_LIMIT) * max(fastest_hz / USUAL_HZ, 1.0);
}

void cpu_guard_init(struct cpu_guard *guard, int64_t now_ns, int64_t cpu_ns, int64_t grace_ns)
{
	*guard = (struct cpu_guard){
		.share = 1, .read_ns = now_ns, .cpu_ns = cpu_ns, .grace_until_ns = now_ns + grace_ns
	};
}

static double next_share(const struct cpu_guard *guard)
{
	double step = guard->use > 0 ? AIM * guard->limit / guard->use : STEEPEST_RISE;

	if (!guard->limit)
		return 1;
	if (guard->use > guard->limit && guard->excess_ns >= guard->limit * BURST_NS)
		return guard->share * max(step, STEEPEST_FALL);
	if (guard->use < RISE_BELOW * guard->limit)
		return guard->share * min(step, STEEPEST_RISE);
	return guard->share;
}

void cpu_guard_read(struct cpu_guard *guard, int64_t now_ns, int64_t cpu_ns, unsigned fastest_hz)
{
	/* A child that is reaped during a reading is missed by it. */
	double spent_ns = (double)max(cpu_ns - guard->cpu_ns, INT64_C(0));
	double passed_ns = (double)max(now_ns - guard->read_ns, INT64_C(1));
	double excess_ns = guard->excess_ns + spent_ns - guard->limit * passed_ns;

	guard->use = spent_ns / passed_ns;
	guard->excess_ns =
		now_ns < guard->grace_until_ns ? 0 : min(max(excess_ns, 0.0), guard->limit * BURST_NS);
	guard->read_ns = now_ns;
	guard->cpu_ns = max(cpu_ns, guard->cpu_ns);

	double share = min(max(next_share(guard), 1.0 / fastest_hz), 1.0);
	guard->lowerings += cpu_guard_rate(fastest_hz, share) < cpu_guard_rate(fastest_hz, guard->share);
	guard->share = share;
}

static bool is_out_of_step(unsigned frequency_hz)
{
	for (unsigned divisor = 2; divisor * divisor <= frequency_hz; divisor++)
		if (frequency_hz % divisor == 0)
			return false;
	return frequency_hz != 2 && frequency_hz != 5;
}

unsigned cpu_guard_rate(unsigned frequency_hz, double share)
{
	if (share >= 1 || !frequency_hz)
		return frequency_hz;

	unsigned lowered_hz = max((unsigned)(frequency_hz * share), 1U);
	while (!is_out_of_step(lowered_hz))
		lowered_hz--;
	return lowered_hz;
}
