#include "symbol/child/found_lines.h"

#include <string.h>

#include "symbol/child/must.h"

void found_lines_done(struct found_lines *found)
{
	intern_done(&found->texts);
}

const char *found_lines_keep(struct found_lines *found, const char *text)
{
	uint32_t number = intern_add(&found->texts, text, strlen(text) + 1);

	if (!number)
		exit_for_memory();
	return intern_bytes(&found->texts, number);
}
