#include "object/cfi_record.h"

#include <dwarf.h>

#include "base/arith.h"

enum {
	HEAD_BYTES = 80 /* more than any record has ahead of its instructions */
};

/* The start of a record. */
struct head {
	uint8_t bytes[HEAD_BYTES];
	struct cursor fields; /* what follows the ID */
	enum cfi_record_kind kind;
	uint64_t position, end;
	uint64_t cie_position;
};

static uint64_t next_position(const struct head *head)
{
	return head->position + (head->fields.next - head->bytes);
}

static int read_head(const struct cfi_section *section, const struct source *source, uint64_t position,
                     struct head *head)
{
	if (position >= section->range.size)
		return -EBADMSG;
	size_t size = min(sizeof(head->bytes), section->range.size - position);
	int r = source_fetch(source, section->range.offset + position, head->bytes, size);
	if (r < 0)
		return r;

	struct cursor *fields = &head->fields;
	head->position = position;
	*fields = cursor_over(head->bytes, size);
	uint64_t length = cursor_u32(fields);
	bool is_wide = length == UINT32_MAX;
	if (is_wide)
		length = cursor_u64(fields);
	if (fields->overrun || !range_fits(next_position(head), length, section->range.size))
		return -EBADMSG;

	uint64_t id_position = next_position(head);
	head->end = id_position + length;
	head->kind = CFI_TERMINATOR;
	if (length == 0)
		return 0;

	fields->left = min(fields->left, length);
	uint64_t id = is_wide ? cursor_u64(fields) : cursor_u32(fields);
	uint64_t cie_id = !section->is_debug_frame ? 0 : is_wide ? UINT64_MAX : UINT32_MAX;
	head->kind = id == cie_id ? CFI_CIE : CFI_FDE;
	head->cie_position = section->is_debug_frame ? id : id_position - id;
	return fields->overrun ? -EBADMSG : 0;
}

int cfi_skip_record(const struct cfi_section *section, const struct source *source, uint64_t position,
                    uint64_t *ret_next)
{
	struct head head;
	int r = read_head(section, source, position, &head);

	if (r < 0)
		return r;
	*ret_next = head.end;
	return (int)head.kind;
}

static uint64_t read_encoded_number(struct cursor *cursor, uint8_t encoding, uint8_t pointer_size)
{
	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
		return cursor_number(cursor, pointer_size);
	case DW_EH_PE_uleb128:
		return cursor_uleb128(cursor);
	case DW_EH_PE_udata2:
		return cursor_u16(cursor);
	case DW_EH_PE_udata4:
		return cursor_u32(cursor);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_u64(cursor);
	case DW_EH_PE_sleb128:
		return cursor_sleb128(cursor);
	case DW_EH_PE_sdata2:
		return (int16_t)cursor_u16(cursor);
	case DW_EH_PE_sdata4:
		return (int32_t)cursor_u32(cursor);
	default:
		cursor_fail(cursor);
		return 0;
	}
}

uint64_t cfi_pointer(struct cursor *cursor, uint8_t encoding, uint8_t pointer_size, uint64_t elf_address)
{
	uint64_t value = read_encoded_number(cursor, encoding, pointer_size);

	if ((encoding & 0xf0) == DW_EH_PE_pcrel)
		value += elf_address;
	else if (encoding & 0xf0)
		cursor_fail(cursor);
	return pointer_size == 4 ? (uint32_t)value : value;
}

/* Each letter after the "z" says what comes next in the data. */
static int read_augmentation(const struct cfi_section *section, const char *letters, struct cursor data,
                             struct cie *cie)
{
	for (; *letters; letters++) {
		if (*letters == 'R')
			cie->pointer_encoding = cursor_u8(&data);
		else if (*letters == 'L')
			cursor_u8(&data);
		else if (*letters == 'P')
			read_encoded_number(&data, cursor_u8(&data), section->pointer_size);
		else if (*letters == 'S')
			cie->is_signal_frame = true;
		else
			break;
	}
	return data.overrun ? -EBADMSG : 0;
}

static int read_cie(const struct cfi_section *section, const struct source *source, uint64_t position,
                    struct cie *ret)
{
	struct cie cie = { .position = position };
	struct head head;
	int r = read_head(section, source, position, &head);

	if (r < 0)
		return r;
	struct cursor *fields = &head.fields;
	uint8_t version = cursor_u8(fields);
	const char *augmentation = cursor_text(fields);
	if (head.kind != CFI_CIE || (version != 1 && version != 3 && version != 4))
		return -EBADMSG;
	if (version == 4 && cursor_u16(fields) != section->pointer_size) /* and a segment size of 0 */
		return -EBADMSG;
	cie.code_alignment = cursor_uleb128(fields);
	cie.data_alignment = cursor_sleb128(fields);
	cie.return_register = version == 1 ? cursor_u8(fields) : cursor_uleb128(fields);

	cie.has_augmentation_data = augmentation[0] == 'z';
	if (cie.has_augmentation_data)
		r = read_augmentation(section, augmentation + 1, cursor_split(fields, cursor_uleb128(fields)),
		                      &cie);
	else if (augmentation[0] == 'S')
		cie.is_signal_frame = true;
	else if (augmentation[0])
		return -EBADMSG;
	if (r < 0 || fields->overrun)
		return -EBADMSG;
	cie.instructions = (struct cfi_span){ next_position(&head), head.end };
	*ret = cie;
	return 0;
}

int cfi_read_fde(const struct cfi_section *section, const struct source *source, uint64_t position,
                 struct fde *fde)
{
	struct head head;
	int r = read_head(section, source, position, &head);

	if (r < 0)
		return r;
	if (head.kind != CFI_FDE)
		return -EBADMSG;
	if (!fde->cie.instructions.end || fde->cie.position != head.cie_position) {
		r = read_cie(section, source, head.cie_position, &fde->cie);
		if (r < 0)
			return r;
	}

	struct cursor *fields = &head.fields;
	uint8_t encoding = fde->cie.pointer_encoding;
	uint64_t start = cfi_pointer(fields, encoding, section->pointer_size,
	                             section->elf_address + next_position(&head));
	uint64_t size = read_encoded_number(fields, encoding, section->pointer_size);
	if (fde->cie.has_augmentation_data)
		cursor_bytes(fields, cursor_uleb128(fields));
	if (fields->overrun)
		return -EBADMSG;
	fde->section = *section;
	fde->extent = (struct function_extent){ start, start + size };
	fde->instructions = (struct cfi_span){ next_position(&head), head.end };
	return 0;
}
