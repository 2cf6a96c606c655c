#include "unwind/site.h"

int site_examine(const struct code *code, uint64_t elf_address, bool is_interrupted,
                 struct frame_rule *storage, struct site *ret)
{
	struct function_extent extent = { 0 };
	int r = object_find_rule(code->object, code->source, elf_address - !is_interrupted, &extent, storage);

	*ret = (struct site){ SITE_DESCRIBED, extent.start, storage };
	if (r != -ENOENT && r != -EBADMSG)
		return r;
	*storage = (struct frame_rule){ 0 };
	ret->kind = r == -ENOENT ? SITE_UNKNOWN : SITE_DAMAGED;
	return 0;
}
