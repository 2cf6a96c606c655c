#include "runtime/v8/maglev.h"

#include "base/arith.h"

/* Relocation records. The modes count from DEOPT_SCRIPT_OFFSET. */
enum {
	STREAM_RELOCATIONS_AT = 16,
	TAG_BITS = 2,
	TAG_MASK = 3,
	LONG_RECORD = 3,
	SHORT_STEP_BITS = 6,
	MODE_SCRIPT_OFFSET = 0,
	MODE_INLINING,
	MODE_REASON,
	MODE_ID,
	MODE_NODE,
	MODE_LONG_STEP,
};

enum {
	SAFEPOINT_HEADER_BYTES = 16,
	MAX_SAFEPOINTS = 65536,
	BRANCH_BYTES = 6, /* 0f 8x and a 32-bit distance */
};

static int by_offset(const void *a, const void *b)
{
	return compare(((const struct v8_site *)a)->offset, ((const struct v8_site *)b)->offset);
}

/* The records are stored backwards. */
static bool read_relocations(struct v8_heap *heap, uint64_t object, struct buffer *bytes)
{
	uint64_t stream = v8_field(heap, object, heap->layout->code_stream_at);

	if (!v8_read_byte_array(heap, v8_field(heap, stream, STREAM_RELOCATIONS_AT), bytes))
		return false;
	for (size_t i = 0; i < bytes->size / 2; i++) {
		uint8_t byte = bytes->bytes[i];

		bytes->bytes[i] = bytes->bytes[bytes->size - 1 - i];
		bytes->bytes[bytes->size - 1 - i] = byte;
	}
	return true;
}

static bool parse_exits(struct cursor records, int32_t first_mode, const struct v8_code *code,
                        struct v8_sites *exits)
{
	struct v8_site exit = { 0 };

	while (records.left) {
		uint8_t head = cursor_u8(&records);
		int32_t mode = (head >> TAG_BITS) - first_mode;

		if ((head & TAG_MASK) != LONG_RECORD) {
			exit.offset += head >> TAG_BITS;
			continue;
		}
		exit.offset += mode == MODE_LONG_STEP ? cursor_uleb128(&records) << SHORT_STEP_BITS
		                                      : cursor_u8(&records);
		if (mode < MODE_SCRIPT_OFFSET || mode > MODE_NODE)
			continue;

		int32_t data = mode == MODE_REASON ? cursor_u8(&records) : (int32_t)cursor_u32(&records);
		if (mode == MODE_SCRIPT_OFFSET)
			exit.position.in_script = data;
		if (mode != MODE_INLINING)
			continue;
		exit.position.inlining = data;
		if (data < V8_NOT_INLINED || data >= (int32_t)code->inlinings.count ||
		    array_push(exits, exit) < 0)
			return false;
	}
	array_sort(exits, by_offset);
	return !records.overrun;
}

/* Does nothing if no exit is at `target`. Returns false without memory. */
static bool add_site(const struct v8_sites *exits, uint32_t end, uint32_t target, struct v8_sites *sites)
{
	const struct v8_site *exit =
		bsearch(&(struct v8_site){ target }, exits->items, exits->count, sizeof(*exit), by_offset);

	return !exit || array_push(sites, (struct v8_site){ end - 1, exit->position }) == 0;
}

/* The safepoint table follows the instructions. An entry has a return address and the exit for it. */
static bool add_calls(struct v8_heap *heap, const struct v8_code *code, const struct v8_sites *exits,
                      struct v8_sites *sites)
{
	uint8_t header[SAFEPOINT_HEADER_BYTES];
	struct cursor fields = cursor_over(header, sizeof(header));

	if (!v8_heap_read(heap, code->start + code->size, header, sizeof(header)))
		return false;
	cursor_bytes(&fields, heap->layout->safepoint_count_at);

	uint32_t count = cursor_u32(&fields), widths = cursor_u32(&fields);
	size_t register_bytes = widths >> 1 & 7, pc_bytes = widths >> 4 & 7, index_bytes = widths >> 7 & 7;
	if (!(widths & 1) || !count || count > MAX_SAFEPOINTS)
		return count <= MAX_SAFEPOINTS;

	size_t size = count * (2 * pc_bytes + index_bytes + 1 + register_bytes);
	scoped(free) uint8_t *bytes = malloc(size);
	bool is_sound = bytes && v8_heap_read(heap, code->start + code->size + sizeof(header), bytes, size);

	for (struct cursor table = cursor_over(bytes, size); is_sound && table.left;) {
		uint64_t pc = cursor_number(&table, pc_bytes);

		cursor_bytes(&table, index_bytes);
		uint64_t exit_plus_one = cursor_number(&table, pc_bytes);
		cursor_bytes(&table, 1 + register_bytes);
		is_sound = !exit_plus_one ||
		           (pc - 1 < code->size && add_site(exits, pc, exit_plus_one - 1, sites));
	}
	return is_sound;
}

/* Other bytes are unlikely to look like a branch and hit an exit too, so nothing is decoded. */
static bool add_checks(const struct v8_code *code, const struct v8_sites *exits, struct v8_sites *sites)
{
	for (uint64_t end = BRANCH_BYTES; end <= code->size; end++) {
		struct cursor branch = cursor_over(code->bytes + end - BRANCH_BYTES, BRANCH_BYTES);

		if ((cursor_u16(&branch) & 0xf0ff) == 0x800f &&
		    !add_site(exits, end, end + cursor_u32(&branch), sites))
			return false;
	}
	return true;
}

void v8_maglev_sites(struct v8_heap *heap, uint64_t object, const struct v8_code *code,
                     struct v8_sites *sites)
{
	int32_t first_mode = heap->layout->exit_position_mode;
	scoped(array) struct v8_sites exits = { 0 };
	struct buffer records = { 0 };

	if (!first_mode || !read_relocations(heap, object, &records) ||
	    !parse_exits(cursor_over(records.bytes, records.size), first_mode, code, &exits) ||
	    !exits.count || !add_calls(heap, code, &exits, sites) || !add_checks(code, &exits, sites))
		sites->count = 0;
	array_sort(sites, by_offset);
	buffer_done(&records);
}

struct v8_row v8_maglev_row_between(const struct v8_code *code, struct v8_row before, struct v8_row after)
{
	/* A caller comes before what is inlined in it. */
	while (before.inlining != after.inlining) {
		struct v8_row *inner = before.inlining > after.inlining ? &before : &after;
		const struct v8_inlining *inlining = &code->inlinings.items[inner->inlining];

		inner->line = inlining->call_line;
		inner->inlining = inlining->caller;
	}
	return (struct v8_row){ before.offset + 1, after.line, after.inlining };
}
