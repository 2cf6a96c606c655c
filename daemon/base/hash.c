#include "base/hash.h"

#include <string.h>
#include <sys/auxv.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

static uint64_t seed;

__attribute__((constructor)) static void choose_seed(void)
{
	const void *random_bytes = (const void *)getauxval(AT_RANDOM);

	if (random_bytes)
		seed = XXH3_64bits(random_bytes, 16);
}

uint64_t hash_bytes(const void *bytes, size_t size)
{
	return XXH3_64bits_withSeed(bytes, size, seed);
}

uint64_t hash_number(uint64_t number)
{
	return XXH3_64bits_withSeed(&number, sizeof(number), seed);
}
