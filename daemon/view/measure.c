#include "view/measure.h"

#include <math.h>

#include "base/arith.h"
#include "base/buffer.h"
#include "base/text.h"

static const char *type_name(const struct profile *profile, unsigned type)
{
	return profile_string(profile, profile->types[type].type);
}

static bool find_type(const struct profile *profile, const char *name, unsigned *ret)
{
	for (unsigned type = 0; type < profile->type_count; type++) {
		if (text_equal(type_name(profile, type), name)) {
			*ret = type;
			return true;
		}
	}
	return false;
}

unsigned measure_default_type(const struct profile *profile)
{
	unsigned type = profile->type_count ? profile->type_count - 1 : 0;

	if (profile->default_type)
		find_type(profile, profile_string(profile, profile->default_type), &type);
	return type;
}

double unit_nanoseconds(const char *unit)
{
	static const struct {
		const char *name;
		double nanoseconds;
	} units[] = { { "nanoseconds", 1 },    { "ns", 1 },   { "microseconds", 1e3 }, { "us", 1e3 },
		      { "milliseconds", 1e6 }, { "ms", 1e6 }, { "seconds", 1e9 },      { "s", 1e9 } };

	for (size_t i = 0; i < COUNT_OF(units); i++)
		if (text_equal(units[i].name, unit))
			return units[i].nanoseconds;
	return 0;
}

bool measure_is_cpu_time(const char *name, const char *unit)
{
	return text_equal(name, "cpu") && unit_nanoseconds(unit) > 0;
}

/* Heap profiles come in pairs of types, such as alloc_objects and alloc_space. */
static bool find_allocation_types(const struct profile *profile, struct measure *measure)
{
	int prefix = (int)strcspn(measure->name, "_");
	char objects[64], space[64];

	snprintf(objects, sizeof(objects), "%.*s%sobjects", measure->name[prefix] ? prefix : 0, measure->name,
	         measure->name[prefix] ? "_" : "");
	snprintf(space, sizeof(space), "%.*sspace", (int)(strlen(objects) - strlen("objects")), objects);
	return find_type(profile, objects, &measure->count_type) &&
	       find_type(profile, space, &measure->bytes_type);
}

struct measure measure_of(const struct profile *profile, unsigned type)
{
	const char *period_unit = profile_string(profile, profile->period_type.unit);
	struct measure measure = {
		.type = type,
		.name = type_name(profile, type),
		.unit = profile_string(profile, profile->types[type].unit),
		.sampling = SAMPLING_COUNTED,
		.count_type = type,
		.stride = 1,
	};

	/* The second and third are Julia's. */
	if (find_type(profile, "samples", &measure.count_type) ||
	    find_type(profile, "events", &measure.count_type) ||
	    find_type(profile, "allocs", &measure.count_type) ||
	    find_type(profile, "contentions", &measure.count_type))
		return measure;

	measure.stride = (double)profile->period;
	if (profile->period > 1 && text_equal(period_unit, "bytes") &&
	    find_allocation_types(profile, &measure))
		measure.sampling = SAMPLING_BYTES;
	else if (profile->period <= 1 || !text_equal(period_unit, measure.unit))
		measure.sampling = SAMPLING_NONE;
	return measure;
}

int measure_find(const struct profile *profile, const char *name, struct measure *ret, struct error *err)
{
	unsigned type = measure_default_type(profile);

	if (!profile->type_count)
		return error_set(err, -ENODATA, "the profile has no sample types");
	if (name && !find_type(profile, name, &type)) {
		scoped_value(buffer_done) struct buffer known = { 0 };

		for (type = 0; type < profile->type_count; type++)
			buffer_printf(&known, "%s%s", type ? ", " : "", type_name(profile, type));
		return error_set(err, -ENOENT, "the profile has no sample type '%s'; it has %s", name,
		                 buffer_text(&known));
	}
	*ret = measure_of(profile, type);
	return 0;
}

static double count_observations(const struct measure *measure, const int64_t *values)
{
	double count = fabs((double)values[measure->count_type]);

	if (measure->sampling == SAMPLING_NONE || count == 0)
		return 0;
	if (measure->sampling == SAMPLING_COUNTED)
		return count / measure->stride;

	double object_bytes = fabs((double)values[measure->bytes_type]) / count;
	return count * -expm1(-object_bytes / measure->stride);
}

struct tally measure_sample(const struct measure *measure, const struct profile *profile, uint32_t sample)
{
	const int64_t *values = profile_values(profile, sample);
	struct tally tally = { values[measure->type], count_observations(measure, values) };

	if (tally.observations > 0)
		tally.squares = (double)tally.value * (double)tally.value / tally.observations;
	return tally;
}

struct tally measure_total(const struct measure *measure, const struct profile *profile)
{
	struct tally total = { 0 };

	for (uint32_t sample = 1; sample <= profile_sample_count(profile); sample++)
		tally_add(&total, measure_sample(measure, profile, sample));
	return total;
}

/* With equal weights this is Wilson's interval, which stays above zero at shares of 0 and 1. */
struct share tally_share(struct tally part, struct tally whole)
{
	const double z = 1.96;
	double total = (double)whole.value;
	double p = whole.value ? (double)part.value / total : 0;

	if (whole.value <= 0 || whole.squares <= 0 || p < 0 || p > 1)
		return (struct share){ p, NAN };

	double outside = fmax(whole.squares - part.squares, 0);
	double variance = ((1 - p) * (1 - p) * part.squares + p * p * outside) / (total * total);
	double n = total * total / whole.squares;
	return (struct share){ p, z * sqrt(variance + z * z / (4 * n * n)) / (1 + z * z / n) };
}

struct scale {
	double size;
	const char *suffix;
};

/* `scales` goes up and ends with a size of 0. */
static struct quantity scaled_text(double value, const struct scale *scales)
{
	struct quantity quantity;
	const struct scale *scale = scales;

	while (scale[1].size && fabs(value) >= 0.9995 * scale[1].size)
		scale++;

	double number = value / scale->size;
	int decimals = scale == scales || fabs(number) >= 99.95 ? 0 : fabs(number) >= 9.995 ? 1 : 2;
	snprintf(quantity.text, sizeof(quantity.text), "%.*f%s", decimals, number, scale->suffix);
	return quantity;
}

static struct quantity count_text(double value)
{
	struct quantity quantity = { 0 };
	char digits[24], *out = quantity.text;
	int length = snprintf(digits, sizeof(digits), "%.0f", fmin(fabs(value), 1e20));

	if (value <= -0.5)
		*out++ = '-';
	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*out++ = ',';
		*out++ = digits[i];
	}
	return quantity;
}

struct quantity quantity_text(double value, const char *unit)
{
	static const struct scale times[] = { { 1, "ns" },  { 1e3, "us" },  { 1e6, "ms" },
		                              { 1e9, "s" }, { 36e11, "h" }, { 0 } };
	static const struct scale sizes[] = { { 1, "B" },        { 0x1p10, "KiB" }, { 0x1p20, "MiB" },
		                              { 0x1p30, "GiB" }, { 0x1p40, "TiB" }, { 0 } };
	double nanoseconds = unit_nanoseconds(unit);

	if (value == 0)
		return count_text(0);
	if (nanoseconds > 0)
		return scaled_text(value * nanoseconds, times);
	return text_equal(unit, "bytes") ? scaled_text(value, sizes) : count_text(value);
}
