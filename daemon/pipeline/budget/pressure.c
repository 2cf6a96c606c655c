#include "pipeline/budget/pressure.h"

#include "base/clock.h"
#include "base/headroom.h"

#define CALM_NS (2 * SECOND_NS)

enum {
	MARGIN_PERCENT = 6
};

static const struct {
	uint64_t from_percent;
	const char *name, *consequence;
} levels[PRESSURE_LEVEL_COUNT] = {
	[PRESSURE_NONE] = { 0, "none", "" },
	[PRESSURE_CACHES] = { HEADROOM_SCARCE_PERCENT, "caches", "dropping caches, which costs CPU time" },
	[PRESSURE_DETAIL] = { HEADROOM_SPARE_PERCENT + 10, "detail",
	                      "leaving out thread labels, source lines and the outer frames of deep stacks" },
	[PRESSURE_STACKS] = { 85, "stacks", "keeping only the innermost function of each sample" },
	[PRESSURE_FULL] = { 95, "full", "keeping only totals, without stacks" },
};

enum pressure_level pressure_level_at(uint64_t percent)
{
	enum pressure_level level = PRESSURE_FULL;

	while (percent < levels[level].from_percent)
		level--;
	return level;
}

void pressure_gauge_read(struct pressure_gauge *gauge, uint64_t percent, int64_t now_ns)
{
	enum pressure_level reached = pressure_level_at(percent);
	enum pressure_level near = pressure_level_at(percent + MARGIN_PERCENT);

	if (near >= gauge->level)
		*gauge = (struct pressure_gauge){ reached > gauge->level ? reached : gauge->level };
	else if (!gauge->calm_since_ns)
		gauge->calm_since_ns = now_ns;
	else if (now_ns - gauge->calm_since_ns >= CALM_NS)
		*gauge = (struct pressure_gauge){ near };
}

const char *pressure_name(enum pressure_level level)
{
	return levels[level].name;
}

const char *pressure_consequence(enum pressure_level level)
{
	return levels[level].consequence;
}
