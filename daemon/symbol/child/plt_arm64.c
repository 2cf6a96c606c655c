/* A stub is `adrp x16`, a load of x17 and a jump to that. Branch protection adds instructions around them. */
#include "base/arith.h"
#include "symbol/child/plt.h"
#include "unwind/encoding_arm64.h"

enum {
	MAX_STUB_BYTES = 24
};

bool plt_stub_slot(const struct elf_file *elf, const Elf64_Shdr *section, uint64_t address, uint64_t *ret)
{
	uint64_t offset = align_down(address - section->sh_addr, INSTRUCTION_BYTES);

	for (uint64_t back = 0; back < MAX_STUB_BYTES && back <= offset; back += INSTRUCTION_BYTES) {
		uint8_t bytes[3 * INSTRUCTION_BYTES];
		struct cursor code = cursor_over(bytes, sizeof(bytes));
		struct instruction load;
		uint64_t page, at = section->sh_addr + offset - back;

		if (elf->headers.is_32_bit ||
		    elf_file_read(elf, section->sh_offset + offset - back, bytes, sizeof(bytes)) < 0)
			return false;
		uint32_t word = cursor_u32(&code);
		if (word == A64_BTI_C) {
			word = cursor_u32(&code);
			at += INSTRUCTION_BYTES;
		}
		if (!a64_is_page_address(word, at, &page))
			continue;
		if (!instruction_decode(code, &load) || load.operation != OPERATION_LOAD ||
		    load.source != REGISTER_X16)
			return false;
		*ret = page + load.amount;
		return true;
	}
	return false;
}
