#include "symbol/child/plt.h"

#include "base/arith.h"
#include "base/cursor.h"
#include "base/scope.h"
#include "base/text.h"

enum {
	RELOCATIONS_AT_ONCE = 1024,
};

struct relocation {
	uint64_t symbol, addend;
};

static const Elf64_Shdr *stub_section_at(const struct elf_file *elf, uint64_t address)
{
	array_each(section, &elf->headers.sections) {
		const char *name = elf_file_section_name(elf, section);

		if (section->sh_type == SHT_PROGBITS && address - section->sh_addr < section->sh_size &&
		    (text_after(name, ".plt") || text_equal(name, ".iplt")))
			return section;
	}
	return NULL;
}

static bool find_in_section(const struct elf_file *elf, const Elf64_Shdr *section, uint64_t slot,
                            struct relocation *ret)
{
	uint8_t bytes[RELOCATIONS_AT_ONCE * sizeof(Elf64_Rela)];
	size_t word = elf->headers.is_32_bit ? 4 : 8;

	for (uint64_t at = 0; at < section->sh_size; at += sizeof(bytes)) {
		struct cursor rest = cursor_over(bytes, min(section->sh_size - at, sizeof(bytes)));

		if (elf_file_read(elf, section->sh_offset + at, bytes, rest.left) < 0)
			return false;
		while (rest.left) {
			uint64_t target = cursor_number(&rest, word), info = cursor_number(&rest, word);

			ret->symbol = elf->headers.is_32_bit ? ELF32_R_SYM(info) : ELF64_R_SYM(info);
			ret->addend = section->sh_type == SHT_RELA ? cursor_number(&rest, word) : 0;
			if (target == slot && !rest.overrun)
				return true;
		}
	}
	return false;
}

/* From the back, because the short table for the stubs follows the long one for data. */
static bool find_relocation(const struct elf_file *elf, uint64_t slot, struct relocation *ret)
{
	for (size_t i = elf->headers.sections.count; i-- > 0;) {
		const Elf64_Shdr *section = &elf->headers.sections.items[i];

		if ((section->sh_type == SHT_RELA || section->sh_type == SHT_REL) &&
		    section->sh_flags & SHF_ALLOC && find_in_section(elf, section, slot, ret))
			return true;
	}
	return false;
}

const char *plt_name(const struct elf_file *elf, const struct symbol_table *exports, uint64_t address,
                     struct found_lines *storage)
{
	const Elf64_Shdr *section = stub_section_at(elf, address);
	char imported[SYMBOL_TEXT_MAX_BYTES], name[SYMBOL_TEXT_MAX_BYTES];
	struct relocation relocation;
	Elf64_Sym symbol;
	uint64_t slot;

	if (!section || !plt_stub_slot(elf, section, address, &slot) ||
	    !find_relocation(elf, slot, &relocation))
		return NULL;

	const char *target = NULL;
	if (relocation.symbol == 0)
		target = symbol_table_find(exports, elf, relocation.addend, NULL, storage);
	else if (symbol_entries_read(elf, &exports->entries, relocation.symbol, 1, &symbol) == 0 &&
	         symbol_entries_name(elf, &exports->entries, symbol.st_name, imported, sizeof(imported)))
		target = imported;
	if (!target || !target[0])
		return NULL;
	snprintf(name, sizeof(name), "%s@plt", target);
	return found_lines_keep(storage, name);
}
