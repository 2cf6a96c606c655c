#include "base/headroom.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/clock.h"

/* Smaller steps are not worth a system call, and a log line or an error must always find room. */
#define LEAST_CHECKED_BYTES (32 * KIB)
#define TRIM_PAUSE_NS (100 * MILLISECOND_NS)

static _Atomic uint64_t ceiling_bytes;
static atomic_int statm_fd = -1; /* stays open, as an abandoned worker may read it at any time */

static _Thread_local struct {
	enum headroom_claim claim;
	bool has_refused;
	int64_t next_trim_ns;
} own;

void headroom_set_ceiling(uint64_t bytes)
{
	if (bytes && statm_fd < 0)
		statm_fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
	ceiling_bytes = bytes;
}

void headroom_claim(enum headroom_claim claim)
{
	own.claim = claim;
	own.has_refused = false;
}

bool headroom_has_refused(void)
{
	return own.has_refused;
}

#ifdef __SANITIZE_ADDRESS__
size_t __sanitizer_get_current_allocated_bytes(void);

/* Most of what is resident is the sanitizer's own. */
uint64_t headroom_used_bytes(void)
{
	return __sanitizer_get_current_allocated_bytes();
}
#else
uint64_t headroom_used_bytes(void)
{
	char text[128] = "", *rest = text;

	if (pread(statm_fd, text, sizeof(text) - 1, 0) < 0)
		return 0;
	strtoull(rest, &rest, 10); /* the size */

	uint64_t resident = strtoull(rest, &rest, 10), shared = strtoull(rest, &rest, 10);
	return resident > shared ? (resident - shared) * getpagesize() : 0;
}
#endif

static bool fits(size_t bytes, uint64_t most_bytes)
{
	return bytes <= most_bytes && headroom_used_bytes() <= most_bytes - bytes;
}

bool headroom_allows(size_t bytes)
{
	if (bytes < LEAST_CHECKED_BYTES || own.claim == HEADROOM_UNLIMITED)
		return true;

	uint64_t most_bytes =
		ceiling_bytes / 100 * (own.claim == HEADROOM_SPARE ? HEADROOM_SPARE_PERCENT : 100);
	if (!most_bytes || fits(bytes, most_bytes))
		return true;
	if (monotonic_ns() >= own.next_trim_ns) {
		malloc_trim(0);
		own.next_trim_ns = monotonic_ns() + TRIM_PAUSE_NS;
		if (fits(bytes, most_bytes))
			return true;
	}
	own.has_refused = true;
	return false;
}

bool headroom_is_scarce(void)
{
	uint64_t most_bytes = ceiling_bytes / 100 * HEADROOM_SCARCE_PERCENT;

	return most_bytes && !fits(0, most_bytes);
}
