#include "base/spelling.h"

#include <ctype.h>

#include "base/arith.h"
#include "base/text.h"

enum {
	LONGEST_NAME = 64,
	FARTHEST_SLIP = 2,
};

static int fold(char letter)
{
	return letter == '-' ? '_' : tolower((unsigned char)letter);
}

static size_t edit_distance(const char *a, const char *b)
{
	size_t row[LONGEST_NAME + 1], length = strnlen(b, LONGEST_NAME);

	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (; *a; a++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= length; j++) {
			size_t substitution = diagonal + (fold(*a) != fold(b[j - 1]));

			diagonal = row[j];
			row[j] = min(row[j], row[j - 1]) + 1;
			row[j] = min(row[j], substitution);
		}
	}
	return row[length];
}

void spelling_consider(struct spelling *spelling, const char *name)
{
	size_t distance = edit_distance(spelling->given, name);

	if (distance > 1 && text_after(name, spelling->given))
		distance = 1;
	else if (distance > FARTHEST_SLIP && strstr(spelling->given, name))
		distance = FARTHEST_SLIP + 1;
	if (!spelling->nearest || distance < spelling->distance) {
		spelling->nearest = name;
		spelling->distance = distance;
	}
}

bool spelling_is_close(const struct spelling *spelling)
{
	return spelling->nearest && spelling->distance <= (strlen(spelling->given) > 4 ? FARTHEST_SLIP : 1);
}
