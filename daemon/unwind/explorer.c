#include "unwind/explorer.h"

/* Returns false for a jump's target that has been met before, or that there is no room to remember. */
static bool claim(struct explorer *explorer, uint64_t address)
{
	size_t index = address % EXPLORER_VISITED_SLOTS;

	if (!address || explorer->visited_count > EXPLORER_VISITED_SLOTS / 2)
		return false;
	for (; explorer->visited[index]; index = (index + 1) % EXPLORER_VISITED_SLOTS)
		if (explorer->visited[index] == address)
			return false;
	explorer->visited[index] = address;
	explorer->visited_count++;
	return true;
}

static void put_off(struct explorer *explorer, const struct path *path, uint64_t address, bool is_urgent)
{
	if (explorer->waiting_count == EXPLORER_MAX_PATHS || !claim(explorer, address))
		return;
	if (is_urgent)
		explorer->first_waiting =
			(explorer->first_waiting + EXPLORER_MAX_PATHS - 1) % EXPLORER_MAX_PATHS;

	size_t index = explorer->first_waiting + (is_urgent ? 0 : explorer->waiting_count);
	struct path *waiting = &explorer->waiting[index % EXPLORER_MAX_PATHS];
	*waiting = *path;
	waiting->address = address;
	explorer->waiting_count++;
}

static void run(struct path *path, const struct instruction *instruction)
{
	struct symbolic_value old_sp = path->state.registers[REGISTER_SP];
	int32_t rise;

	symbolic_run(&path->state, instruction);
	path->address += instruction->size;
	if (instruction_is_call(instruction)) {
		if (!path->has_called || !symbolic_difference(old_sp, path->highest_call_sp, &rise) ||
		    rise > 0)
			path->highest_call_sp = old_sp;
		path->has_called = true;
		path->has_released_stack = false;
	} else if (instruction->operation == OPERATION_BRANCH || instruction->operation == OPERATION_JUMP) {
		path->has_released_stack = false;
	} else if (!symbolic_difference(path->state.registers[REGISTER_SP], old_sp, &rise)) {
		path->has_released_stack = instruction->operation == OPERATION_LEAVE;
	} else if (rise) {
		path->has_released_stack = rise > 0;
	}
}

static bool follow(struct explorer *explorer, struct code_reader *reader, struct path *path,
                   explorer_visit *visit, void *context)
{
	struct instruction instruction;

	while (explorer->budget && code_reader_decode(reader, path->address, &instruction)) {
		enum verdict verdict = visit(context, path, &instruction);

		explorer->budget--;
		explorer->followed++;
		if (verdict != VERDICT_GO_ON)
			return verdict == VERDICT_FOUND;
		run(path, &instruction);
		if (instruction.operation == OPERATION_JUMP || instruction.operation == OPERATION_BRANCH)
			put_off(explorer, path, path->address + instruction.amount, true);
		/* A call may never return, and then what follows it is some other code. */
		if (instruction_is_call(&instruction))
			put_off(explorer, path, path->address, false);
		if (instruction_is_call(&instruction) || !instruction_falls_through(&instruction))
			break;
	}
	return false;
}

bool explore(struct explorer *explorer, struct code_reader *reader, uint64_t elf_address,
             explorer_visit *visit, void *context)
{
	struct path path = { .address = elf_address };

	memset(explorer->visited, 0, sizeof(explorer->visited));
	explorer->visited_count = explorer->waiting_count = 0;
	symbolic_state_init(&path.state);
	while (!follow(explorer, reader, &path, visit, context)) {
		if (!explorer->waiting_count || !explorer->budget || reader->error)
			return false;
		path = explorer->waiting[explorer->first_waiting];
		explorer->first_waiting = (explorer->first_waiting + 1) % EXPLORER_MAX_PATHS;
		explorer->waiting_count--;
	}
	return true;
}
