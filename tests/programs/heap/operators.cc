// Through each operator new: 20 objects of 1,024 bytes, of which 5 stay. Before each, one that throws.
#include <cstdint>
#include <cstdio>
#include <new>

#define PLACE extern "C" __attribute__((noipa))

struct plain {
	char bytes[1024];
};

struct alignas(256) aligned {
	char bytes[1024];
};

static void *volatile sink;
static int caught;

template <typename type> static inline type *used(type *address)
{
	sink = address;
	return address;
}

PLACE plain *by_new()
{
	return used(new plain);
}

PLACE char *by_array_new(size_t size)
{
	return used(new char[size]);
}

PLACE char *by_nothrow_new(size_t size)
{
	return used(new (std::nothrow) char[size]);
}

PLACE aligned *by_aligned_new(size_t count)
{
	return used(new aligned[count]);
}

static void fail()
{
	try {
		by_array_new(SIZE_MAX / 4);
	} catch (const std::bad_alloc &) {
		caught++;
	}
	try {
		by_aligned_new(SIZE_MAX / 4096);
	} catch (const std::bad_alloc &) {
		caught++;
	}
	caught += !by_nothrow_new(SIZE_MAX / 4);
}

int main()
{
	for (int i = 0; i < 20; i++) {
		fail();
		char *array = by_array_new(1024), *calm = by_nothrow_new(1024);
		plain *one = by_new();
		aligned *even = by_aligned_new(1);

		if (i < 5)
			continue;
		delete one;
		delete[] array;
		delete[] calm;
		delete[] even;
	}
	printf("%d\n", caught);
}
