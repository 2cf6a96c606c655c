#include "symbol/child/symbol_table.h"

#include "base/arith.h"
#include "base/scope.h"
#include "base/text.h"
#include "symbol/child/must.h"

#define MAX_KEPT_NAMES_BYTES (1 * MIB)

/* A range's value is the symbol's rank above the offset of its name. */
enum {
	NAME_BITS = 29,
	MAX_ALIASES = 32,
};

enum rank {
	RANK_GLOBAL,
	RANK_WEAK,
	RANK_LOCAL,
	RANK_RESOLVER, /* an indirect function's symbol covers the code that picks it */
	RANK_WITHOUT_SIZE,
};

static enum rank rank_of(const Elf64_Sym *symbol)
{
	if (symbol->st_size == 0)
		return RANK_WITHOUT_SIZE;
	if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
		return RANK_RESOLVER;
	if (ELF64_ST_BIND(symbol->st_info) == STB_LOCAL)
		return RANK_LOCAL;
	return ELF64_ST_BIND(symbol->st_info) == STB_WEAK ? RANK_WEAK : RANK_GLOBAL;
}

static bool is_function(const struct elf_file *elf, const Elf64_Sym *symbol)
{
	unsigned type = ELF64_ST_TYPE(symbol->st_info);

	if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS || symbol->st_name == 0 ||
	    symbol->st_name >> NAME_BITS)
		return false;
	if (type == STT_FUNC || type == STT_GNU_IFUNC)
		return true;
	/* Assembly that has .size but no .type. */
	return type == STT_NOTYPE && symbol->st_size && symbol->st_shndx < elf->headers.sections.count &&
	       elf->headers.sections.items[symbol->st_shndx].sh_flags & SHF_EXECINSTR;
}

static int add_functions(struct symbol_table *table, const struct elf_file *elf)
{
	Elf64_Sym symbols[SYMBOL_ENTRIES_AT_ONCE];

	for (uint64_t first = 0; first < table->entries.count; first += COUNT_OF(symbols)) {
		size_t count = min(table->entries.count - first, COUNT_OF(symbols));

		if (symbol_entries_read(elf, &table->entries, first, count, symbols) < 0)
			return -EBADMSG;
		/* A symbol without a size vouches for its first byte only. */
		for (const Elf64_Sym *symbol = symbols; symbol < symbols + count; symbol++)
			if (is_function(elf, symbol))
				range_index_add(&table->functions, symbol->st_value,
				                symbol->st_value + (symbol->st_size ?: 1),
				                (uint32_t)rank_of(symbol) << NAME_BITS | symbol->st_name);
	}
	range_index_seal(&table->functions);
	return 0;
}

int symbol_table_load(struct symbol_table *table, const struct elf_file *elf, uint32_t type)
{
	int r = symbol_entries_find(elf, type, &table->entries) ?: add_functions(table, elf);

	if (r == 0 && (elf->memory.bytes || table->entries.names_size <= MAX_KEPT_NAMES_BYTES) &&
	    must_have_memory(elf_file_load(elf, table->entries.names_offset, table->entries.names_size,
	                                   UINT64_MAX, &table->names)) < 0)
		r = -EBADMSG;
	if (r < 0)
		symbol_table_done(table);
	return r;
}

void symbol_table_done(struct symbol_table *table)
{
	range_index_done(&table->functions);
	free(table->names);
	*table = (struct symbol_table){ 0 };
}

struct alias {
	char name[SYMBOL_TEXT_MAX_BYTES];
	enum rank rank;
	bool is_superseded; /* "name@VERSION", as opposed to the default "name@@VERSION" */
};

static bool read_alias(const struct symbol_table *table, const struct elf_file *elf,
                       const struct range *range, struct alias *ret)
{
	uint32_t offset = range->value & ((1U << NAME_BITS) - 1);

	if (table->names && offset < table->entries.names_size)
		snprintf(ret->name, sizeof(ret->name), "%s", table->names + offset);
	else if (!symbol_entries_name(elf, &table->entries, offset, ret->name, sizeof(ret->name)))
		return false;

	char *version = strchr(ret->name, '@');
	ret->rank = range->value >> NAME_BITS;
	ret->is_superseded = version && version[1] != '@';
	if (version)
		*version = '\0';
	return ret->name[0];
}

/* Negative if `a` is what a programmer would sooner call the function: read, not __libc_read. */
static int compare_aliases(const struct alias *a, const struct alias *b, const char *hint)
{
	return compare(a->rank >= RANK_RESOLVER, b->rank >= RANK_RESOLVER)
	               ?: compare(strspn(a->name, "_"), strspn(b->name, "_"))
	               ?: compare(text_equal(b->name, hint), text_equal(a->name, hint))
	               ?: compare(a->is_superseded, b->is_superseded)
	               ?: compare(a->rank == RANK_LOCAL, b->rank == RANK_LOCAL)
	               ?: compare(strlen(a->name), strlen(b->name))
	               ?: compare(a->rank, b->rank)
	                          ?: strcmp(a->name, b->name);
}

const char *symbol_table_find(const struct symbol_table *table, const struct elf_file *elf, uint64_t address,
                              const char *hint, struct found_lines *storage)
{
	const struct range *found = range_index_find(&table->functions, address);
	struct alias aliases[2], *best = NULL, *next = aliases;

	for (ptrdiff_t back = 0; found && back < MAX_ALIASES && back <= found - table->functions.items;
	     back++) {
		const struct range *range = found - back;

		if (range->start != found->start)
			break;
		if (address - range->start >= range->size || !read_alias(table, elf, range, next))
			continue;
		if (!best || compare_aliases(next, best, hint ?: "") < 0) {
			best = next;
			next = best == aliases ? aliases + 1 : aliases;
		}
	}
	return best ? found_lines_keep(storage, best->name) : NULL;
}
