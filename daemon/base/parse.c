#include "base/parse.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdbool.h>
#include <string.h>
#include <strings.h>

#include "base/arith.h"
#include "base/clock.h"

struct unit {
	const char *name;
	uint64_t scale;
};

static const struct unit time_units[] = {
	{ "ns", 1 },        { "us", 1000 },     { "ms", MILLISECOND_NS },
	{ "s", SECOND_NS }, { "m", MINUTE_NS }, { "min", MINUTE_NS },
	{ "h", HOUR_NS },   { "d", DAY_NS },    { 0 },
};

static const struct unit size_units[] = {
	{ "B", 1 },
	{ "K", KIB },
	{ "KiB", KIB },
	{ "KB", 1000 },
	{ "M", MIB },
	{ "MiB", MIB },
	{ "MB", 1000000 },
	{ "G", GIB },
	{ "GiB", GIB },
	{ "GB", 1000000000 },
	{ "T", 1024 * GIB },
	{ "TiB", 1024 * GIB },
	{ "TB", 1000000000000 },
	{ 0 },
};

static bool read_digits(const char **text, uint64_t *ret)
{
	const char *start = *text;
	uint64_t value = 0;

	for (; isdigit((unsigned char)**text); (*text)++)
		if (__builtin_mul_overflow(value, 10, &value) ||
		    __builtin_add_overflow(value, **text - '0', &value))
			return false;
	*ret = value;
	return *text > start;
}

static uint64_t read_unit(const char **text, const struct unit *units)
{
	size_t length = 0;

	while (isalpha((unsigned char)(*text)[length]))
		length++;
	for (; units->name; units++) {
		if (strlen(units->name) == length && strncasecmp(*text, units->name, length) == 0) {
			*text += length;
			return units->scale;
		}
	}
	return 0;
}

/* Reads DIGITS[.DIGITS]UNIT. At the end of the text, the unit is `bare_scale` unless that is 0. */
static bool read_quantity(const char **text, const struct unit *units, uint64_t bare_scale, uint64_t *ret)
{
	uint64_t whole;
	double fraction = 0, place = 1;

	if (!read_digits(text, &whole))
		return false;
	if (**text == '.' && isdigit((unsigned char)(*text)[1])) {
		for ((*text)++; isdigit((unsigned char)**text); (*text)++) {
			place /= 10;
			fraction += place * (**text - '0');
		}
	}

	uint64_t scale = **text ? read_unit(text, units) : bare_scale;
	uint64_t rounded_fraction = ((uint64_t)(2 * fraction * (double)scale) + 1) / 2;
	return scale && !__builtin_mul_overflow(whole, scale, ret) &&
	       !__builtin_add_overflow(*ret, rounded_fraction, ret);
}

int parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *ret, struct error *err)
{
	const char *rest = text;
	uint64_t value;

	if (!read_digits(&rest, &value) || *rest || value < least || value > most)
		return error_set(err, -EINVAL, "'%s' is not a whole number from %" PRIu64 " to %" PRIu64,
		                 text, least, most);
	*ret = value;
	return 0;
}

int parse_duration(const char *text, int64_t *ret_ns, struct error *err)
{
	const uint64_t longest_ns = 36500 * DAY_NS;
	const char *rest = text;
	uint64_t total_ns = 0, part_ns;

	do {
		if (!read_quantity(&rest, time_units, rest == text ? SECOND_NS : 0, &part_ns) ||
		    part_ns > longest_ns - total_ns)
			return error_set(err, -EINVAL,
			                 "'%s' is not a duration; write it like 500ms, 10s, 5m or 1h30m",
			                 text);
		total_ns += part_ns;
	} while (*rest);
	*ret_ns = (int64_t)total_ns;
	return 0;
}

int parse_size(const char *text, uint64_t *ret_bytes, struct error *err)
{
	const char *rest = text;
	uint64_t bytes;

	if (!read_quantity(&rest, size_units, 1, &bytes) || *rest || bytes > INT64_MAX)
		return error_set(err, -EINVAL, "'%s' is not a size; write it like 512M or 2GiB", text);
	*ret_bytes = bytes;
	return 0;
}

int parse_boolean(const char *text, bool *ret, struct error *err)
{
	static const char *const words[] = { "false", "true", "no", "yes", "off", "on", "n", "y", "0", "1" };

	for (size_t i = 0; i < COUNT_OF(words); i++) {
		if (strcasecmp(text, words[i]) == 0) {
			*ret = i % 2;
			return 0;
		}
	}
	return error_set(err, -EINVAL, "'%s' is neither true nor false", text);
}
