#include "runtime/jit/step.h"

#include "base/text.h"
#include "object/cfi_program.h"
#include "unwind/step.h"

static bool find_described_rule(const struct jit_code *code, uint64_t offset, struct frame_rule *ret)
{
	struct memory_source memory = memory_source_of(code->eh_frame, code->eh_frame_bytes);
	struct cfi_section section = { { .size = code->eh_frame_bytes },
		                       code->eh_frame_offset,
		                       .pointer_size = sizeof(uint64_t) };
	struct fde fde = { 0 };

	for (uint64_t position = 0, next; position < code->eh_frame_bytes; position = next) {
		int kind = cfi_skip_record(&section, &memory.source, position, &next);

		if (kind != CFI_CIE &&
		    (kind != CFI_FDE || cfi_read_fde(&section, &memory.source, position, &fde) < 0))
			return false;
		if (kind == CFI_FDE && fde.extent.start <= offset && offset < fde.extent.end)
			return cfi_rule_at(&fde, &memory.source, offset, ret) == 0;
	}
	return false;
}

int jit_step(const struct jit_placement *placement, const struct managed_step *step)
{
	const struct jit_code *code = placement->code;
	uint64_t offset = step->frame->runtime_address - placement->start;
	struct frame_rule rule;

	/* An Erlang process has a stack of its own, which starts with this return address. */
	if (code->name.language == LANGUAGE_ERLANG &&
	    text_equal(code->name.function, "erts_beamasm:normal_exit/0"))
		return UNWIND_WHOLE;
	if (code->name.language == LANGUAGE_PYTHON)
		rule = jit_trampoline_rule(step->state, offset, placement->end - placement->start);
	else if (!find_described_rule(code, offset, &rule) &&
	         !(step->state->is_interrupted && jit_find_edge_rule(code, offset, &rule)))
		return MANAGED_PASS;
	if (rule.is_outermost)
		return UNWIND_WHOLE;

	int r = step_by_rule(&rule, step->state, step->stack, step->caller);
	return r == 0 ? MANAGED_STEPPED : r == -EFAULT ? UNWIND_STACK_CUT : MANAGED_PASS;
}
