#include "store/timestamp.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/parse.h"
#include "base/text.h"

/* Each `take_` function consumes what it names, or returns false. */

static bool take_one_of(const char **text, const char *characters)
{
	bool found = **text && strchr(characters, **text);

	*text += found;
	return found;
}

static bool take_number(const char **text, int least_digits, int most_digits, int most, int *ret)
{
	int digits = 0;

	for (*ret = 0; digits < most_digits && isdigit((unsigned char)**text); digits++)
		*ret = *ret * 10 + *(*text)++ - '0';
	return digits >= least_digits && *ret <= most;
}

static bool take_date(const char **text, struct tm *when)
{
	if (!take_number(text, 4, 4, 2261, &when->tm_year) || !take_one_of(text, "-") ||
	    !take_number(text, 2, 2, 12, &when->tm_mon) || !take_one_of(text, "-") ||
	    !take_number(text, 2, 2, 31, &when->tm_mday))
		return false;
	when->tm_year -= 1900;
	when->tm_mon--;

	struct tm normal = *when;
	timegm(&normal);
	return when->tm_year >= 69 && normal.tm_mday == when->tm_mday && normal.tm_mon == when->tm_mon;
}

static bool take_time_of_day(const char **text, struct tm *when, int64_t *ret_fraction_ns)
{
	if (!take_number(text, 1, 2, 23, &when->tm_hour) || !take_one_of(text, ":") ||
	    !take_number(text, 2, 2, 59, &when->tm_min))
		return false;
	if (!take_one_of(text, ":"))
		return true;
	if (!take_number(text, 2, 2, 60, &when->tm_sec))
		return false;
	if (!take_one_of(text, "."))
		return true;

	const char *first = *text;
	for (int64_t place_ns = SECOND_NS / 10; isdigit((unsigned char)**text); place_ns /= 10)
		*ret_fraction_ns += (*(*text)++ - '0') * place_ns;
	return *text > first;
}

static bool take_zone(const char **text, int *ret_offset_seconds)
{
	int sign = **text == '-' ? -1 : 1, hours, minutes;

	if (take_one_of(text, "Zz"))
		return true;
	if (!take_one_of(text, "+-") || !take_number(text, 2, 2, 23, &hours))
		return false;
	take_one_of(text, ":");
	if (!take_number(text, 2, 2, 59, &minutes))
		return false;
	*ret_offset_seconds = sign * (hours * 60 + minutes) * 60;
	return true;
}

static bool parse_dated(const char *text, int64_t *ret_ns)
{
	struct tm when = { 0 };
	int64_t fraction_ns = 0;
	int offset_seconds = 0;

	if (!take_date(&text, &when) ||
	    (take_one_of(&text, "Tt ") && !take_time_of_day(&text, &when, &fraction_ns)))
		return false;

	bool local = !*text;
	if (!local && (!take_zone(&text, &offset_seconds) || *text))
		return false;
	when.tm_isdst = -1;
	*ret_ns = (local ? mktime(&when) : timegm(&when) - offset_seconds) * SECOND_NS + fraction_ns;
	return true;
}

static bool parse_most_recent(const char *text, int64_t now_ns, int64_t *ret_ns)
{
	time_t now = now_ns / SECOND_NS;
	struct tm today;
	int64_t fraction_ns = 0;

	tzset();
	if (!localtime_r(&now, &today))
		return false;
	today.tm_sec = 0;
	today.tm_isdst = -1;
	if (!take_time_of_day(&text, &today, &fraction_ns) || *text)
		return false;

	struct tm yesterday = today;
	yesterday.tm_mday--;
	*ret_ns = mktime(&today) * SECOND_NS + fraction_ns;
	if (*ret_ns > now_ns)
		*ret_ns = mktime(&yesterday) * SECOND_NS + fraction_ns;
	return true;
}

int timestamp_parse(const char *text, int64_t now_ns, int64_t *ret_ns, struct error *err)
{
	int64_t ago_ns = 0;

	if (text_equal(text, "now") || (*text == '-' && parse_duration(text + 1, &ago_ns, NULL) == 0))
		*ret_ns = now_ns - ago_ns;
	else if (!parse_dated(text, ret_ns) && !parse_most_recent(text, now_ns, ret_ns))
		return error_set(err, -EINVAL,
		                 "'%s' is not a time; write it as 14:05, -15m or 2026-04-22T14:05:00Z", text);
	if (*ret_ns < 1)
		*ret_ns = 1;
	return 0;
}

struct timestamp_text timestamp_utc(int64_t time_ns)
{
	struct timestamp_text result = { 0 };
	time_t seconds = time_ns / SECOND_NS;
	int fraction = abs((int)(time_ns % SECOND_NS)), digits = 9;
	struct tm when = { 0 };

	for (; digits && fraction % 1000 == 0; digits -= 3)
		fraction /= 1000;
	gmtime_r(&seconds, &when);

	size_t length = strftime(result.text, sizeof(result.text), "%Y-%m-%dT%H:%M:%S", &when);
	snprintf(result.text + length, sizeof(result.text) - length, digits ? ".%0*dZ" : "Z", digits,
	         fraction);
	return result;
}

struct timestamp_text timestamp_local(int64_t time_ns)
{
	struct timestamp_text result = { 0 };
	time_t seconds = time_ns / SECOND_NS;
	struct tm when = { 0 };

	tzset();
	localtime_r(&seconds, &when);

	size_t length = strftime(result.text, sizeof(result.text), "%Y-%m-%dT%H:%M:%S", &when);
	long minutes = labs(when.tm_gmtoff) / 60;
	snprintf(result.text + length, sizeof(result.text) - length, minutes ? "%c%02ld:%02ld" : "Z",
	         when.tm_gmtoff < 0 ? '-' : '+', minutes / 60, minutes % 60);
	return result;
}
