#include "runtime/v8/naming.h"

#include "base/clock.h"

#define LANGUAGE "javascript"
#define UNKNOWN_FUNCTION "[unknown JavaScript]"

/* How far apart in time a sample and a reading may be, if the sampler has not vouched for it. */
#define UNCHECKED_NS (2 * SECOND_NS)

enum {
	MAX_INLINE_LINES = 32,
	BYTECODE_OFFSET_REGISTER = REGISTER_R9,
	BYTECODE_REGISTER = REGISTER_R12,
};

static void ask(struct v8_instance *v8, struct v8_question question)
{
	question.tid = v8->base.sample->tid;
	v8->waits |= v8_catalog_ask(&v8->catalog, &question, v8->base.sample->time_ns);
}

static bool has_sampled_bytes(const struct v8_code *code, const struct v8_frame *sampled)
{
	uint64_t offset = sampled->pc - code->start;

	return offset <= code->size && memcmp(code->bytes + offset, &sampled->pc_bytes,
	                                      min(code->size - offset, sizeof(sampled->pc_bytes))) == 0;
}

/*
 * Nothing vouches for a frame's addresses, so they are looked at anew, and early enough that a process's last
 * samples need no reading. An optimized frame has no bytecode, so its context serves as the second address.
 */
static const struct v8_known_function *
function_in_slots(struct v8_instance *v8, const struct v8_frame_slots *slots, bool is_optimized)
{
	int64_t time_ns = v8->base.sample->time_ns;
	uint64_t bytecode = is_optimized ? 0 : slots->bytecode;
	uint64_t key = seen_mix(seen_mix(0, slots->function), is_optimized ? slots->context : bytecode);
	const struct v8_known_function *known = v8_catalog_function(&v8->catalog, key, time_ns);

	if ((!known || time_ns - known->read_ns > UNCHECKED_NS / 2) &&
	    (is_optimized || v8_is_object(bytecode)))
		ask(v8, (struct v8_question){ key, key, .kind = V8_ASK_OBJECT, .address = slots->function,
		                              .bytecode = bytecode });
	return known && time_ns - known->read_ns < UNCHECKED_NS ? known : NULL;
}

static bool runs_function_in_slots(struct v8_instance *v8, const struct v8_place *place,
                                   const struct v8_code *code)
{
	const struct v8_known_function *known =
		place->has_function ? function_in_slots(v8, &place->slots, true) : NULL;

	return known && v8_same_function(known->function.id, code->function.id);
}

/* V8 reuses the memory of dead code within milliseconds, so a recent reading alone never gives a name. */
static bool is_current(struct v8_instance *v8, const struct v8_place *place, const struct v8_code *code)
{
	int64_t time_ns = v8->base.sample->time_ns;
	bool is_recent = llabs(code->read_ns - time_ns) < UNCHECKED_NS;

	if (code->kind == V8_CODE_REGEXP && place->has_function)
		return false;
	if (!place->is_sampled && code->kind == V8_CODE_OPTIMIZED)
		return (code->since_ns <= time_ns && time_ns <= code->read_ns) ||
		       (is_recent && runs_function_in_slots(v8, place, code));
	if (!place->is_sampled)
		return is_recent;
	if (code->kind == V8_CODE_OPTIMIZED && !v8_same_function(code->function.id, place->sampled.id))
		return false;
	if (place->sampled.pc != place->pc)
		return is_recent || code->kind == V8_CODE_OPTIMIZED;
	return has_sampled_bytes(code, &place->sampled);
}

const struct v8_code *v8_code_at(struct v8_instance *v8, const struct v8_place *place)
{
	int64_t time_ns = v8->base.sample->time_ns;
	const struct v8_code *code = v8_catalog_code(&v8->catalog, place->address, time_ns);

	if (code && is_current(v8, place, code))
		return code;
	if (!code || code->read_ns < time_ns)
		ask(v8,
		    (struct v8_question){ place->address, .kind = V8_ASK_CODE, .address = place->address });
	return NULL;
}

/* V8 makes a function's position table only once it needs it, so a function may be read again. */
static const struct v8_known_function *sampled_function(struct v8_instance *v8, const struct v8_frame *frame)
{
	uint64_t key = v8_function_key(v8->base.sample->tid, frame->id);
	const struct v8_known_function *known =
		v8_catalog_function(&v8->catalog, key, v8->base.sample->time_ns);

	if (!known ||
	    (!known->rows.count && v8_is_object(frame->positions) && frame->positions != known->positions))
		ask(v8, (struct v8_question){ seen_mix(key, frame->shared), key, .kind = V8_ASK_SAMPLED,
		                              .frame = *frame });
	return known;
}

static struct runtime_line line_in(const struct v8_function *function, uint32_t line)
{
	return (struct runtime_line){ function->name, function->file, line ?: function->start_line,
		                      function->start_line };
}

static void *name_lines(struct v8_instance *v8, enum frame_kind kind, const struct runtime_line *lines,
                        size_t count)
{
	return runtime_name_frame(&v8->base, &(struct runtime_frame){ LANGUAGE, kind, lines, count });
}

static void *name_fixed(struct v8_instance *v8, const char *name)
{
	return name_lines(v8, FRAME_JIT, &(struct runtime_line){ name, "" }, 1);
}

void *v8_name_regexp(struct v8_instance *v8)
{
	return name_fixed(v8, "[regular expression]");
}

static void *name_optimized(struct v8_instance *v8, const struct v8_code *code, uint64_t address)
{
	const struct v8_row *row = v8_rows_find(&code->rows, address - code->start);
	struct runtime_line lines[MAX_INLINE_LINES];
	uint32_t line = row ? row->line : 0;
	size_t count = 0;

	for (int32_t index = row ? row->inlining : V8_NOT_INLINED; index != V8_NOT_INLINED;) {
		const struct v8_inlining *inlining = &code->inlinings.items[index];

		if (inlining->function.name && count < MAX_INLINE_LINES - 1)
			lines[count++] = line_in(&inlining->function, line);
		line = inlining->call_line;
		index = inlining->caller;
	}
	lines[count++] = line_in(&code->function, line);
	return name_lines(v8, FRAME_JIT, lines, count);
}

/* The interpreter counts from the tagged array, and saves its register in the frame only to make a call. */
static int64_t interpreted_offset(const struct v8_instance *v8, const struct v8_place *place)
{
	const __u64 *registers = v8->base.sample->registers.values;
	uint64_t offset = place->slots.bytecode_offset >> V8_SMI_SHIFT;

	if (registers[REGISTER_FP] == place->fp && registers[BYTECODE_REGISTER] == place->slots.bytecode &&
	    registers[BYTECODE_OFFSET_REGISTER] <= INT32_MAX)
		offset = registers[BYTECODE_OFFSET_REGISTER];
	else if ((uint32_t)place->slots.bytecode_offset)
		return -1;
	return (int64_t)offset - (v8->layout.bytecode_data_at - V8_HEAP_OBJECT_TAG);
}

/* Negative if it is not known. */
static int64_t bytecode_offset(const struct v8_instance *v8, const struct v8_place *place,
                               const struct v8_code *code)
{
	if (!place->is_generated)
		return interpreted_offset(v8, place);

	const struct v8_row *row = code && code->kind == V8_CODE_BASELINE
	                                   ? v8_rows_find(&code->rows, place->address - code->start)
	                                   : NULL;
	return row ? (int64_t)row->line : -1;
}

void *v8_name_place(struct v8_instance *v8, const struct v8_place *place, const struct v8_code *code)
{
	if (code && code->kind == V8_CODE_OPTIMIZED)
		return name_optimized(v8, code, place->address);
	if (code && code->kind == V8_CODE_REGEXP)
		return v8_name_regexp(v8);
	if (!place->has_function || (place->is_sampled && !place->sampled.id.script))
		return NULL;

	const struct v8_known_function *known = place->is_sampled
	                                                ? sampled_function(v8, &place->sampled)
	                                                : function_in_slots(v8, &place->slots, false);
	if (!known)
		return place->is_sampled || place->is_generated ? name_fixed(v8, UNKNOWN_FUNCTION) : NULL;

	int64_t offset = bytecode_offset(v8, place, code);
	const struct v8_row *row = offset < 0 ? NULL : v8_rows_find(&known->rows, offset);
	struct runtime_line line = line_in(&known->function, row ? row->line : 0);
	return name_lines(v8, place->is_generated ? FRAME_JIT : FRAME_INTERPRETED, &line, 1);
}
