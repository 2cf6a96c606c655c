/*
 * Functions are kept in blocks, by address. Each is stored as its distance from the previous one, its
 * size, how much of its name it shares with the previous one, and the rest of its name.
 */
#include "symbol/kallsyms.h"

#include "base/arith.h"
#include "base/cursor.h"
#include "base/scope.h"
#include "base/text.h"

#define NO_NAME UINT32_MAX

enum {
	BLOCK_FUNCTIONS = 64,
	MAX_SYMBOLS = 4 << 20,
	/* Where nothing says how long a function is, a page is all that it is trusted for. */
	UNKNOWN_EXTENT_BYTES = 4096,
};

struct raw_symbol {
	uint64_t address;
	uint32_t name; /* an offset; NO_NAME if it only ends the function before it */
	uint32_t max_size : 24;
	uint32_t rank : 8; /* of aliases, the lowest wins */
};

struct raw_table {
	ARRAY(struct raw_symbol) symbols;
	struct buffer names;
	bool sorted;
};

static int by_start(const void *a, const void *b)
{
	return compare(((const struct kernel_extent *)a)->start, ((const struct kernel_extent *)b)->start);
}

static int by_address(const void *a, const void *b)
{
	const struct raw_symbol *x = a, *y = b;

	return compare(x->address, y->address) ?: compare(x->name, y->name);
}

/* How far a function of a module, of "bpf", or of another owner in brackets can reach. */
static uint64_t reach_of(const struct kernel_extents *extents, uint64_t address, const char *owner)
{
	size_t low = 0, high = extents->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (extents->items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == 0)
		return UNKNOWN_EXTENT_BYTES;

	const struct kernel_extent *extent = &extents->items[low - 1];
	bool is_its_own = extent->module[0] ? text_equal(extent->module, owner) : extent->start == address;
	return is_its_own && address - extent->start < extent->size ? extent->size - (address - extent->start)
	                                                            : UNKNOWN_EXTENT_BYTES;
}

bool kallsyms_is_marker(const char *name)
{
	return name[0] == '_' &&
	       (text_after(name, "__pfx_") || text_after(name, "__cfi_") ||
	        text_ends_with(name, "_text_start") || text_ends_with(name, "_text_end") ||
	        text_equal(name, "_text") || text_equal(name, "_stext") || text_equal(name, "_sinittext") ||
	        text_equal(name, "_etext") || text_equal(name, "_einittext"));
}

static unsigned rank_of(const char *name)
{
	/* System calls without arguments share one address, and this is the entry that was taken. */
	if (text_after(name, "__ia32_"))
		return 2;
	return name[0] == '_' && !text_after(name, "__x64_");
}

/* "ffffffffc0001000 t name\t[module]\n" */
static int add_line(struct raw_table *raw, struct kallsyms *table, char *line,
                    const struct kernel_extents *extents)
{
	char *rest;
	struct raw_symbol symbol = { strtoull(line, &rest, 16), NO_NAME };

	if (!symbol.address || rest[0] != ' ' || !rest[1] || rest[2] != ' ')
		return 0;

	char type = rest[1], *name = rest + 3, *owner = name + strcspn(name, "\t\n");
	bool has_owner = text_after(owner, "\t[");
	size_t length = owner - name;
	*owner = '\0';
	if (has_owner) {
		owner += 2;
		owner[strcspn(owner, "]")] = '\0';
	} else if (text_equal(name, "_stext")) {
		table->text_start = symbol.address;
	} else if (text_equal(name, "_etext")) {
		table->text_end = symbol.address;
	}

	if (strchr("tTwW", type) && length && length < KERNEL_NAME_MAX_BYTES && !kallsyms_is_marker(name)) {
		symbol.name = raw->names.size;
		symbol.rank = rank_of(name);
		symbol.max_size = has_owner ? min(reach_of(extents, symbol.address, owner), MIB) : MIB;
		buffer_append(&raw->names, name, length + 1);
	}
	if (raw->symbols.count && raw->symbols.items[raw->symbols.count - 1].address > symbol.address)
		raw->sorted = false;
	return raw->symbols.count < MAX_SYMBOLS ? array_push(&raw->symbols, symbol) : -EFBIG;
}

struct packer {
	size_t count;
	uint64_t address;
	const char *name;
};

static int pack_function(struct kallsyms *table, struct packer *last, uint64_t address, uint64_t size,
                         const char *name)
{
	size_t shared = 0;

	if (last->count % BLOCK_FUNCTIONS == 0) {
		if (array_push(&table->blocks, (struct kallsyms_block){ address, table->packed.size }) < 0)
			return -ENOMEM;
		*last = (struct packer){ last->count, address, "" };
	}
	while (name[shared] && name[shared] == last->name[shared])
		shared++;
	buffer_append_uleb128(&table->packed, address - last->address);
	buffer_append_uleb128(&table->packed, size);
	buffer_append_uleb128(&table->packed, shared);
	buffer_append(&table->packed, name + shared, strlen(name + shared) + 1);
	*last = (struct packer){ last->count + 1, address, name };
	return table->packed.failed ? -ENOMEM : 0;
}

static int pack(struct kallsyms *table, const struct raw_table *raw)
{
	const struct raw_symbol *symbols = raw->symbols.items;
	struct packer last = { 0, 0, "" };
	int r = 0;

	for (size_t i = 0, count = raw->symbols.count; i < count && r == 0;) {
		const struct raw_symbol *best = NULL;
		uint64_t address = symbols[i].address;

		for (; i < count && symbols[i].address == address; i++)
			if (symbols[i].name != NO_NAME && (!best || symbols[i].rank < best->rank))
				best = &symbols[i];
		if (!best)
			continue;

		uint64_t to_next = i < count ? symbols[i].address - address : UINT64_MAX;
		r = pack_function(table, &last, address, min(to_next, (uint64_t)best->max_size),
		                  buffer_text(&raw->names) + best->name);
	}
	return r;
}

static void raw_table_done(struct raw_table *raw)
{
	array_done(&raw->symbols);
	buffer_done(&raw->names);
}

int kallsyms_read(struct kallsyms *table, FILE *file, struct kernel_extents *extents)
{
	scoped_value(raw_table_done) struct raw_table raw = { .sorted = true };
	char line[2 * KERNEL_NAME_MAX_BYTES];
	int r = 0;

	array_sort(extents, by_start);
	for (size_t lines = 0; r == 0 && fgets_unlocked(line, sizeof(line), file); lines++) {
		r = add_line(&raw, table, line, extents);
		/* Per-CPU variables at zero may come first, but not this many. */
		if (lines > 4096 && raw.symbols.count == 0)
			break;
	}
	if (r < 0 || raw.names.failed)
		return r ?: -ENOMEM;
	if (raw.symbols.count == 0)
		return -EPERM;
	if (!raw.sorted)
		array_sort(&raw.symbols, by_address);
	return pack(table, &raw);
}

void kallsyms_done(struct kallsyms *table)
{
	array_done(&table->blocks);
	buffer_done(&table->packed);
	*table = (struct kallsyms){ 0 };
}

bool kallsyms_find(const struct kallsyms *table, uint64_t address, char name[KERNEL_NAME_MAX_BYTES])
{
	size_t low = 0, high = table->blocks.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (table->blocks.items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == 0)
		return false;

	const struct kallsyms_block *block = &table->blocks.items[low - 1];
	struct cursor packed =
		cursor_over(table->packed.bytes + block->offset, table->packed.size - block->offset);
	uint64_t start = block->start;
	for (int i = 0; i < BLOCK_FUNCTIONS && packed.left; i++) {
		start += cursor_uleb128(&packed);

		uint64_t size = cursor_uleb128(&packed), shared = cursor_uleb128(&packed);
		const char *rest = cursor_text(&packed);
		memcpy(name + shared, rest, strlen(rest) + 1);
		if (address - start < size)
			return true;
	}
	return false;
}
