#include "pipeline/budget/throttle.h"

#include <unistd.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/log.h"
#include "pipeline/budget/own_use.h"

#define SHORTEST_WINDOW_NS SECOND_NS
#define LONGEST_WINDOW_NS (10 * SECOND_NS)

/* At the start every file and name is new, which a lower rate would only put off. */
#define DEFAULT_GRACE_NS MINUTE_NS

static int64_t spent_ns(const struct throttle *throttle)
{
	struct capture_counts counts;

	capture_counts(throttle->pacer->capture, &counts);
	return own_cpu_ns() + (int64_t)counts.kernel_ns;
}

static unsigned fastest_hz(const struct pacer *pacer)
{
	return max(pacer->frequency_hz, pacer->fastest_hz);
}

void throttle_start(struct throttle *throttle, struct pacer *pacer, double wanted_limit, int64_t now_ns)
{
	*throttle = (struct throttle){ pacer, wanted_limit, max(sysconf(_SC_NPROCESSORS_ONLN), 1L) };
	cpu_guard_init(&throttle->guard, now_ns, spent_ns(throttle),
	               wanted_limit == CPU_LIMIT_DEFAULT ? DEFAULT_GRACE_NS : 0);
}

double throttle_limit(const struct throttle *throttle)
{
	if (!throttle->pacer || throttle->wanted_limit == CPU_LIMIT_NONE)
		return 0;
	return throttle->wanted_limit > 0
	               ? throttle->wanted_limit
	               : cpu_guard_default_limit(throttle->cpus, fastest_hz(throttle->pacer));
}

static bool rate_differs(const struct throttle *throttle, unsigned frequency_hz)
{
	return cpu_guard_rate(frequency_hz, throttle->guard.share) !=
	       cpu_guard_rate(frequency_hz, throttle->pacer->rate_share);
}

bool throttle_review(struct throttle *throttle, int64_t interval_ns, int64_t now_ns)
{
	int64_t window_ns = max(interval_ns, SHORTEST_WINDOW_NS);

	if (!throttle->pacer || now_ns - throttle->guard.read_ns < min(window_ns, LONGEST_WINDOW_NS))
		return false;
	throttle->guard.limit = throttle_limit(throttle);
	cpu_guard_read(&throttle->guard, now_ns, spent_ns(throttle), fastest_hz(throttle->pacer));
	return rate_differs(throttle, fastest_hz(throttle->pacer));
}

static void announce(struct throttle *throttle)
{
	const struct cpu_guard *guard = &throttle->guard;
	unsigned frequency_hz = cpu_guard_rate(throttle->pacer->frequency_hz, guard->share);

	if (throttle->has_warned) {
		log_debug("sampling at %u Hz, after %.2f%% of a CPU", frequency_hz, guard->use * 100);
		return;
	}
	log_warning("profiling takes %.2f%% of a CPU, and its limit is %.2f%%; sampling at %u Hz, and "
	            "from now on as fast as the limit allows; raise --cpu-limit, or narrow the scope",
	            guard->use * 100, guard->limit * 100, frequency_hz);
	throttle->has_warned = true;
}

void throttle_apply(struct throttle *throttle)
{
	if (!throttle->pacer || throttle->guard.share == throttle->pacer->rate_share)
		return;
	if (rate_differs(throttle, fastest_hz(throttle->pacer)))
		announce(throttle);
	pacer_set_rate_share(throttle->pacer, throttle->guard.share);
}
