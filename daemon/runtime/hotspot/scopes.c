#include "runtime/hotspot/scopes.h"

#include "runtime/hotspot/rules.h"
#include "unwind/instruction.h"

enum {
	MAX_PC_DESCS = 1 << 20,
	MAX_FOLLOWED_INSTRUCTIONS = 512,
	MAX_TURNS = 16,
	MAX_SCOPE_HEAD_BYTES = 15, /* its caller's offset, its method's index and its bytecode index */
};

struct jvm_pc_desc jvm_pc_desc_from(struct jvm_reader *reader, const struct jvm_layout *layout,
                                    const struct jvm_blob *blob, uint64_t address)
{
	uint64_t count = (blob->pc_descs.end - blob->pc_descs.start) / layout->pc_desc.bytes;
	struct jvm_pc_desc found = { 0 };

	for (uint64_t low = 0, high = count <= MAX_PC_DESCS ? count : 0; low < high;) {
		uint64_t middle = (low + high) / 2,
			 desc = blob->pc_descs.start + middle * layout->pc_desc.bytes;
		struct jvm_pc_desc described = {
			blob->code.start + (int32_t)jvm_read_field(reader, desc, layout->pc_desc.pc_offset),
			jvm_read_field(reader, desc, layout->pc_desc.scope_offset)
		};

		if (described.address < address) {
			low = middle + 1;
		} else {
			high = middle;
			found = described;
		}
	}
	return found;
}

/* A call is described at its end and a safepoint at its start. */
static struct jvm_pc_desc first_to_come(struct jvm_reader *reader, const struct jvm_layout *layout,
                                        const struct jvm_blob *blob, uint64_t pc)
{
	return jvm_pc_desc_from(reader, layout, blob, pc + jvm_follows_call(reader, pc));
}

/* Goes through code as a thread most likely will. */
struct course {
	uint64_t pc;
	uint64_t turns[MAX_TURNS]; /* the jumps that were taken */
	size_t turn_count;
};

/* A branch backwards closes a loop, which is gone round once. One forwards mostly leads to a slow path. */
static bool takes(const struct course *course, const struct instruction *instruction)
{
	if (instruction->operation != OPERATION_BRANCH || instruction->amount >= 0)
		return instruction->operation == OPERATION_JUMP;
	for (size_t i = 0; i < course->turn_count; i++)
		if (course->turns[i] == course->pc)
			return false;
	return true;
}

uint32_t jvm_scope_ahead(struct jvm_reader *reader, const struct jvm_layout *layout,
                         const struct jvm_blob *blob, uint64_t pc)
{
	struct jvm_pc_desc next = first_to_come(reader, layout, blob, pc);
	struct course course = { pc };

	for (size_t i = 0; i < MAX_FOLLOWED_INSTRUCTIONS && jvm_range_holds(blob->code, course.pc); i++) {
		uint8_t bytes[MAX_INSTRUCTION_BYTES];
		struct instruction instruction;

		jvm_read(reader, course.pc, bytes, sizeof(bytes));
		if (!instruction_decode(cursor_over(bytes, sizeof(bytes)), &instruction))
			break;
		course.pc += instruction.size;
		if (next.scope_offset && course.pc >= next.address)
			return next.scope_offset;
		if (takes(&course, &instruction) && course.turn_count < MAX_TURNS) {
			course.turns[course.turn_count++] = course.pc;
			course.pc += instruction.amount;
			next = first_to_come(reader, layout, blob, course.pc);
		} else if (!instruction_falls_through(&instruction)) {
			break;
		}
	}
	return 0;
}

size_t jvm_scopes_read(struct jvm_reader *reader, const struct jvm_layout *layout,
                       const struct jvm_blob *blob, uint32_t scope_offset,
                       struct jvm_scope scopes[JVM_MAX_SCOPES])
{
	size_t count = 0;

	for (; scope_offset && count < JVM_MAX_SCOPES; count++) {
		uint64_t address = blob->scopes.start + scope_offset;
		uint8_t bytes[MAX_SCOPE_HEAD_BYTES];

		if (!jvm_range_holds(blob->scopes, address))
			return 0;

		struct cursor head = cursor_over(bytes, min(sizeof(bytes), blob->scopes.end - address));
		jvm_read(reader, address, bytes, head.left);
		scope_offset = jvm_unsigned5(&head, layout->release);

		uint64_t method_number = jvm_unsigned5(&head, layout->release);
		scopes[count].bytecode_index = (int64_t)jvm_unsigned5(&head, layout->release) - 1;
		if (head.overrun || !method_number)
			return 0;
		scopes[count].method =
			jvm_read_word(reader, blob->metadata + (method_number - 1) * sizeof(uint64_t));
	}
	return count && !scope_offset && !reader->failed && scopes[count - 1].method == blob->method ? count
	                                                                                             : 0;
}
