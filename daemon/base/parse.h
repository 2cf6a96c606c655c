/* Strict readers of what people type. Each takes the whole text or returns -EINVAL. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* Decimal digits only. */
int parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *ret, struct error *err);

/* 500ms, 10s, 1.5m, 1h30m, 7d; a bare number is seconds. */
int parse_duration(const char *text, int64_t *ret_ns, struct error *err);

/* 4096, 512K, 1.5GiB, 100MB. K, M, G and T and their iB forms count in 1024s, KB to TB in 1000s. */
int parse_size(const char *text, uint64_t *ret_bytes, struct error *err);

/* true, yes, on, y or 1; false, no, off, n or 0. In any case. */
int parse_boolean(const char *text, bool *ret, struct error *err);
