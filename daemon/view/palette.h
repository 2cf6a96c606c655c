/* The colours of flame graphs: by language where that is known, else by kind of code. */
#pragma once

#include "view/groups.h"

enum {
	PALETTE_SIZE = FRAME_MARKER + LANGUAGE_COUNT
};

/* Each has several shades, so that neighbours differ. All are light, for black text. */
struct paint {
	const char *svg[4];
	uint8_t terminal[2]; /* of the 256 colours */
};

/* These are indexes below PALETTE_SIZE. */
unsigned palette_index(const struct group *group);
const struct paint *palette_paint(unsigned index);
const char *palette_title(unsigned index);
