/* Telling a change from noise. */
#pragma once

#include <stddef.h>

/* A value with its variance, which is itself known from `freedom` degrees of freedom. NAN: unknown. */
struct estimate {
	double value, variance, freedom;
};

/* One run, or one part of a range. `variance` is that of `value` from sampling alone. */
struct observation {
	double value, variance, weight;
};

/*
 * The sum of the values over the sum of the weights. The variance comes from the spread between
 * the observations, and is never less than sampling explains.
 */
struct estimate estimate_ratio(const struct observation *observations, size_t count);

/* after - before, with Welch's degrees of freedom. */
struct estimate estimate_difference(struct estimate before, struct estimate after);

/* The chance of a value at least this far from 0, on either side, if the truth were 0. 1 if unknown. */
double estimate_p_value(struct estimate estimate);

/* Half the width of the 95% confidence interval. */
double estimate_margin(struct estimate estimate);

/*
 * The largest p-value that counts as a finding, such that `rate` of the findings are expected to be
 * false (Benjamini and Hochberg). Sorts the p-values.
 */
double discovery_threshold(double *p_values, size_t count, double rate);
