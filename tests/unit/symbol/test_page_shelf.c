#include "unit.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/arith.h"
#include "symbol/child/page_shelf.h"

static uint8_t byte_at(size_t offset)
{
	return offset * offset / 7 + offset / 4093;
}

static void assert_intact(const uint8_t *bytes, size_t first, size_t past)
{
	while (first < past && bytes[first] == byte_at(first))
		first++;
	assert_int_equal(first, past);
}

static size_t resident_pages(void *start, size_t size)
{
	unsigned char flags[256] = { 0 };
	size_t count = 0;

	assert_int_equal(mincore(start, size, flags), 0);
	for (size_t i = 0; i < COUNT_OF(flags); i++)
		count += flags[i] & 1;
	return count;
}

static void test_only_fetched_pages_come_back(void **state)
{
	size_t page = getpagesize(), size = 101 * page;
	uint8_t *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct page_shelf shelf;

	assert_ptr_not_equal(bytes, MAP_FAILED);
	for (size_t i = 0; i < size; i++)
		bytes[i] = byte_at(i);
	page_shelf_init(&shelf, bytes, size);
	page_shelf_fetch(&shelf, 5, 0);
	page_shelf_fetch(&shelf, size, UINT64_MAX);
	assert_int_equal(resident_pages(bytes, size), 0);

	page_shelf_fetch(&shelf, 16 * page - 1, 2);
	assert_intact(bytes, 15 * page, 17 * page);
	assert_in_range(resident_pages(bytes, size), 0, 2);

	for (int pass = 0; pass < 2; pass++) {
		page_shelf_fetch(&shelf, 1, UINT64_MAX);
		assert_intact(bytes, 0, size);
	}
	page_shelf_done(&shelf);
	munmap(bytes, size);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(test_only_fetched_pages_come_back) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
