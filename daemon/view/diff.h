/* What `everprof diff` prints. */
#pragma once

#include <stdio.h>

#include "view/comparison.h"

struct diff_view {
	const struct comparison *comparison;
	const char *titles[SIDE_COUNT];
	size_t limit; /* of rows; 0 is the default, and SIZE_MAX is no limit */
};

const char *normalize_name(enum normalize normalize);

int diff_print_text(FILE *out, const struct diff_view *view, struct error *err);
int diff_print_json(FILE *out, const struct diff_view *view, struct error *err);
