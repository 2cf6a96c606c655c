#include "unwind/code_reader.h"

#include "base/arith.h"

enum {
	LOOK_BACK_BYTES = 32
};

static void fill(struct code_reader *reader, uint64_t elf_address)
{
	const struct object_segment *segment = object_code_segment(reader->code->object, elf_address);

	reader->size = 0;
	if (!segment || reader->error)
		return;
	uint64_t skipped = elf_address - segment->elf_address;
	skipped -= min(skipped, (uint64_t)LOOK_BACK_BYTES);
	size_t size = min(sizeof(reader->bytes), segment->file_size - skipped);
	reader->error =
		source_fetch(reader->code->source, segment->file_offset + skipped, reader->bytes, size);
	reader->address = segment->elf_address + skipped;
	reader->size = reader->error ? 0 : size;
}

struct cursor code_reader_bytes(struct code_reader *reader, uint64_t elf_address, size_t size)
{
	if (!range_fits(elf_address - reader->address, size, reader->size))
		fill(reader, elf_address);

	uint64_t skipped = elf_address - reader->address;
	if (skipped >= reader->size)
		return cursor_over(reader->bytes, 0);
	return cursor_over(reader->bytes + skipped, min(size, reader->size - skipped));
}

bool code_reader_decode(struct code_reader *reader, uint64_t elf_address, struct instruction *ret)
{
	return instruction_decode(code_reader_bytes(reader, elf_address, MAX_INSTRUCTION_BYTES), ret);
}

bool code_reader_matches(struct code_reader *reader, uint64_t elf_address, const void *bytes, size_t size)
{
	struct cursor code = code_reader_bytes(reader, elf_address, size);

	return code.left == size && memcmp(code.next, bytes, size) == 0;
}

bool code_reader_runs_into(struct code_reader *reader, uint64_t from, uint64_t to)
{
	struct instruction instruction;

	for (; from < to; from += instruction.size)
		if (!code_reader_decode(reader, from, &instruction) ||
		    !instruction_falls_through(&instruction))
			return false;
	return from == to;
}

void code_reader_note(struct code_reader *reader, int result)
{
	if (!reader->error && (result == -EAGAIN || result == -EIO))
		reader->error = result;
}

bool code_reader_is_described(struct code_reader *reader, uint64_t elf_address)
{
	struct function_extent extent;
	int r = object_find_function(reader->code->object, reader->code->source, elf_address, &extent);

	code_reader_note(reader, r);
	return r == 0;
}
