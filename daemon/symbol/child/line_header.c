#include "symbol/child/line_header.h"

#include <dwarf.h>

#include "base/scope.h"
#include "symbol/child/must.h"

enum {
	MAX_FILES = 1 << 20
};

struct header_reader {
	const struct dwarf_image *image;
	struct cursor bytes;
	size_t offset_size;
};

static void add_file(struct header_reader *reader, struct line_files *files, struct line_file file)
{
	if (files->count >= MAX_FILES)
		cursor_fail(&reader->bytes);
	else
		must_have_memory(array_push(files, file));
}

static void read_old_tables(struct header_reader *reader, struct line_header *header,
                            const char *unit_directory)
{
	const char *name;

	add_file(reader, &header->directories, (struct line_file){ unit_directory ?: "" });
	while (*(name = cursor_text(&reader->bytes)))
		add_file(reader, &header->directories, (struct line_file){ name });

	add_file(reader, &header->files, (struct line_file){ "" });
	while (*(name = cursor_text(&reader->bytes))) {
		add_file(reader, &header->files, (struct line_file){ name, cursor_uleb128(&reader->bytes) });
		cursor_uleb128(&reader->bytes); /* the time */
		cursor_uleb128(&reader->bytes); /* the size */
	}
}

static const char *read_text(struct header_reader *reader, uint64_t form)
{
	if (form == DW_FORM_string)
		return cursor_text(&reader->bytes);

	struct cursor texts =
		dwarf_image_section(reader->image, form == DW_FORM_strp ? DWARF_STR : DWARF_LINE_STR);
	cursor_bytes(&texts, cursor_number(&reader->bytes, reader->offset_size));
	return cursor_text(&texts);
}

static uint64_t read_number(struct cursor *bytes, uint64_t form)
{
	switch (form) {
	case DW_FORM_udata:
		return cursor_uleb128(bytes);
	case DW_FORM_data1:
		return cursor_u8(bytes);
	case DW_FORM_data2:
		return cursor_u16(bytes);
	case DW_FORM_data4:
		return cursor_u32(bytes);
	case DW_FORM_data8:
		return cursor_u64(bytes);
	case DW_FORM_data16:
		cursor_bytes(bytes, 16);
		return 0;
	case DW_FORM_block:
		cursor_bytes(bytes, cursor_uleb128(bytes));
		return 0;
	default:
		cursor_fail(bytes);
		return 0;
	}
}

/* DWARF 5 describes the fields of a table's entries before it lists them. */
static void read_table(struct header_reader *reader, struct line_files *files)
{
	uint8_t field_count = cursor_u8(&reader->bytes);
	const struct cursor fields = reader->bytes;

	for (int i = 0; i < 2 * field_count; i++)
		cursor_uleb128(&reader->bytes);
	for (uint64_t count = cursor_uleb128(&reader->bytes); count && !reader->bytes.overrun; count--) {
		struct line_file file = { "" };
		struct cursor field = fields;

		for (int i = 0; i < field_count; i++) {
			uint64_t content = cursor_uleb128(&field), form = cursor_uleb128(&field);
			bool is_text =
				form == DW_FORM_string || form == DW_FORM_strp || form == DW_FORM_line_strp;
			const char *text = is_text ? read_text(reader, form) : "";
			uint64_t number = is_text ? 0 : read_number(&reader->bytes, form);

			if (content == DW_LNCT_path)
				file.name = text;
			else if (content == DW_LNCT_directory_index)
				file.directory = number;
		}
		add_file(reader, files, file);
	}
}

int line_header_read(struct line_header *header, struct dwarf_image *image, uint64_t offset,
                     const char *unit_directory)
{
	struct cursor section = dwarf_image_section(image, DWARF_LINE);
	struct header_reader reader = { image, .offset_size = 4 };

	cursor_bytes(&section, offset);
	dwarf_image_fetch(image, DWARF_LINE, offset, sizeof(uint32_t) + sizeof(uint64_t));

	uint64_t length = cursor_u32(&section);
	if (length == UINT32_MAX) {
		length = cursor_u64(&section);
		reader.offset_size = 8;
	}
	*header = (struct line_header){ .program = cursor_split(&section, length) };
	dwarf_image_fetch(image, DWARF_LINE, offset,
	                  sizeof(uint32_t) + sizeof(uint64_t) + header->program.left);
	header->version = cursor_u16(&header->program);
	if (header->version >= 5)
		cursor_bytes(&header->program, 2); /* the sizes of addresses and of segment selectors */
	reader.bytes = cursor_split(&header->program, cursor_number(&header->program, reader.offset_size));

	header->instruction_bytes = cursor_u8(&reader.bytes);
	cursor_bytes(&reader.bytes, header->version >= 4 ? 2 : 1); /* for VLIW, and for breakpoints */
	header->line_base = (int8_t)cursor_u8(&reader.bytes);
	header->line_range = cursor_u8(&reader.bytes);
	header->opcode_base = cursor_u8(&reader.bytes);
	if (header->version < 2 || header->version > 5 || !header->line_range || !header->opcode_base)
		return -EBADMSG;
	header->operand_counts = cursor_bytes(&reader.bytes, header->opcode_base - 1);

	if (header->version < 5) {
		read_old_tables(&reader, header, unit_directory);
	} else {
		read_table(&reader, &header->directories);
		read_table(&reader, &header->files);
	}
	return reader.bytes.overrun ? -EBADMSG : 0;
}

void line_header_done(struct line_header *header)
{
	array_done(&header->directories);
	array_done(&header->files);
}

/* An absolute part replaces what came before it. */
static void append_path(char *out, size_t capacity, const char *part)
{
	size_t length = part[0] == '/' ? 0 : strlen(out);

	while (length && part[0] == '.' && (part[1] == '/' || !part[1]))
		part += part[1] ? 2 : 1;
	if (part[0])
		snprintf(out + length, capacity - length, "%s%s", length && out[length - 1] != '/' ? "/" : "",
		         part);
}

void line_header_path(const struct line_header *header, uint64_t file, char *out, size_t capacity)
{
	const struct line_file *entry = file < header->files.count ? &header->files.items[file] : NULL;

	out[0] = '\0';
	if (!entry || !entry->name[0])
		return;
	/* Directory 0 is where the compiler ran, and the others may be relative to it. */
	if (entry->directory < header->directories.count) {
		append_path(out, capacity, header->directories.items[0].name);
		if (entry->directory > 0)
			append_path(out, capacity, header->directories.items[entry->directory].name);
	}
	append_path(out, capacity, entry->name);
}
