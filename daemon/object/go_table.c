#include "object/go_table.h"

#include <stdlib.h>

#include "base/arith.h"
#include "base/cursor.h"
#include "object/buffered_source.h"
#include "object/go_module.h"
#include "object/machine.h"

#define ABSENT UINT32_MAX

enum {
	BLOCK_ENTRIES = 128, /* of the directory, for each one that is kept in memory */
	PIECE_BYTES = 256,   /* of texts and PC-value tables, in one read */
	MAX_PC_VALUE_BYTES = 1024 * 1024,
	MAX_PAIR_BYTES = 10,

	/* runtime._func */
	RECORD_BYTES_1_18 = 40,
	RECORD_BYTES_1_20 = 44,
	RECORD_TAIL_BYTES = 4, /* ID, flags, padding and the number of funcdata */
	FLAG_TOP_FRAME = 1,
	FLAG_SP_WRITE = 2,
	FLAG_ASSEMBLY = 4,
	PCDATA_INLINE_INDEX = 2,
	FUNCDATA_INLINE_TREE = 3,

	/* runtime.inlinedCall */
	INLINED_BYTES_1_18 = 20,
	INLINED_BYTES_1_20 = 16,

	MAX_RUNTIME_FUNCTIONS = 8192,
	MAX_SOUGHT_NAME_BYTES = 64,

	LOWEST_WRAPPER_ID = 20,
	WRAPPER_SEARCH_BYTES = 256 * 1024,
};

struct go_table {
	struct go_module module;
	struct go_build_info build_info;
	int wrapper_id; /* -1 if it is not known */
	uint32_t text_size;
	size_t block_count;
	uint32_t block_entries[]; /* the entry of the first function of each block */
};

static int read_part(const struct source *source, const struct file_range *part, uint64_t offset, void *bytes,
                     size_t size)
{
	if (!range_fits(offset, size, part->size))
		return -EBADMSG;
	return source_fetch(source, part->offset + offset, bytes, size);
}

/* Reads up to `capacity` bytes, fewer at the end of the part. Returns how many, which is never 0. */
static int read_piece(const struct source *source, const struct file_range *part, uint64_t offset,
                      void *bytes, size_t capacity)
{
	if (offset >= part->size)
		return -EBADMSG;
	size_t size = min(part->size - offset, capacity);
	int r = source_fetch(source, part->offset + offset, bytes, size);
	return r < 0 ? r : (int)size;
}

static size_t record_bytes(const struct go_table *table)
{
	return table->module.format == GO_FORMAT_1_18 ? RECORD_BYTES_1_18 : RECORD_BYTES_1_20;
}

static int index_directory(struct go_table *table, const struct go_directory_entry *directory)
{
	size_t count = table->module.function_count;

	for (size_t i = 0; i < count; i++) {
		if (directory[i].entry > directory[i + 1].entry)
			return -EBADMSG;
		if (i % BLOCK_ENTRIES == 0)
			table->block_entries[table->block_count++] = directory[i].entry;
	}
	table->text_size = directory[count].entry;
	return 0;
}

/*
 * The IDs of special functions are renumbered from release to release, but that of wrappers is
 * always the highest, and the runtime, which comes first, has wrappers.
 */
static int find_wrapper_id(struct go_table *table, const struct source *source,
                           const struct go_directory_entry *directory)
{
	scoped(free) uint8_t *records = malloc(WRAPPER_SEARCH_BYTES);
	uint32_t start = directory[0].record_offset;

	if (!records)
		return -ENOMEM;
	int size = read_piece(source, &table->module.functions, start, records, WRAPPER_SEARCH_BYTES);
	if (size < 0)
		return size;

	table->wrapper_id = -1;
	for (size_t i = 0; i < table->module.function_count; i++) {
		uint64_t at = (uint64_t)directory[i].record_offset - start;

		if (!range_fits(at, record_bytes(table), size))
			break;
		int id = records[at + record_bytes(table) - RECORD_TAIL_BYTES];
		if (id >= LOWEST_WRAPPER_ID)
			table->wrapper_id = max(table->wrapper_id, id);
	}
	return 0;
}

static int load(const struct go_image *image, const struct go_build_info *build_info, struct go_table **ret)
{
	struct go_module module;

	int r = go_module_find(image, &module);
	if (r < 0)
		return r == -ENOENT ? -EBADMSG : r;

	size_t size = (module.function_count + 1) * sizeof(struct go_directory_entry);
	size_t blocks = module.function_count / BLOCK_ENTRIES + 1;
	scoped(free) struct go_directory_entry *directory = malloc(size);
	scoped(go_table_free) struct go_table *table = calloc(1, sizeof(*table) + blocks * sizeof(uint32_t));
	if (!directory || !table)
		return -ENOMEM;
	table->module = module;
	table->build_info = *build_info;

	r = read_part(image->source, &module.functions, 0, directory, size);
	if (r == 0)
		r = index_directory(table, directory);
	if (r == 0)
		r = find_wrapper_id(table, image->source, directory);
	if (r == 0)
		*ret = take(table);
	return r;
}

int go_table_new(const struct elf_headers *headers, const struct source *source, struct go_table **ret)
{
	struct go_build_info build_info;
	struct go_image image;

	if (go_image_open(headers, source, &image) < 0)
		return -ENOENT;
	int r = go_build_info_read(&image, &build_info);
	if (r == -ENOTSUP || (r < 0 && !image.table_offset))
		return -ENOENT;
	return load(&image, &build_info, ret);
}

void go_table_free(struct go_table *table)
{
	free(table);
}

const struct go_build_info *go_table_build_info(const struct go_table *table)
{
	return &table->build_info;
}

bool go_table_covers(const struct go_table *table, uint64_t address)
{
	uint64_t offset = address - table->module.text_address;

	return offset >= table->block_entries[0] && offset < table->text_size;
}

struct function_extent go_table_extent(const struct go_table *table)
{
	return (struct function_extent){ table->module.text_address + table->block_entries[0],
		                         table->module.text_address + table->text_size };
}

struct file_range go_table_unwind_range(const struct go_table *table)
{
	const struct go_module *module = &table->module;

	return (struct file_range){ module->pc_values.offset,
		                    module->pc_values.size + module->functions.size };
}

/* Gives the directory's entry for a covered address, and the one after it. */
static int search_directory(const struct go_table *table, const struct source *source, uint32_t offset,
                            struct go_directory_entry ret[2])
{
	struct go_directory_entry block[BLOCK_ENTRIES + 1];
	size_t low = 0, high = table->block_count;

	while (high - low > 1) {
		size_t middle = (low + high) / 2;

		if (table->block_entries[middle] <= offset)
			low = middle;
		else
			high = middle;
	}

	size_t first = low * BLOCK_ENTRIES;
	size_t count = min(table->module.function_count - first, (size_t)BLOCK_ENTRIES);
	int r = read_part(source, &table->module.functions, first * sizeof(*block), block,
	                  (count + 1) * sizeof(*block));
	if (r < 0)
		return r;
	for (size_t i = 0; i < count; i++) {
		if (block[i].entry <= offset && offset < block[i + 1].entry) {
			memcpy(ret, &block[i], 2 * sizeof(*block));
			return 0;
		}
	}
	return -EBADMSG;
}

static uint32_t list_item(struct cursor list, size_t index, uint32_t absent)
{
	cursor_bytes(&list, index * sizeof(uint32_t));
	uint32_t item = cursor_u32(&list);
	return list.overrun ? absent : item;
}

static int parse_record(const struct go_table *table, struct cursor *record, struct go_function *function)
{
	uint32_t entry = cursor_u32(record);

	function->name = cursor_u32(record);
	cursor_bytes(record, 2 * sizeof(uint32_t)); /* the arguments' size and the call of deferreturn */
	function->frame_sizes = cursor_u32(record);
	function->files = cursor_u32(record);
	function->lines = cursor_u32(record);
	uint64_t pcdata_count = cursor_u32(record);
	function->unit = cursor_u32(record);
	function->start_line = table->module.format == GO_FORMAT_1_18 ? 0 : cursor_u32(record);
	uint8_t id = cursor_u8(record);
	uint8_t flags = cursor_u8(record);
	cursor_u8(record);
	uint64_t funcdata_count = cursor_u8(record);
	struct cursor pcdata = cursor_split(record, pcdata_count * sizeof(uint32_t));
	struct cursor funcdata = cursor_split(record, funcdata_count * sizeof(uint32_t));

	if (record->overrun || table->module.text_address + entry != function->entry)
		return -EBADMSG;
	function->is_outermost = flags & FLAG_TOP_FRAME;
	function->writes_sp = flags & FLAG_SP_WRITE;
	function->is_wrapper = id == table->wrapper_id;
	function->is_special = (flags & FLAG_ASSEMBLY) || (id && !function->is_wrapper);
	function->inline_indexes = list_item(pcdata, PCDATA_INLINE_INDEX, 0);
	function->inline_tree = list_item(funcdata, FUNCDATA_INLINE_TREE, ABSENT);
	return function->frame_sizes ? 0 : -ENOENT;
}

int go_function_find(const struct go_table *table, const struct source *source, uint64_t address,
                     struct go_function *ret)
{
	const struct go_module *module = &table->module;
	struct go_directory_entry found[2];
	uint8_t bytes[PIECE_BYTES];

	if (!go_table_covers(table, address))
		return -ENOENT;
	int r = search_directory(table, source, address - module->text_address, found);
	if (r < 0)
		return r;
	int size = read_piece(source, &module->functions, found[0].record_offset, bytes, sizeof(bytes));
	if (size < 0)
		return size;

	struct cursor record = cursor_over(bytes, size);
	*ret = (struct go_function){ .entry = module->text_address + found[0].entry,
		                     .end = module->text_address + found[1].entry };
	return parse_record(table, &record, ret);
}

/*
 * A PC-value table is pairs of varints: a zigzag change of the value, which starts at -1, and the
 * length of code for which it then holds. A change of 0 after the first pair ends it.
 */
static int walk_runs(const struct go_table *table, const struct source *source,
                     const struct go_function *function, uint32_t start, uint64_t address, int32_t *highest,
                     struct go_run *ret)
{
	struct go_run run = { .end = function->entry, .value = -1 };
	uint8_t bytes[PIECE_BYTES];

	if (!start)
		return -ENOENT;
	for (uint64_t used = 0; used < MAX_PC_VALUE_BYTES;) {
		int size = read_piece(source, &table->module.pc_values, start + used, bytes, sizeof(bytes));
		if (size < 0)
			return size;

		struct cursor pairs = cursor_over(bytes, size);
		do {
			uint32_t change = cursor_uleb128(&pairs);
			if (!change && !pairs.overrun && run.end != function->entry)
				return -ENOENT;
			run.value = (int32_t)((uint32_t)run.value + ((change >> 1) ^ -(change & 1)));
			run.start = run.end;
			run.end += (uint32_t)cursor_uleb128(&pairs) * (uint64_t)MACHINE_INSTRUCTION_ALIGNMENT;
			if (pairs.overrun)
				return -EBADMSG;
			*highest = max(*highest, run.value);
			if (address < run.end) {
				*ret = run;
				return 0;
			}
		} while (pairs.left >= MAX_PAIR_BYTES);
		used += size - pairs.left;
	}
	return -EBADMSG;
}

static int find_run(const struct go_table *table, const struct source *source,
                    const struct go_function *function, uint32_t start, uint64_t address, struct go_run *ret)
{
	return walk_runs(table, source, function, start, address, &(int32_t){ 0 }, ret);
}

int go_function_frame_size(const struct go_table *table, const struct source *source,
                           const struct go_function *function, uint64_t address, struct go_run *ret)
{
	return find_run(table, source, function, function->frame_sizes, address, ret);
}

/* Fills in the call, but for its address, and gives the address of the place that it was made from. */
static int read_inlined(const struct go_table *table, const struct source *source,
                        const struct go_function *function, uint64_t index, struct go_call *call,
                        uint64_t *ret_site)
{
	bool is_old = table->module.format == GO_FORMAT_1_18;
	size_t size = is_old ? INLINED_BYTES_1_18 : INLINED_BYTES_1_20;
	uint8_t bytes[INLINED_BYTES_1_18];

	int r = read_part(source, &table->module.function_data, function->inline_tree + index * size, bytes,
	                  size);
	if (r < 0)
		return r;

	struct cursor record = cursor_over(bytes, size);
	cursor_bytes(&record, is_old ? 2 : 0); /* the parent's index */
	call->is_wrapper = cursor_u8(&record) == table->wrapper_id;
	cursor_bytes(&record, is_old ? 9 : 3); /* padding; and the site's file and line */
	call->name = cursor_u32(&record);
	*ret_site = function->entry + cursor_u32(&record);
	call->start_line = is_old ? 0 : cursor_u32(&record);
	return *ret_site < function->end ? 0 : -EBADMSG;
}

int go_function_calls(const struct go_table *table, const struct source *source,
                      const struct go_function *function, uint64_t address,
                      struct go_call calls[GO_MAX_CALLS])
{
	for (int count = 0; count < GO_MAX_CALLS; count++) {
		struct go_run index = { .value = -1 };

		int r = find_run(table, source, function, function->inline_indexes, address, &index);
		if (r < 0 && r != -ENOENT)
			return r;
		calls[count] = (struct go_call){ address, function->name, function->start_line,
			                         function->is_wrapper };
		if (index.value < 0 || function->inline_tree == ABSENT)
			return count + 1;
		r = read_inlined(table, source, function, index.value, &calls[count], &address);
		if (r < 0)
			return r;
	}
	return -EBADMSG;
}

int go_function_each_inlined(const struct go_table *table, const struct source *source,
                             const struct go_function *function,
                             void (*visit)(void *context, const struct go_call *call), void *context)
{
	int32_t highest = -1;
	struct go_run last;

	int r = walk_runs(table, source, function, function->inline_indexes, function->end, &highest, &last);
	if (r < 0 && r != -ENOENT)
		return r;
	for (int64_t index = 0; index <= highest && function->inline_tree != ABSENT; index++) {
		struct go_call call = { 0 };

		r = read_inlined(table, source, function, index, &call, &call.address);
		if (r < 0)
			return r;
		visit(context, &call);
	}
	return 0;
}

int go_function_line(const struct go_table *table, const struct source *source,
                     const struct go_function *function, uint64_t address, uint32_t *ret)
{
	struct go_run line;

	int r = find_run(table, source, function, function->lines, address, &line);
	if (r == 0)
		*ret = max(line.value, 0);
	return r;
}

/* An offset into the middle of a text would give a plausible but wrong one, so it is refused. */
static int read_text(const struct source *source, const struct file_range *part, uint64_t offset, char *out,
                     size_t capacity)
{
	char before = '\0';

	int r = offset ? read_part(source, part, offset - 1, &before, 1) : 0;
	if (r < 0 || before)
		return r < 0 ? r : -EBADMSG;

	for (size_t used = 0; used < capacity; used += r) {
		r = read_piece(source, part, offset + used, out + used,
		               min(capacity - used, (size_t)PIECE_BYTES));
		if (r < 0)
			return r;
		if (memchr(out + used, '\0', r))
			return 0;
	}
	out[capacity - 1] = '\0';
	return 0;
}

int go_function_file(const struct go_table *table, const struct source *source,
                     const struct go_function *function, uint64_t address, char *out, size_t capacity)
{
	struct go_run file;
	uint32_t offset;

	int r = find_run(table, source, function, function->files, address, &file);
	if (r < 0 || file.value < 0)
		return r < 0 ? r : -ENOENT;
	r = read_part(source, &table->module.unit_files,
	              ((uint64_t)function->unit + file.value) * sizeof(offset), &offset, sizeof(offset));
	if (r < 0)
		return r;
	return offset == ABSENT ? -ENOENT : read_text(source, &table->module.files, offset, out, capacity);
}

int go_table_name(const struct go_table *table, const struct source *source, uint32_t name, char *out,
                  size_t capacity)
{
	return read_text(source, &table->module.names, name, out, capacity);
}

int go_table_find_runtime_functions(const struct go_table *table, const struct source *source,
                                    const char *const *names, size_t count, struct function_extent *ret)
{
	const struct go_module *module = &table->module;
	struct buffered_source directory, records, texts;

	buffered_source_init(&directory, source);
	buffered_source_init(&records, source);
	buffered_source_init(&texts, source);
	memset(ret, 0, count * sizeof(*ret));
	for (size_t i = 0; i < min(module->function_count, (uint32_t)MAX_RUNTIME_FUNCTIONS); i++) {
		struct go_directory_entry found[2];
		char name[MAX_SOUGHT_NAME_BYTES];
		uint32_t entry_and_name[2];

		int r = read_part(&directory.source, &module->functions, i * sizeof(*found), found, sizeof(found))
		                ?: read_part(&records.source, &module->functions, found[0].record_offset,
		                             entry_and_name, sizeof(entry_and_name))
		                ?: go_table_name(table, &texts.source, entry_and_name[1], name, sizeof(name));
		if (r == -EIO)
			return r;
		/* A wrapper of the same name comes later. */
		for (size_t k = 0; r == 0 && k < count; k++)
			if (!ret[k].end && strcmp(name, names[k]) == 0)
				ret[k] = (struct function_extent){ module->text_address + found[0].entry,
					                           module->text_address + found[1].entry };
	}
	return 0;
}
