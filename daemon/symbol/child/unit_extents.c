#include "symbol/child/unit_extents.h"

#include <dwarf.h>

#include "symbol/child/must.h"

enum {
	MAX_ABBREV_PASSES = 4 /* units may share a table, or the end of one */
};

static bool may_leave_unit(uint64_t form)
{
	return form == DW_FORM_ref_addr || form == DW_FORM_ref_sig8 || form == DW_FORM_indirect ||
	       form == DW_FORM_GNU_ref_alt || form == DW_FORM_ref_sup4 || form == DW_FORM_ref_sup8;
}

static void skip_attributes(struct cursor *table)
{
	for (uint64_t name = 1, form = 1; name || form;) {
		name = cursor_uleb128(table);
		form = cursor_uleb128(table);
		if (form == DW_FORM_implicit_const)
			cursor_sleb128(table);
		if (may_leave_unit(form))
			cursor_fail(table);
	}
}

/* Returns 0 for a table that will not do. */
static uint32_t table_bytes(struct cursor abbrev, uint64_t offset)
{
	cursor_bytes(&abbrev, offset);

	size_t left = abbrev.left;
	while (cursor_uleb128(&abbrev)) {
		cursor_uleb128(&abbrev); /* the tag */
		cursor_u8(&abbrev);      /* whether it has children */
		skip_attributes(&abbrev);
	}
	return abbrev.overrun ? 0 : left - abbrev.left;
}

/* Consumes a unit. Returns the offset of its abbreviations, or UINT64_MAX. */
static uint64_t pass_unit(struct cursor *info)
{
	uint64_t length = cursor_u32(info);
	size_t offset_size = length == UINT32_MAX ? 8 : 4;
	struct cursor unit = cursor_split(info, offset_size == 8 ? cursor_u64(info) : length);
	uint16_t version = cursor_u16(&unit);

	cursor_bytes(&unit, version == 5 ? 2 : 0); /* its type, and the size of addresses */

	uint64_t offset = cursor_number(&unit, offset_size);
	return unit.overrun || version < 2 || version > 5 ? UINT64_MAX : offset;
}

static bool list_units(unit_extents *extents, struct cursor info, struct cursor abbrev)
{
	const uint8_t *start = info.next;
	struct unit_extent extent = { 0 };

	for (uint64_t scanned_bytes = 0; info.left;) {
		extent.info_offset = info.next - start;

		uint64_t offset = pass_unit(&info);
		if (offset != extent.abbrev_offset || !extent.abbrev_bytes)
			scanned_bytes += extent.abbrev_bytes = table_bytes(abbrev, offset);
		if (!extent.abbrev_bytes || scanned_bytes > (uint64_t)MAX_ABBREV_PASSES * abbrev.left)
			return false;
		extent.abbrev_offset = offset;
		extent.info_bytes = info.next - start - extent.info_offset;
		must_have_memory(array_push(extents, extent));
	}
	return true;
}

void unit_extents_read(unit_extents *extents, struct cursor info, struct cursor abbrev)
{
	if (info.left > UINT32_MAX || abbrev.left > UINT32_MAX || !list_units(extents, info, abbrev))
		extents->count = 0;
}
