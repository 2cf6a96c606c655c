#include "base/array.h"

#include <stdint.h>
#include <string.h>

#include "base/headroom.h"

int array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	void *old;

	if (wanted <= *capacity)
		return 0;

	size_t doubled = *capacity < 4 ? 4 : *capacity <= SIZE_MAX / 2 ? *capacity * 2 : wanted;
	size_t count = doubled > wanted ? doubled : wanted;
	memcpy(&old, items, sizeof(old));
	void *grown =
		headroom_allows((count - *capacity) * item_size) ? reallocarray(old, count, item_size) : NULL;
	if (!grown)
		return -ENOMEM;
	memcpy(items, &grown, sizeof(grown));
	*capacity = count;
	return 0;
}
