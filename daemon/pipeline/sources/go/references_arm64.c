/* Go has `adrp` and, right after it, an addition or a load or store. An addition may be for a pair of words.
 */
#include "pipeline/sources/go/references.h"
#include "unwind/encoding_arm64.h"

static bool loads_pair_from(struct cursor code, uint8_t base)
{
	struct instruction load;

	return instruction_decode(code, &load) && load.operation == OPERATION_LOAD_PAIR &&
	       load.source == base && !load.amount;
}

void references_each(struct cursor code, uint64_t start, void (*visit)(void *context, uint64_t address),
                     void *context)
{
	for (uint64_t at = start, page; code.left >= INSTRUCTION_BYTES; at += INSTRUCTION_BYTES) {
		uint32_t word = cursor_u32(&code);
		struct cursor after_use = code;
		struct instruction use;

		if (!a64_is_page_address(word, at, &page) || !instruction_decode(code, &use))
			continue;
		if ((use.operation != OPERATION_MOVE && use.operation != OPERATION_LOAD &&
		     use.operation != OPERATION_STORE) ||
		    (use.operation == OPERATION_STORE ? use.target : use.source) != a64_field(word, 0, 5))
			continue;
		visit(context, page + use.amount);
		cursor_u32(&after_use);
		if (use.operation == OPERATION_MOVE && loads_pair_from(after_use, use.target))
			visit(context, page + use.amount + sizeof(uint64_t));
	}
}
