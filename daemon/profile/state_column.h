/*
 * Some sample types are a state at one moment, such as the memory in use, and not a sum over an interval.
 * States of different processes add up; those of different times do not, and the latest one counts.
 */
#pragma once

#include "base/map.h"
#include "profile/profile.h"

bool sample_type_is_state(const char *type);

/* A bit for each of the profile's sample types that is. */
uint32_t profile_state_columns(const struct profile *profile);

/* Adds the values of the samples' label `pid` as keys. Returns 0 or -ENOMEM. */
int profile_collect_pids(const struct profile *profile, struct map *pids);

/* Sets the states of these processes to 0, or with NULL those of all, ahead of merging in a later reading. */
void profile_forget_states(struct profile *profile, const struct map *pids);
