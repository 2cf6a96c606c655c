#include "view/statistics.h"

#include <math.h>
#include <stdlib.h>

#include "base/arith.h"

/* From here on, Student's distribution is as good as the normal one. */
#define MOST_FREEDOM 1000.0

struct estimate estimate_ratio(const struct observation *observations, size_t count)
{
	double values = 0, weights = 0, sampling = 0, residuals = 0;

	for (size_t i = 0; i < count; i++) {
		values += observations[i].value;
		weights += observations[i].weight;
		sampling += observations[i].variance;
	}
	if (weights <= 0)
		return (struct estimate){ 0, NAN, MOST_FREEDOM };

	double ratio = values / weights, n = (double)count;
	if (count == 1)
		return (struct estimate){ ratio, sampling / (weights * weights), MOST_FREEDOM };
	for (size_t i = 0; i < count; i++)
		residuals += pow(observations[i].value - ratio * observations[i].weight, 2);
	return (struct estimate){ ratio, fmax(residuals * n / (n - 1), sampling) / (weights * weights),
		                  n - 1 };
}

struct estimate estimate_difference(struct estimate before, struct estimate after)
{
	double variance = before.variance + after.variance;
	double doubt = pow(before.variance, 2) / before.freedom + pow(after.variance, 2) / after.freedom;

	return (struct estimate){ after.value - before.value, variance,
		                  doubt > 0 ? fmin(variance * variance / doubt, MOST_FREEDOM)
		                            : MOST_FREEDOM };
}

/* With t = sqrt(freedom) tan(angle), the density is cos(angle)^(freedom - 1); Simpson's rule sums its tail.
 */
static double student_two_tails(double t, double freedom)
{
	const int steps = 256;
	double start = atan(t / sqrt(freedom)), step = (M_PI_2 - start) / steps, sum = 0;

	for (int i = 0; i <= steps; i++)
		sum += (i == 0 || i == steps ? 1
		        : i % 2              ? 4
		                             : 2) *
		       pow(fabs(cos(start + i * step)), freedom - 1);

	int sign;
	double area = sqrt(M_PI) / 2 * exp(lgamma_r(freedom / 2, &sign) - lgamma_r((freedom + 1) / 2, &sign));
	return fmin(sum * step / 3 / area, 1);
}

double estimate_p_value(struct estimate estimate)
{
	if (isnan(estimate.variance) || estimate.value == 0)
		return 1;
	if (estimate.variance == 0)
		return 0;
	return student_two_tails(fabs(estimate.value) / sqrt(estimate.variance), estimate.freedom);
}

double estimate_margin(struct estimate estimate)
{
	double low = 1.9, high = 13; /* the factor is 1.96 at best, and 12.7 with one degree of freedom */

	for (int i = 0; i < 14; i++) {
		double middle = (low + high) / 2;

		if (student_two_tails(middle, estimate.freedom) > 0.05)
			low = middle;
		else
			high = middle;
	}
	return high * sqrt(estimate.variance);
}

static int ascending(const void *left, const void *right)
{
	return compare(*(const double *)left, *(const double *)right);
}

double discovery_threshold(double *p_values, size_t count, double rate)
{
	size_t findings = count;

	if (!count)
		return rate;
	qsort(p_values, count, sizeof(*p_values), ascending);
	while (findings > 1 && p_values[findings - 1] > rate * (double)findings / (double)count)
		findings--;
	return rate * (double)findings / (double)count;
}
