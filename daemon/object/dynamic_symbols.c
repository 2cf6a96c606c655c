#include "object/dynamic_symbols.h"

#include <string.h>

#include "base/arith.h"

enum {
	MAX_DYNAMIC_ENTRIES = 1024,
	MAX_CHAIN_LENGTH = 4096,
	MAX_NAME_BYTES = 256,
};

struct lookup {
	const struct dynamic_symbols *table;
	const struct source *source;
	const char *name;
	struct object_symbol *found;
};

void dynamic_symbols_init(struct dynamic_symbols *table, const struct elf_headers *headers,
                          const struct segments *segments, const struct source *source)
{
	const Elf64_Phdr *dynamic = elf_headers_segment(headers, PT_DYNAMIC);
	Elf64_Dyn entries[MAX_DYNAMIC_ENTRIES];
	size_t count = dynamic && !headers->is_32_bit
	                       ? min(dynamic->p_filesz / sizeof(*entries), COUNT_OF(entries))
	                       : 0;

	*table = (struct dynamic_symbols){ 0 };
	if (!count || source_read(source, dynamic->p_offset, entries, count * sizeof(*entries)) < 0)
		return;
	for (const Elf64_Dyn *entry = entries; entry < entries + count && entry->d_tag != DT_NULL; entry++) {
		struct file_range rest = segments_rest(segments, entry->d_un.d_ptr);

		if (entry->d_tag == DT_SYMTAB)
			table->symbols = rest;
		else if (entry->d_tag == DT_STRTAB)
			table->names = rest;
		else if (entry->d_tag == DT_GNU_HASH)
			table->gnu_hash = rest;
		else if (entry->d_tag == DT_HASH)
			table->sysv_hash = rest;
	}
}

static int read_part(const struct lookup *lookup, struct file_range part, uint64_t offset, void *bytes,
                     size_t size)
{
	return range_fits(offset, size, part.size)
	               ? source_fetch(lookup->source, part.offset + offset, bytes, size)
	               : -ENOENT;
}

static int read_word(const struct lookup *lookup, struct file_range part, uint64_t index, uint32_t *ret)
{
	return read_part(lookup, part, index * sizeof(*ret), ret, sizeof(*ret));
}

/* Returns 1 if this is the symbol, 0 if not, or an error. */
static int try_symbol(const struct lookup *lookup, uint64_t index)
{
	char name[MAX_NAME_BYTES];
	size_t size = strlen(lookup->name) + 1;
	Elf64_Sym symbol;

	int r = read_part(lookup, lookup->table->symbols, index * sizeof(symbol), &symbol, sizeof(symbol));
	if (r < 0 || symbol.st_shndx == SHN_UNDEF || size > sizeof(name))
		return r;
	r = read_part(lookup, lookup->table->names, symbol.st_name, name, size);
	if (r < 0 || memcmp(name, lookup->name, size) != 0)
		return r == -ENOENT ? 0 : r;
	*lookup->found = (struct object_symbol){ symbol.st_value, symbol.st_size };
	return 1;
}

static int find_by_gnu_hash(const struct lookup *lookup)
{
	struct {
		uint32_t bucket_count, first_symbol, filter_words, filter_shift;
	} header;
	struct file_range part = lookup->table->gnu_hash;
	uint32_t hash = 5381, index = 0, link = 0;

	int r = read_part(lookup, part, 0, &header, sizeof(header));
	if (r < 0 || !header.bucket_count)
		return r;
	for (const uint8_t *next = (const uint8_t *)lookup->name; *next; next++)
		hash = hash * 33 + *next;

	uint64_t buckets_at = 4 + 2 * (uint64_t)header.filter_words,
		 chains_at = buckets_at + header.bucket_count;
	r = read_word(lookup, part, buckets_at + hash % header.bucket_count, &index);
	for (int tried = 0;
	     r == 0 && index && index >= header.first_symbol && !(link & 1) && tried < MAX_CHAIN_LENGTH;
	     tried++, index++) {
		r = read_word(lookup, part, chains_at + (index - header.first_symbol), &link);
		if (r == 0 && (link | 1) == (hash | 1))
			r = try_symbol(lookup, index);
	}
	return r;
}

static int find_by_sysv_hash(const struct lookup *lookup)
{
	struct file_range part = lookup->table->sysv_hash;
	uint32_t hash = 0, bucket_count, index = 0;

	int r = read_word(lookup, part, 0, &bucket_count);
	if (r < 0 || !bucket_count)
		return r;
	for (const uint8_t *next = (const uint8_t *)lookup->name; *next; next++) {
		hash = (hash << 4) + *next;
		hash = (hash ^ ((hash >> 24) & 0xf0)) & 0x0fffffff;
	}
	r = read_word(lookup, part, 2 + (uint64_t)(hash % bucket_count), &index);
	for (int tried = 0; r == 0 && index && tried < MAX_CHAIN_LENGTH; tried++)
		r = try_symbol(lookup, index)
		            ?: read_word(lookup, part, 2 + (uint64_t)bucket_count + index, &index);
	return r;
}

int dynamic_symbols_find(const struct dynamic_symbols *table, const struct source *source, const char *name,
                         struct object_symbol *ret)
{
	struct lookup lookup = { table, source, name, ret };
	int r = table->gnu_hash.size ? find_by_gnu_hash(&lookup) : find_by_sysv_hash(&lookup);

	return r > 0 ? 0 : r ?: -ENOENT;
}
