#include "capture/cpu_watch.h"

#include <stdlib.h>

#include "base/clock.h"

#define ROUTINE_PERIOD_NS MINUTE_NS
#define LEAST_SUSPENSION_NS (10 * MILLISECOND_NS)

/* That a CPU's clock stands still shows only at the second look. */
enum {
	CHECKS_IN_A_ROW = 2
};

bool cpu_watch_is_due(struct cpu_watch *watch, uint64_t uevent_count)
{
	int64_t now_ns = monotonic_ns(), suspended_ns = clock_read_ns(CLOCK_BOOTTIME) - now_ns;

	/* A suspension takes CPUs offline without a device event. */
	if (!uevent_count || uevent_count != watch->uevent_count || now_ns >= watch->routine_ns ||
	    llabs(suspended_ns - watch->suspended_ns) > LEAST_SUSPENSION_NS)
		*watch = (struct cpu_watch){ uevent_count, suspended_ns, now_ns + ROUTINE_PERIOD_NS,
			                     CHECKS_IN_A_ROW };
	if (!watch->checks_left)
		return false;
	watch->checks_left--;
	return true;
}
