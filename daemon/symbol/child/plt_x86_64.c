/* The stubs of bfd, gold, lld and mold, for 64-bit and 32-bit x86. */
#include "base/arith.h"
#include "base/cursor.h"
#include "symbol/child/plt.h"

enum {
	STUB_BYTES = 16,
	BARE_STUB_BYTES = 8,
};

static bool skip(struct cursor *code, const char *bytes)
{
	size_t size = strlen(bytes);

	return code->left >= size && memcmp(code->next, bytes, size) == 0 && cursor_bytes(code, size);
}

static bool skip_endbr(struct cursor *code)
{
	return skip(code, "\xf3\x0f\x1e\xfa") || skip(code, "\xf3\x0f\x1e\xfb");
}

/* Stubs that are never bound lazily are only a jump, unless they are marked as branch targets. */
static size_t stub_size(const struct elf_file *elf, const Elf64_Shdr *section)
{
	uint8_t first[8];
	struct cursor code = cursor_over(first, sizeof(first));
	bool is_bare_jump = elf_file_read(elf, section->sh_offset, first, sizeof(first)) == 0 &&
	                    !skip_endbr(&code) && first[7] == 0x90;

	return is_bare_jump ? BARE_STUB_BYTES : STUB_BYTES;
}

bool plt_stub_slot(const struct elf_file *elf, const Elf64_Shdr *section, uint64_t address, uint64_t *ret)
{
	uint8_t bytes[STUB_BYTES];
	size_t size = stub_size(elf, section);
	struct cursor code = cursor_over(bytes, size);
	uint64_t offset = align_down(address - section->sh_addr, size), base = 0;

	if (elf_file_read(elf, section->sh_offset + offset, bytes, size) < 0)
		return false;
	skip_endbr(&code);
	if (skip(&code, "\x41\xbb") || skip(&code, "\xb9")) /* mold: mov $index, %r11d or %ecx */
		cursor_u32(&code);
	skip(&code, "\xf2"); /* bnd */

	if (skip(&code, "\xff\x25")) { /* jmp *slot(%rip), or on 32 bits jmp *slot */
		if (elf->headers.file.e_machine == EM_X86_64)
			base = section->sh_addr + offset + (size - code.left) + sizeof(int32_t);
	} else if (elf->headers.file.e_machine == EM_386 && skip(&code, "\xff\xa3")) { /* jmp *slot(%ebx) */
		const Elf64_Shdr *got = elf_file_section(elf, ".got.plt") ?: elf_file_section(elf, ".got");

		base = got ? got->sh_addr : 0;
	} else {
		return false;
	}
	*ret = base + (int32_t)cursor_u32(&code);
	if (elf->headers.is_32_bit)
		*ret = (uint32_t)*ret;
	return !code.overrun;
}
