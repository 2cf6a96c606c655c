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
	for (const char *end = a + strnlen(a, 2 * (size_t)LONGEST_NAME); a < end; a++) {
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

void spelling_letters_of(const char *pattern, char ret[SPELLING_MAX_LETTERS + 1])
{
	size_t length = 0;

	for (; *pattern && length < SPELLING_MAX_LETTERS; pattern++)
		if (!strchr("*?[]\\", *pattern))
			ret[length++] = (char)tolower((unsigned char)*pattern);
	ret[length] = '\0';
}

size_t spelling_slips_within(const char *letters, const char *name)
{
	size_t column[SPELLING_MAX_LETTERS + 1], length = strlen(letters), fewest = length;

	for (size_t i = 0; i <= length; i++)
		column[i] = i;
	for (; *name; name++) {
		size_t diagonal = 0;

		for (size_t i = 1; i <= length; i++) {
			size_t substitution =
				diagonal + (letters[i - 1] != (char)tolower((unsigned char)*name));

			diagonal = column[i];
			column[i] = min(column[i], column[i - 1]) + 1;
			column[i] = min(column[i], substitution);
		}
		fewest = min(fewest, column[length]);
	}
	return fewest;
}
