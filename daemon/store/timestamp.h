/* Moments on the wall clock, as people type and read them. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/*
 * RFC 3339; the same without a zone, seconds or a time of day (local); "now"; -15m; or 14:05 and
 * 14:05:30 (local, the most recent). Returns 0 or -EINVAL. The result is above 0.
 */
int timestamp_parse(const char *text, int64_t now_ns, int64_t *ret_ns, struct error *err);

struct timestamp_text {
	char text[48];
};

/* 2026-04-22T20:25:31Z, with as many decimals as it takes: none, 3, 6 or 9. */
struct timestamp_text timestamp_utc(int64_t time_ns);

/* 2026-04-22T22:25:31+02:00, in whole seconds. */
struct timestamp_text timestamp_local(int64_t time_ns);
