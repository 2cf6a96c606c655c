#include "unwind/symbolic.h"

#include "object/machine.h"

enum {
	WORD = sizeof(uint64_t)
};

static const struct symbolic_value UNKNOWN = { NO_REGISTER };

void symbolic_state_init(struct symbolic_state *state)
{
	*state = (struct symbolic_state){ 0 };
	for (unsigned number = 0; number < REGISTER_COUNT; number++)
		state->registers[number].base = number;
}

struct symbolic_value symbolic_add(struct symbolic_value value, int64_t amount)
{
	int32_t *last = &value.offsets[value.loads];

	return __builtin_add_overflow(*last, amount, last) ? UNKNOWN : value;
}

bool symbolic_difference(struct symbolic_value a, struct symbolic_value b, int32_t *ret)
{
	if (a.base == NO_REGISTER || a.base != b.base || a.loads != b.loads)
		return false;
	for (unsigned i = 0; i < a.loads; i++)
		if (a.offsets[i] != b.offsets[i])
			return false;
	return !__builtin_sub_overflow(a.offsets[a.loads], b.offsets[b.loads], ret);
}

/* The slot's index, or the count if there is none. */
static size_t find_slot(const struct symbolic_state *state, struct symbolic_value address)
{
	int32_t difference;

	for (size_t i = 0; i < state->slot_count; i++)
		if (symbolic_difference(state->slots[i].address, address, &difference) && difference == 0)
			return i;
	return state->slot_count;
}

struct symbolic_value symbolic_load(const struct symbolic_state *state, struct symbolic_value address)
{
	size_t index = find_slot(state, address);

	if (index < state->slot_count)
		return state->slots[index].value;
	if (address.base >= REGISTER_COUNT || address.loads == SYMBOLIC_MAX_LOADS)
		return UNKNOWN;
	address.offsets[++address.loads] = 0;
	return address;
}

struct symbolic_value symbolic_origin(struct symbolic_value value)
{
	if (value.loads == 0 || value.offsets[value.loads] != 0)
		return UNKNOWN;
	value.loads--;
	return value;
}

/* Slots are few, so a new one is spent only on what unwinding needs: saved registers and stack addresses. */
static void store(struct symbolic_state *state, struct symbolic_value address, struct symbolic_value value,
                  bool is_push)
{
	size_t index = find_slot(state, address);
	bool is_needed = is_push || (value.base < REGISTER_COUNT && value.loads == 0 &&
	                             (CALLEE_SAVED_REGISTERS | REGISTER_BIT(REGISTER_SP)) >> value.base & 1);

	if (index == state->slot_count) {
		if (!is_needed || address.base == NO_REGISTER || index == SYMBOLIC_MAX_SLOTS)
			return;
		state->slot_count++;
	}
	state->slots[index] = (struct symbolic_slot){ address, value };
}

static void run_load(struct symbolic_state *state, const struct instruction *instruction)
{
	struct symbolic_value *base = &state->registers[instruction->source];
	struct symbolic_value address = symbolic_add(*base, instruction->amount);

	*base = symbolic_add(*base, instruction->advance);
	if (instruction->target != NO_REGISTER)
		state->registers[instruction->target] = symbolic_load(state, address);
	if (instruction->operation == OPERATION_LOAD_PAIR && instruction->second != NO_REGISTER)
		state->registers[instruction->second] = symbolic_load(state, symbolic_add(address, WORD));
}

static void store_register(struct symbolic_state *state, struct symbolic_value address, uint8_t number)
{
	store(state, address, number == NO_REGISTER ? UNKNOWN : state->registers[number],
	      HAS_LINK_REGISTER && number == REGISTER_LINK);
}

static void run_store(struct symbolic_state *state, const struct instruction *instruction)
{
	struct symbolic_value *base = &state->registers[instruction->target];
	struct symbolic_value address = symbolic_add(*base, instruction->amount);

	store_register(state, address, instruction->source);
	if (instruction->operation == OPERATION_STORE_PAIR)
		store_register(state, symbolic_add(address, WORD), instruction->second);
	*base = symbolic_add(*base, instruction->advance);
}

static void pop(struct symbolic_state *state, uint8_t target)
{
	struct symbolic_value *sp = &state->registers[REGISTER_SP];
	struct symbolic_value value = symbolic_load(state, *sp);

	*sp = symbolic_add(*sp, WORD);
	if (target != NO_REGISTER)
		state->registers[target] = value;
}

static void clobber(struct symbolic_state *state, register_set registers)
{
	for (; registers; registers &= registers - 1)
		state->registers[__builtin_ctzll(registers)] = UNKNOWN;
}

void symbolic_run(struct symbolic_state *state, const struct instruction *instruction)
{
	struct symbolic_value *registers = state->registers;
	struct symbolic_value *sp = &registers[REGISTER_SP];

	switch (instruction->operation) {
	case OPERATION_MOVE:
		registers[instruction->target] =
			symbolic_add(registers[instruction->source], instruction->amount);
		break;
	case OPERATION_LOAD:
	case OPERATION_LOAD_PAIR:
		run_load(state, instruction);
		break;
	case OPERATION_STORE:
	case OPERATION_STORE_PAIR:
		run_store(state, instruction);
		break;
	case OPERATION_PUSH:
		store(state, symbolic_add(*sp, -WORD),
		      instruction->source == NO_REGISTER ? UNKNOWN : registers[instruction->source], true);
		*sp = symbolic_add(*sp, -WORD);
		break;
	case OPERATION_POP:
		pop(state, instruction->target);
		break;
	case OPERATION_LEAVE:
		*sp = registers[REGISTER_FP];
		pop(state, REGISTER_FP);
		break;
	case OPERATION_CALL:
	case OPERATION_CALL_INDIRECT:
		clobber(state, ALL_REGISTERS & ~(CALLEE_SAVED_REGISTERS | REGISTER_BIT(REGISTER_SP)));
		break;
	default:
		clobber(state, instruction->clobbered);
	}
	if (sp->base == NO_REGISTER && REGISTER_COUNT + state->new_bases < NO_REGISTER)
		*sp = (struct symbolic_value){ REGISTER_COUNT + state->new_bases++ };
}
