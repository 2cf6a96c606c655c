#include "runtime/hotspot/method.h"

#include "base/arith.h"
#include "base/array.h"
#include "base/hash.h"
#include "base/scope.h"
#include "base/text.h"

enum {
	MAX_SYMBOL_BYTES = 1024,
	MAX_LINES = 8192,
	HAS_LINE_TABLE = 1, /* among a ConstMethod's flags */
	LONG_PAIR = 0xff,   /* in a line table, two signed numbers follow it */
	MAX_PAIR_BYTES = 11,
};

typedef ARRAY(struct jvm_line) line_array;

struct symbols {
	char class[MAX_SYMBOL_BYTES], method[MAX_SYMBOL_BYTES], file[MAX_SYMBOL_BYTES];
};

/* Fails the reader on what cannot be a name. */
static void read_symbol(struct jvm_reader *reader, const struct jvm_layout *layout, uint64_t symbol,
                        char text[MAX_SYMBOL_BYTES])
{
	size_t length = min(jvm_read_field(reader, symbol, layout->symbol.length), MAX_SYMBOL_BYTES - 1U);

	jvm_read(reader, symbol + layout->symbol.body.offset, text, length);
	text[length] = '\0';
	reader->failed |= !length || symbol % sizeof(uint32_t);
	for (size_t i = 0; i < length; i++)
		reader->failed |= (uint8_t)text[i] < ' ';
}

static void read_constant(struct jvm_reader *reader, const struct jvm_layout *layout, uint64_t pool,
                          uint64_t index, char text[MAX_SYMBOL_BYTES])
{
	reader->failed |= !index || index >= jvm_read_field(reader, pool, layout->pool.length);
	read_symbol(reader, layout,
	            jvm_read_word(reader, pool + layout->bytes.constant_pool + index * sizeof(uint64_t)),
	            text);
}

static void read_symbols(struct jvm_reader *reader, const struct jvm_layout *layout, uint64_t const_method,
                         struct symbols *symbols)
{
	uint64_t pool = jvm_read_field(reader, const_method, layout->method.constants);
	uint64_t class = jvm_read_field(reader, pool, layout->pool.holder);
	uint64_t file_index = jvm_read_field(reader, pool, layout->pool.file_index)
	                              ?: jvm_read_field(reader, class, layout->class.file_index);

	read_symbol(reader, layout, jvm_read_field(reader, class, layout->class.name), symbols->class);
	read_constant(reader, layout, pool, jvm_read_field(reader, const_method, layout->method.name_index),
	              symbols->method);
	if (reader->failed)
		return;

	/* The class may have been compiled without it, and the method may have been made up by the JVM. */
	read_constant(reader, layout, pool, file_index, symbols->file);
	if (reader->failed)
		symbols->file[0] = '\0';
	reader->failed = reader->lost;
}

static uint32_t zigzag(uint32_t number)
{
	return number >> 1 ^ -(number & 1);
}

/* Each pair is the difference from the one before. Returns false if the table is not whole. */
static bool read_lines(struct jvm_reader *reader, unsigned release, uint64_t address, line_array *lines)
{
	for (struct jvm_line at = { 0 }; lines->count < MAX_LINES;) {
		uint8_t bytes[MAX_PAIR_BYTES], first = jvm_read_number(reader, address++, 1);

		if (!first)
			return !reader->failed;
		if (first == LONG_PAIR) {
			struct cursor pair = cursor_over(bytes, sizeof(bytes));

			jvm_read(reader, address, bytes, sizeof(bytes));
			at.bytecode_index += zigzag(jvm_unsigned5(&pair, release));
			at.line += zigzag(jvm_unsigned5(&pair, release));
			if (pair.overrun)
				return false;
			address += sizeof(bytes) - pair.left;
		} else {
			at.bytecode_index += first >> 3;
			at.line += first & 7;
		}
		if (array_push(lines, at) < 0)
			return false;
	}
	return false;
}

/* The address and serial number in a generated class's name would differ from one run to the next. */
static void drop_generated_suffix(char *class)
{
	static const char LAMBDA[] = "$$Lambda";
	char *address = strstr(class, "+0x"), *lambda = strstr(class, LAMBDA);

	if (address)
		*address = '\0';
	if (!lambda)
		return;

	char *serial = lambda + strlen(LAMBDA);
	if (!serial[strspn(serial, "$0123456789")])
		*serial = '\0';
}

static struct jvm_method *assemble(struct symbols *symbols, const line_array *lines)
{
	drop_generated_suffix(symbols->class);

	bool is_in_package = symbols->file[0] && !strchr(symbols->file, '/');
	int package_bytes = is_in_package ? (int)(path_base_name(symbols->class) - symbols->class) : 0;
	size_t name_bytes = strlen(symbols->class) + strlen(symbols->method) + 2;
	size_t file_bytes = package_bytes + strlen(symbols->file) + 1;
	size_t bytes =
		sizeof(struct jvm_method) + lines->count * sizeof(struct jvm_line) + name_bytes + file_bytes;
	struct jvm_method *method = calloc(1, bytes);
	if (!method)
		return NULL;

	char *name = (char *)(method->lines + lines->count), *file = name + name_bytes;
	array_each(line, lines)
		method->lines[method->line_count++] = *line;
	stpcpy(stpcpy(stpcpy(name, symbols->class), "."), symbols->method);
	stpcpy(mempcpy(file, symbols->class, package_bytes), symbols->file);
	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '.';
	text_make_utf8(name);
	text_make_utf8(file);
	method->bytes = bytes;
	method->name = name;
	method->file = file;
	return method;
}

struct jvm_method *jvm_method_read(struct jvm_reader *reader, const struct jvm_layout *layout,
                                   uint64_t address)
{
	uint64_t const_method = jvm_read_field(reader, address, layout->method.const_method);
	uint64_t start = const_method + layout->bytes.const_method;
	uint64_t end = start + jvm_read_field(reader, const_method, layout->method.code_size);
	scoped(array) line_array lines = { 0 };
	struct symbols symbols;

	read_symbols(reader, layout, const_method, &symbols);
	if (reader->failed || (address | const_method) % sizeof(uint64_t))
		return NULL;
	if (jvm_read_field(reader, const_method, layout->method.flags) & HAS_LINE_TABLE &&
	    !read_lines(reader, layout->release, end, &lines))
		lines.count = 0;

	struct jvm_method *method = reader->failed ? NULL : assemble(&symbols, &lines);
	if (!method)
		return NULL;
	method->address = address;
	method->bytecodes = (struct jvm_range){ start, end };
	method->identity =
		hash_bytes(method->lines, method->bytes - offsetof(struct jvm_method, lines)) ^ end;
	return method;
}

/* The table is in the compiler's order, which need not be that of the bytecodes. */
uint32_t jvm_method_line(const struct jvm_method *method, uint64_t bytecode_index)
{
	struct jvm_line best = { 0 };

	for (const struct jvm_line *line = method->lines; line < method->lines + method->line_count; line++) {
		if (line->bytecode_index == bytecode_index)
			return line->line;
		if (line->bytecode_index < bytecode_index && line->bytecode_index >= best.bytecode_index)
			best = *line;
	}
	return best.line;
}

uint32_t jvm_method_first_line(const struct jvm_method *method)
{
	return jvm_method_line(method, 0);
}
