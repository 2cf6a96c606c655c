/* A profile as the JSON that the web page reads. docs/api.md describes it. */
#pragma once

#include "base/json_writer.h"
#include "profile/profile.h"

/* Writes one value. Returns 0 or -ENOMEM. */
int profile_json_write(const struct profile *profile, struct json_writer *json, struct error *err);

/* Writes a time or a duration in milliseconds, to the microsecond, as JavaScript can hold it. */
void json_write_milliseconds(struct json_writer *json, int64_t nanoseconds);
