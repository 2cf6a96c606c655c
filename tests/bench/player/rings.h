/* Takes the kernel's place as the writer of a pipeline's rings. All that reads them is the product's own. */
#pragma once

#include "tape.h"

/* What sets one copy of a tape apart from another. */
struct disguise {
	uint32_t pid_offset;
	uint64_t start_time_offset_ns;
	unsigned file_set; /* each set has paths of its own, so that nothing known of a file serves another
	                      set */
};

struct rings;

/* Call it just after pipeline_new(). Stops the real sampler. */
struct rings *rings_take_over(void);

/* The rest is for one other thread. */
bool rings_are_full(const struct rings *rings);

/* The item happens now. Wakes the reader when the sampler would. The rings must not be full. */
void rings_write(struct rings *rings, const struct tape_item *item, struct disguise disguise);
