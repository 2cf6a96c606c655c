/* Growable arrays of any type. All zeros is an empty array. */
#pragma once

#include <errno.h>
#include <stddef.h>
#include <stdlib.h>

#define ARRAY(type)                                                                                          \
	struct {                                                                                             \
		type *items; /* NOLINT(bugprone-macro-parentheses) */                                        \
		size_t count, capacity;                                                                      \
	}

/* `items` is the address of the array's pointer. Returns 0 or -ENOMEM. */
int array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);

/* Makes room for `wanted` items in all. Returns 0 or -ENOMEM. */
#define array_reserve(array, wanted)                                                                         \
	array_grow(&(array)->items, &(array)->capacity, (wanted), sizeof(*(array)->items))

/* Appends a value. Returns 0 or -ENOMEM. */
#define array_push(array, ...)                                                                               \
	({                                                                                                   \
		int pushed_ = array_reserve((array), (array)->count + 1);                                    \
		if (pushed_ == 0) {                                                                          \
			(array)->items[(array)->count] = (__VA_ARGS__);                                      \
			(array)->count++;                                                                    \
		}                                                                                            \
		pushed_;                                                                                     \
	})

#define array_done(array)                                                                                    \
	do {                                                                                                 \
		free((array)->items);                                                                        \
		(array)->items = NULL;                                                                       \
		(array)->count = (array)->capacity = 0;                                                      \
	} while (0)

/* Loops with `item` pointing at each element. The array must not grow meanwhile. */
#define array_each(item, array) /* NOLINTNEXTLINE(bugprone-macro-parentheses) */                             \
	for (typeof(*(array)->items) *item = (array)->items;                                                 \
	     (item) && (item) < (array)->items + (array)->count; (item)++)

#define array_sort(array, order)                                                                             \
	((array)->count > 1 ? qsort((array)->items, (array)->count, sizeof(*(array)->items), (order))        \
	                    : (void)0)

/* `scoped(array) ARRAY(int) numbers = { 0 };` */
static inline void array_scoped(void *array)
{
	free(*(void **)array);
}
