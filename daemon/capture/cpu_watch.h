/* Says when CPUs may have come or gone. Asking the CPUs themselves interrupts each, even in its sleep. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All zeros is a watch that is due. */
struct cpu_watch {
	uint64_t uevent_count;
	int64_t suspended_ns, routine_ns;
	unsigned checks_left;
};

/* Call it about once a second, with the kernel's count of device events, or 0 if that is not known. */
bool cpu_watch_is_due(struct cpu_watch *watch, uint64_t uevent_count);
