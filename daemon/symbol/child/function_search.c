#include "symbol/child/function_search.h"

#include "base/arith.h"
#include "base/text.h"
#include "symbol/child/demangle.h"
#include "symbol/child/must.h"
#include "symbol/child/probe_place.h"

#define MAX_CODE_BYTES MIB /* of one function, that are searched for jumps */
#define MAX_ENCODED_BYTES (REPLY_MAX_BYTES - MIB)

void function_search_init(struct function_search *search, struct cursor patterns, unsigned flags,
                          uint64_t base)
{
	search->flags = flags;
	search->base = base;
	for (const char *pattern; *(pattern = cursor_text(&patterns));)
		must_have_memory(name_patterns_add(&search->patterns, pattern, flags & QUERY_NEAR));
}

void function_search_done(struct function_search *search)
{
	name_patterns_done(&search->patterns);
	segments_done(&search->segments);
	intern_done(&search->seen);
	buffer_done(&search->encoded);
}

static bool is_new(struct function_search *search, const void *bytes, size_t size)
{
	uint32_t count = intern_count(&search->seen), number = intern_add(&search->seen, bytes, size);

	if (!number)
		exit_for_memory();
	return number > count;
}

static void add(struct function_search *search, const struct found_function *function)
{
	struct buffer *out = &search->encoded;
	size_t start = out->size;

	if (search->count == MAX_FOUND_FUNCTIONS || start > MAX_ENCODED_BYTES) {
		search->has_more = true;
		return;
	}
	buffer_append(out, function->name, strlen(function->name) + 1);
	buffer_append_uleb128(out, function->fitness);
	buffer_append_uleb128(out, function->patterns);
	buffer_append_uleb128(out, function->file_offset);
	buffer_append_uleb128(out, function->elf_address);
	buffer_append_uleb128(out, function->is_go);
	if (out->failed)
		exit_for_memory();
	if (is_new(search, out->bytes + start, out->size - start))
		search->count++;
	else
		buffer_truncate(out, start);
}

/* Returns a bit for each pattern that wants the function. */
static uint64_t match(struct function_search *search, const char *name, const char *system_name, bool is_go)
{
	if (search->patterns.count)
		return name_patterns_match(&search->patterns, name, system_name);
	if (search->go_table)
		return is_go && go_name_is_own(name, go_table_build_info(search->go_table)->module);
	return native_name_is_own(name);
}

static void add_placed(struct function_search *search, struct found_function function,
                       struct function_extent extent, bool is_go)
{
	const struct object_segment *segment = segments_find_code(&search->segments, extent.start);
	scoped(free) char *code = NULL;
	size_t skipped = 0;

	if (!segment)
		return;

	struct file_range rest = segments_rest(&search->segments, extent.start);
	uint64_t wanted = min(extent.end - extent.start, MAX_CODE_BYTES), size = min(wanted, rest.size);
	if (must_have_memory(elf_file_load(search->binary, rest.offset, size, size, &code)) < 0)
		return;
	function.fitness = probe_place_find(cursor_over(code, size), is_go, &skipped);
	if (function.fitness == FUNCTION_FIT) {
		function.file_offset = search->base + rest.offset + skipped;
		function.elf_address = extent.start + skipped;
		function.is_go = is_go;
	}
	add(search, &function);
}

static bool match_go(struct function_search *search, uint32_t name, char text[SYMBOL_TEXT_MAX_BYTES],
                     struct found_function *ret)
{
	if (go_table_name(search->go_table, elf_file_source(search->binary), name, text,
	                  SYMBOL_TEXT_MAX_BYTES) < 0)
		return false;
	*ret = (struct found_function){ text, FUNCTION_INLINED, match(search, text, text, true) };
	return ret->patterns;
}

static void visit_go_call(void *context, const struct go_call *call)
{
	struct function_search *search = context;
	struct found_function found;
	char text[SYMBOL_TEXT_MAX_BYTES];

	if (!call->is_wrapper && is_new(search, &call->name, sizeof(call->name)) &&
	    match_go(search, call->name, text, &found))
		add(search, &found);
}

/* A wrapper bears the name of the function that it calls, which would then count twice. */
static void search_go(struct function_search *search)
{
	const struct source *source = elf_file_source(search->binary);
	struct function_extent all = go_table_extent(search->go_table);
	char text[SYMBOL_TEXT_MAX_BYTES];

	for (uint64_t address = all.start; address < all.end;) {
		struct go_function function = { 0 };
		struct found_function found;
		int r = go_function_find(search->go_table, source, address, &function);

		if (function.end <= address)
			return;
		address = function.end;
		if (r == 0 && !function.is_wrapper && match_go(search, function.name, text, &found))
			add_placed(search, found, (struct function_extent){ function.entry, function.end },
			           true);
		if (r == 0 && search->flags & QUERY_INLINED)
			(void)go_function_each_inlined(search->go_table, source, &function, visit_go_call,
			                               search);
	}
}

void function_search_begin(struct function_search *search, const struct elf_file *binary,
                           const struct go_table *go_table)
{
	search->binary = binary;
	search->go_table = go_table;
	must_have_memory(segments_init(&search->segments, &binary->headers, elf_file_source(binary)->size));
	if (go_table)
		search_go(search);
}

/* A compiler's `.cold` part is jumped to. Its `.part` is what is left of a function whose start is inlined.
 */
void function_search_symbol(void *context, const struct function_symbol *symbol)
{
	struct function_search *search = context;
	struct go_function go_function;
	char name[SYMBOL_TEXT_MAX_BYTES];

	if (text_ends_with(symbol->name, ".cold") || strstr(symbol->name, ".cold.") ||
	    (search->go_table && go_function_find(search->go_table, elf_file_source(search->binary),
	                                          symbol->address, &go_function) == 0))
		return;
	demangle(symbol->name, name);

	struct found_function found = { name, symbol->is_indirect ? FUNCTION_INDIRECT : FUNCTION_INLINED,
		                        match(search, name, symbol->name, false) };
	if (found.patterns && (symbol->is_indirect || strstr(symbol->name, ".part.")))
		add(search, &found);
	else if (found.patterns)
		add_placed(search, found,
		           (struct function_extent){ symbol->address, symbol->address + symbol->size },
		           false);
}

void function_search_inlined(void *context, const char *system_name)
{
	struct function_search *search = context;
	char name[SYMBOL_TEXT_MAX_BYTES];

	if (!is_new(search, system_name, strlen(system_name) + 1))
		return;
	demangle(system_name, name);

	struct found_function found = { name, FUNCTION_INLINED, match(search, name, system_name, false) };
	if (found.patterns)
		add(search, &found);
}

void function_search_encode(struct function_search *search, struct buffer *out)
{
	array_each(pattern, &search->patterns)
		for (size_t i = 0; i < pattern->near_count && !pattern->has_matched; i++)
			add(search,
			    &(struct found_function){ pattern->near[i].name, FUNCTION_NEAR, pattern->bit });
	buffer_append_uleb128(out, search->has_more);
	buffer_append(out, search->encoded.bytes, search->encoded.size);
}
