#include "pipeline/sources/go/references.h"
#include "unwind/encoding_x86_64.h"

void references_each(struct cursor code, uint64_t start, void (*visit)(void *context, uint64_t address),
                     void *context)
{
	uint64_t next = start;

	for (struct encoding encoding; encoding_parse(code, &encoding);) {
		cursor_bytes(&code, encoding.size);
		next += encoding.size;
		if (encoding.base == REGISTER_RIP)
			visit(context, next + encoding.displacement);
	}
}
