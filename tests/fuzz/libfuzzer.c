/* libfuzzer --target=NAME [libFuzzer's options]. libFuzzer leaves options with two dashes alone. */
#include "fuzz.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t capacity);

static const struct fuzz_target *target;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	const char *name = *argc > 1 ? text_after((*argv)[1], "--target=") : NULL;

	target = fuzz_target_start(name ?: "");
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	fuzz_target_run(target, bytes, size);
	return 0;
}

/* Where the part begins that holds a place. */
static size_t start_of_part(const uint8_t *bytes, size_t place)
{
	size_t start = 0;

	for (const uint8_t *found;
	     (found = memmem(bytes + start, place - start, PART_SEPARATOR, strlen(PART_SEPARATOR)));)
		start = found - bytes + strlen(PART_SEPARATOR);
	return start;
}

/* Near 0, or near a limit of the signed numbers of some width. */
static uint64_t extreme_number(size_t width, unsigned *seed)
{
	return (rand_r(seed) % 2 ? UINT64_C(1) << (8 * width - 1) : 0) + rand_r(seed) % 4 - 2;
}

/* Sets one aligned field to an extreme, to the value of another, such as a pointer, or to a near value. */
static void change_field(uint8_t *bytes, size_t size, unsigned *seed)
{
	size_t width = (size_t[]){ 1, 2, 4, 4, 8, 8 }[rand_r(seed) % 6], place = rand_r(seed) % size;
	size_t start = start_of_part(bytes, place), at = start + align_down(place - start, width);
	size_t other = start + align_down(rand_r(seed) % (size - start), width);
	uint64_t value = 0;

	if (!range_fits(max(at, other), width, size))
		return;
	int kind = rand_r(seed) % 4;
	memcpy(&value, bytes + (kind == 0 ? other : at), width);
	if (kind == 1)
		value += (uint64_t)(rand_r(seed) % 17 - 8) << rand_r(seed) % 4;
	else if (kind > 1)
		value = extreme_number(width, seed);
	memcpy(bytes + at, &value, width);
}

/* Replaces a byte by an extreme number, as a varint or in decimal. */
static size_t insert_number(uint8_t *bytes, size_t size, size_t capacity, unsigned *seed)
{
	scoped_value(buffer_done) struct buffer number = { 0 };
	uint64_t value = extreme_number(rand_r(seed) % 3 ? 8 : 4, seed);
	size_t at = rand_r(seed) % size;

	if (bytes[at] >= '0' && bytes[at] <= '9')
		buffer_printf(&number, "%llu",
		              (unsigned long long)value / (rand_r(seed) % 2 ? 1 : 1000000000));
	else
		buffer_append_uleb128(&number, value);
	if (number.failed || size + number.size > capacity)
		return size;
	memmove(bytes + at + number.size, bytes + at + 1, size - at - 1);
	memcpy(bytes + at, number.bytes, number.size);
	return size - 1 + number.size;
}

/* Half of libFuzzer's own mutations move bytes, which breaks every offset behind them, and few make extremes.
 */
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed)
{
	int kind = rand_r(&seed) % 8;

	if (!size || size > capacity || kind < 3)
		return LLVMFuzzerMutate(bytes, size, capacity);
	if (kind == 3)
		return insert_number(bytes, size, capacity, &seed);
	change_field(bytes, size, &seed);
	return size;
}
