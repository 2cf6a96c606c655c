#include "symbol/child/budget.h"

#include <stdlib.h>
#include <unistd.h>

uint64_t budget_used_bytes(const struct budget *budget)
{
	char text[128] = "", *rest = text;

	if (pread(budget->statm_fd, text, sizeof(text) - 1, 0) < 0)
		return 0;
	strtoull(rest, &rest, 10); /* the size */

	uint64_t resident = strtoull(rest, &rest, 10), shared = strtoull(rest, &rest, 10);
	return (resident - shared) * getpagesize();
}
