#include "profile/state_column.h"

#include "base/text.h"

bool sample_type_is_state(const char *type)
{
	return text_after(type, "inuse_") || text_equal(type, "goroutine");
}

uint32_t profile_state_columns(const struct profile *profile)
{
	uint32_t columns = 0;

	for (unsigned i = 0; i < profile->type_count; i++)
		columns |= (uint32_t)sample_type_is_state(profile_string(profile, profile->types[i].type))
		           << i;
	return columns;
}

static uint64_t pid_of(const struct profile *profile, uint32_t sample, uint32_t key)
{
	const struct profile_label *label =
		profile_find_label(profile, profile_sample(profile, sample)->labels, key);

	return label ? label->number : 0;
}

int profile_collect_pids(const struct profile *profile, struct map *pids)
{
	uint32_t key = profile_find_string(profile, "pid");

	for (uint32_t sample = 1; sample <= profile_sample_count(profile); sample++)
		if (map_put(pids, pid_of(profile, sample, key), pids) < 0)
			return -ENOMEM;
	return 0;
}

void profile_forget_states(struct profile *profile, const struct map *pids)
{
	uint32_t columns = profile_state_columns(profile), key = profile_find_string(profile, "pid");

	for (uint32_t sample = 1; columns && sample <= profile_sample_count(profile); sample++) {
		int64_t *values = &profile->values.items[(size_t)(sample - 1) * profile->type_count];

		if (pids && !map_get(pids, pid_of(profile, sample, key)))
			continue;
		for (uint32_t left = columns; left; left &= left - 1)
			values[__builtin_ctz(left)] = 0;
	}
}
