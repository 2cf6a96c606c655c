#include "base/base64.h"

#include <string.h>

#include "base/arith.h"

static const char *const alphabets[] = {
	[BASE64_USUAL] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/",
	[BASE64_URL] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_",
};

void base64_encode(const void *bytes, size_t size, enum base64_form form, struct buffer *out)
{
	char *text = buffer_extend(out, (size + 2) / 3 * 4);

	for (size_t at = 0; text && at < size; at += 3) {
		size_t count = min(size - at, (size_t)3);
		uint32_t bits = 0;

		for (size_t i = 0; i < count; i++)
			bits |= (uint32_t)((const uint8_t *)bytes)[at + i] << (16 - 8 * i);
		for (size_t i = 0; i < 4; i++)
			*text++ = i <= count ? alphabets[form][(bits >> (18 - 6 * i)) & 63] : '=';
	}
	if (text && form == BASE64_URL && size % 3)
		buffer_truncate(out, out->size - (3 - size % 3));
}

static int digit_value(char digit)
{
	for (size_t i = 0; i < COUNT_OF(alphabets); i++) {
		const char *found = strchr(alphabets[i], digit);

		if (found)
			return (int)(found - alphabets[i]);
	}
	return -1;
}

bool base64_decode(const char *text, struct buffer *out)
{
	uint32_t bits = 0;
	unsigned bit_count = 0;

	for (; *text && *text != '='; text++) {
		int value = digit_value(*text);

		if (value < 0)
			return false;
		bits = (bits << 6 | (uint32_t)value) & 0xffff;
		if ((bit_count += 6) >= 8) {
			bit_count -= 8;
			buffer_append(out, &(uint8_t){ bits >> bit_count }, 1);
		}
	}
	return bit_count < 6 && !text[strspn(text, "=")];
}
