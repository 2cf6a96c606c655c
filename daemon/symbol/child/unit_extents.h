/* Where the units of a file's DWARF lie, if each can be read without the others. */
#pragma once

#include "base/array.h"
#include "base/cursor.h"

struct unit_extent {
	uint32_t info_offset, info_bytes;
	uint32_t abbrev_offset, abbrev_bytes;
};

typedef ARRAY(struct unit_extent) unit_extents;

/*
 * Lists all units in their order. Leaves the list empty if one may refer to another, as after dwz or
 * link-time optimisation, and for damage.
 */
void unit_extents_read(unit_extents *extents, struct cursor info, struct cursor abbrev);
