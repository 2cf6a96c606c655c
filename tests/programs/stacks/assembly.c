/* Spends its time in the hand-written code of OpenSSL, which has unwind data, and of GMP, which has none. */
#include <stddef.h>

#include "burn.h"

unsigned char *SHA256(const void *bytes, size_t size, unsigned char *digest);
unsigned char *SHA512(const void *bytes, size_t size, unsigned char *digest);
unsigned long __gmpn_mul(unsigned long *product, const unsigned long *a, long a_size, const unsigned long *b,
                         long b_size);

static unsigned long numbers[8192], product[512];

FUNCTION void hash(void)
{
	SHA256(numbers, sizeof(numbers), (unsigned char *)product);
	SHA512(numbers, sizeof(numbers), (unsigned char *)product);
	KEEP_FRAME();
}

FUNCTION void multiply(void)
{
	for (long size = 1; size < 100; size++)
		__gmpn_mul(product, numbers, size + 7, numbers + 128, size);
}

int main(void)
{
	for (size_t i = 0; i < sizeof(numbers) / sizeof(numbers[0]); i++)
		numbers[i] = i * 0x9e3779b97f4a7c15;
	while (has_time()) {
		hash();
		multiply();
	}
	return 0;
}
