/* Go times waits by the processor's counter. This measures its speed. */
#pragma once

#include <stdint.h>

struct tick_mark {
	uint64_t ticks;
	int64_t time_ns;
};

struct tick_mark tick_mark_now(void);

/* The longer ago the mark, the more exact. A millisecond gives four digits. */
double tick_length_ns(struct tick_mark since);
