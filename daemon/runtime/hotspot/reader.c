#include "runtime/hotspot/reader.h"

#include <errno.h>

#include "base/arith.h"

void jvm_reader_init(struct jvm_reader *reader, jvm_read_function *read, void *context)
{
	memset(reader, 0, offsetof(struct jvm_reader, blocks));
	reader->read = read;
	reader->context = context;
}

static bool fetch(struct jvm_reader *reader, uint64_t address, void *bytes, size_t size)
{
	int r = reader->lost
	                ?: reader->failed ? -EFAULT
	                                  : reader->read(reader->context, address, bytes, size);

	if (r == -ESRCH || r == -EACCES || r == -EMFILE)
		reader->lost = r;
	reader->failed = r < 0;
	return r == 0;
}

static const uint8_t *block_at(struct jvm_reader *reader, uint64_t address)
{
	size_t slot = address / JVM_BLOCK_BYTES % JVM_CACHED_BLOCKS;

	reader->failed |= !address;
	if (reader->addresses[slot] != address)
		reader->addresses[slot] =
			fetch(reader, address, reader->blocks[slot], JVM_BLOCK_BYTES) ? address : 0;
	return reader->failed ? NULL : reader->blocks[slot];
}

void jvm_read(struct jvm_reader *reader, uint64_t address, void *bytes, size_t size)
{
	for (size_t done = 0, part; done < size; done += part) {
		uint64_t within = (address + done) % JVM_BLOCK_BYTES;
		const uint8_t *block = block_at(reader, address + done - within);

		if (!block) {
			memset(bytes, 0, size);
			return;
		}
		part = min(size - done, JVM_BLOCK_BYTES - within);
		memcpy((uint8_t *)bytes + done, block + within, part);
	}
}

void jvm_read_afresh(struct jvm_reader *reader, uint64_t address, void *bytes, size_t size)
{
	if (!fetch(reader, address, bytes, size))
		memset(bytes, 0, size);
}

void jvm_read_text(struct jvm_reader *reader, uint64_t address, char *text, size_t size)
{
	size_t length = 0;

	while (length < size - 1 && (text[length] = (char)jvm_read_number(reader, address + length, 1)))
		length++;
	text[length] = '\0';
}

uint64_t jvm_read_number(struct jvm_reader *reader, uint64_t address, size_t size)
{
	uint64_t raw = 0;

	jvm_read(reader, address, &raw, min(size, sizeof(raw)));
	return le64toh(raw);
}

uint32_t jvm_unsigned5(struct cursor *cursor, unsigned release)
{
	enum {
		MAX_BYTES = 5,
		BITS_PER_BYTE = 6,
		FIRST_CONTINUING_BYTE = 192
	};
	uint32_t least_byte = release >= 20, sum = 0;

	for (unsigned i = 0; i < MAX_BYTES; i++) {
		uint32_t byte = cursor_u8(cursor);

		if (byte < least_byte)
			cursor_fail(cursor);
		sum += (byte - least_byte) << (BITS_PER_BYTE * i);
		if (byte < FIRST_CONTINUING_BYTE)
			break;
	}
	return cursor->overrun ? 0 : sum;
}
