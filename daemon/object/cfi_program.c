#include "object/cfi_program.h"

#include <dwarf.h>

#include "base/arith.h"
#include "object/machine.h"

enum {
	MAX_REMEMBERED_ROWS = 8,
	MAX_PROGRAM_BYTES = MIB, /* bounds the time of one look-up */
	CHUNK_BYTES = 1024,
	MAX_INSTRUCTION_BYTES = 32 + RULE_EXPRESSION_BYTES,
};

/* Until the row is final, an expression's offset counts from the start of its CIE's or FDE's instructions. */
struct column {
	struct location location;
	bool is_in_cie;
};

struct row {
	struct column cfa;
	int32_t cfa_offset; /* outlives an expression for the CFA, as it does in libgcc */
	struct column registers[REGISTER_COUNT];
};

struct machine {
	const struct source *source;
	const struct fde *fde;
	uint64_t address, wanted_address;
	bool is_in_cie;
	struct row row, initial;
	size_t remembered_count;
	struct row *remembered;
	struct cursor code;
	uint64_t code_end; /* the position at which the cursor ends */
};

static const struct cfi_span *instructions_of(const struct machine *machine, bool is_in_cie)
{
	return is_in_cie ? &machine->fde->cie.instructions : &machine->fde->instructions;
}

static uint64_t code_position(const struct machine *machine)
{
	return machine->code_end - machine->code.left;
}

static int32_t scaled(struct machine *machine, int64_t number, int64_t factor)
{
	int32_t product;

	if (__builtin_mul_overflow(number, factor, &product))
		cursor_fail(&machine->code);
	return product;
}

static struct location read_offset(struct machine *machine, enum location_kind kind, bool is_signed)
{
	int64_t number = is_signed ? cursor_sleb128(&machine->code) : (int64_t)cursor_uleb128(&machine->code);

	return (struct location){ kind, .offset = scaled(machine, number, machine->fde->cie.data_alignment) };
}

static struct location read_expression(struct machine *machine, enum location_kind kind)
{
	uint64_t size = cursor_uleb128(&machine->code);
	uint64_t offset = code_position(machine) - instructions_of(machine, machine->is_in_cie)->position;

	if (size > RULE_EXPRESSION_BYTES)
		cursor_fail(&machine->code);
	cursor_bytes(&machine->code, size);
	return (struct location){ kind, .size = size, .offset = (int32_t)offset };
}

/* A register that is not tracked, such as a vector register, becomes REGISTER_COUNT. */
static uint8_t read_register(struct machine *machine)
{
	return min(cursor_uleb128(&machine->code), (uint64_t)REGISTER_COUNT);
}

static void set_register(struct machine *machine, unsigned number, struct location location)
{
	if (number < REGISTER_COUNT)
		machine->row.registers[number] = (struct column){ location, machine->is_in_cie };
}

static void restore_register(struct machine *machine, unsigned number)
{
	if (number < REGISTER_COUNT)
		machine->row.registers[number] = machine->initial.registers[number];
}

/* The instructions whose first operand is the register that they describe. */
static void run_register_instruction(struct machine *machine, uint8_t opcode)
{
	uint8_t number = read_register(machine);
	struct location location = { LOCATION_SAME };

	switch (opcode) {
	case DW_CFA_restore_extended:
		restore_register(machine, number);
		return;
	case DW_CFA_same_value:
		break;
	case DW_CFA_undefined:
		location.kind = LOCATION_UNDEFINED;
		break;
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		location = read_offset(machine, LOCATION_AT_CFA, opcode == DW_CFA_offset_extended_sf);
		break;
	case DW_CFA_GNU_negative_offset_extended:
		location = read_offset(machine, LOCATION_AT_CFA, false);
		location.offset = scaled(machine, location.offset, -1);
		break;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		location = read_offset(machine, LOCATION_CFA, opcode == DW_CFA_val_offset_sf);
		break;
	case DW_CFA_register:
		location = (struct location){ LOCATION_REGISTER, .base = read_register(machine) };
		break;
	case DW_CFA_expression:
		location = read_expression(machine, LOCATION_AT_EXPRESSION);
		break;
	case DW_CFA_val_expression:
		location = read_expression(machine, LOCATION_EXPRESSION);
		break;
	default:
		cursor_fail(&machine->code);
	}
	set_register(machine, number, location);
}

static void run_cfa_instruction(struct machine *machine, uint8_t opcode)
{
	struct row *row = &machine->row;

	if (opcode == DW_CFA_def_cfa_expression)
		row->cfa =
			(struct column){ read_expression(machine, LOCATION_EXPRESSION), machine->is_in_cie };
	if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_sf || opcode == DW_CFA_def_cfa_register)
		row->cfa.location = (struct location){ LOCATION_REGISTER, .base = read_register(machine) };
	if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset)
		row->cfa_offset = scaled(machine, (int64_t)cursor_uleb128(&machine->code), 1);
	if (opcode == DW_CFA_def_cfa_sf || opcode == DW_CFA_def_cfa_offset_sf)
		row->cfa_offset = read_offset(machine, LOCATION_REGISTER, true).offset;
	if (row->cfa.location.kind == LOCATION_REGISTER)
		row->cfa.location.offset = row->cfa_offset;
}

static void advance(struct machine *machine, uint64_t units)
{
	machine->address += units * machine->fde->cie.code_alignment;
}

static void run_extended_instruction(struct machine *machine, uint8_t opcode)
{
	struct cursor *code = &machine->code;

	switch (opcode) {
	case DW_CFA_nop:
		break;
	case DW_CFA_set_loc:
		machine->address = cfi_pointer(code, machine->fde->cie.pointer_encoding,
		                               machine->fde->section.pointer_size,
		                               machine->fde->section.elf_address + code_position(machine));
		break;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		advance(machine, cursor_number(code, 1U << (opcode - DW_CFA_advance_loc1)));
		break;
	case DW_CFA_remember_state:
		if (machine->remembered_count == MAX_REMEMBERED_ROWS)
			cursor_fail(code);
		else
			machine->remembered[machine->remembered_count++] = machine->row;
		break;
	case DW_CFA_restore_state:
		if (machine->remembered_count == 0)
			cursor_fail(code);
		else
			machine->row = machine->remembered[--machine->remembered_count];
		break;
	case DW_CFA_GNU_args_size:
		cursor_uleb128(code);
		break;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_register:
	case DW_CFA_def_cfa_offset:
	case DW_CFA_def_cfa_offset_sf:
	case DW_CFA_def_cfa_expression:
		run_cfa_instruction(machine, opcode);
		break;
	default:
		if (!machine_ignores_cfi(opcode))
			run_register_instruction(machine, opcode);
	}
}

static void run_instruction(struct machine *machine)
{
	uint8_t opcode = cursor_u8(&machine->code);
	uint8_t operand = opcode & 0x3f;

	switch (opcode & 0xc0) {
	case DW_CFA_advance_loc:
		advance(machine, operand);
		break;
	case DW_CFA_offset:
		set_register(machine, operand, read_offset(machine, LOCATION_AT_CFA, false));
		break;
	case DW_CFA_restore:
		restore_register(machine, operand);
		break;
	default:
		run_extended_instruction(machine, opcode);
	}
}

/* Runs until the row is past the wanted address. A long program is read a chunk at a time. */
static int run_program(struct machine *machine, bool is_in_cie)
{
	const struct cfi_span *span = instructions_of(machine, is_in_cie);
	uint8_t chunk[CHUNK_BYTES];

	machine->is_in_cie = is_in_cie;
	for (uint64_t position = span->position; position < span->end; position = code_position(machine)) {
		size_t size = min(sizeof(chunk), span->end - position);
		size_t reserve = position + size < span->end ? MAX_INSTRUCTION_BYTES : 0;

		if (position - span->position > MAX_PROGRAM_BYTES)
			return -EBADMSG;
		int r = source_fetch(machine->source, machine->fde->section.range.offset + position, chunk,
		                     size);
		if (r < 0)
			return r;
		machine->code = cursor_over(chunk, size);
		machine->code_end = position + size;
		while (machine->code.left > reserve && machine->address <= machine->wanted_address)
			run_instruction(machine);
		if (machine->code.overrun)
			return -EBADMSG;
		if (machine->address > machine->wanted_address)
			break;
	}
	return 0;
}

/* Gives a column's location as the rule has it, with its expression copied into the rule. */
static int settle(const struct machine *machine, const struct column *column, struct frame_rule *rule,
                  struct location *ret)
{
	*ret = column->location;
	if (ret->kind != LOCATION_EXPRESSION && ret->kind != LOCATION_AT_EXPRESSION)
		return 0;
	if (!range_fits(rule->expressions_size, ret->size, sizeof(rule->expressions)))
		return -EBADMSG;

	uint64_t position = instructions_of(machine, column->is_in_cie)->position + ret->offset;
	ret->offset = rule->expressions_size;
	rule->expressions_size += ret->size;
	return source_fetch(machine->source, machine->fde->section.range.offset + position,
	                    rule->expressions + ret->offset, ret->size);
}

static int make_rule(const struct machine *machine, struct frame_rule *rule)
{
	const struct row *row = &machine->row;
	uint64_t return_register = machine->fde->cie.return_register;

	*rule = (struct frame_rule){ .is_signal_frame = machine->fde->cie.is_signal_frame };
	if (return_register >= REGISTER_COUNT)
		return -EBADMSG;
	rule->is_outermost = row->registers[return_register].location.kind == LOCATION_UNDEFINED;
	if (rule->is_outermost)
		return 0;
	if (row->cfa.location.kind == LOCATION_SAME)
		return -EBADMSG;

	int r = settle(machine, &row->cfa, rule, &rule->cfa);
	for (unsigned number = 0; r == 0 && number < REGISTER_COUNT; number++) {
		struct location location;

		r = settle(machine, &row->registers[number == REGISTER_PC ? return_register : number], rule,
		           &location);
		if (location.kind == LOCATION_SAME && number == REGISTER_PC)
			location = (struct location){ LOCATION_REGISTER, .base = return_register };
		if (location.kind != LOCATION_SAME)
			frame_rule_add(rule, number, location);
	}
	return r;
}

int cfi_rule_at(const struct fde *fde, const struct source *source, uint64_t elf_address,
                struct frame_rule *ret)
{
	struct row remembered[MAX_REMEMBERED_ROWS];
	struct machine machine = {
		.source = source,
		.fde = fde,
		.address = fde->extent.start,
		.wanted_address = elf_address,
		.remembered = remembered,
	};

	int r = run_program(&machine, true);
	if (r < 0)
		return r;
	machine.initial = machine.row;
	r = run_program(&machine, false);
	return r < 0 ? r : make_rule(&machine, ret);
}
