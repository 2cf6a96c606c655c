/* Unwind data and DWARF expressions. The parts: a section's records; an expression; registers and a stack. */
#include "fuzz.h"
#include "object/cfi_program.h"
#include "unwind/expression.h"
#include "unwind/step.h"

struct thread {
	struct frame_state state;
	struct memory_window window;
	struct stack_copy stack;
};

static void check_location(const struct frame_rule *rule, struct location location)
{
	if (location.kind == LOCATION_AT_EXPRESSION || location.kind == LOCATION_EXPRESSION)
		require(range_fits(location.offset, location.size, sizeof(rule->expressions)));
	require(location.target < REGISTER_COUNT);
}

static void step_at(const struct fde *fde, const struct source *source, uint64_t address,
                    const struct thread *thread)
{
	struct frame_state caller;
	struct frame_rule rule;

	if (cfi_rule_at(fde, source, address, &rule) < 0)
		return;
	require(rule.count <= COUNT_OF(rule.saved));
	check_location(&rule, rule.cfa);
	for (size_t i = 0; i < rule.count; i++)
		check_location(&rule, rule.saved[i]);
	if (!rule.is_outermost && step_by_rule(&rule, &thread->state, &thread->stack, &caller) == 0)
		require(frame_state_knows(&caller, REGISTER_PC) && frame_state_knows(&caller, REGISTER_SP));
}

static void walk_section(struct cursor records, bool is_debug_frame, uint8_t pointer_size,
                         const struct thread *thread)
{
	struct cfi_section section = { { .size = records.left }, 0x402000, is_debug_frame, pointer_size };
	struct memory_source memory = memory_source_of(records.next, records.left);
	struct fde fde = { 0 };

	for (uint64_t position = 0, next; position < records.left; position = next) {
		int kind = cfi_skip_record(&section, &memory.source, position, &next);

		if (kind != CFI_CIE && kind != CFI_FDE)
			return;
		require(next > position);
		if (kind != CFI_FDE || cfi_read_fde(&section, &memory.source, position, &fde) < 0)
			continue;
		for (uint64_t part = 0; part < 3 && fde.extent.start < fde.extent.end; part++)
			step_at(&fde, &memory.source,
			        fde.extent.start + (fde.extent.end - 1 - fde.extent.start) / 2 * part,
			        thread);
	}
}

static void run(const struct input *input)
{
	struct cursor sample = input->parts[2];
	struct thread thread = { .state.known = cursor_u32(&sample) | 1U << REGISTER_PC | 1U << REGISTER_SP };
	uint64_t value;

	cursor_copy(&sample, thread.state.values, sizeof(thread.state.values));
	thread.window = (struct memory_window){ thread.state.values[REGISTER_SP], sample.left, sample.next };
	thread.stack = (struct stack_copy){ &thread.window, 1 };
	walk_section(input->parts[0], false, 8, &thread);
	walk_section(input->parts[0], true, 8, &thread);
	walk_section(input->parts[0], false, 4, &thread);
	expression_evaluate(input->parts[1], &thread.state, &thread.stack, NULL, &value);
	expression_evaluate(input->parts[1], &thread.state, &thread.stack, &thread.window.address, &value);
}

const struct fuzz_target cfi_target = { "cfi", run };
