#include "runtime/python/frames.h"

#include "base/clock.h"
#include "base/text.h"

#define CLASS_WAIT_NS (3 * SECOND_NS)

static bool next_record(struct cursor *records, struct python_record *record, struct cursor *description)
{
	cursor_copy(records, record, sizeof(*record));
	*description = cursor_split(records, record->description_bytes);
	return !records->overrun;
}

/* Without memory, the name stays as it is. */
static void ask_for_class(const struct python_reading *reading, struct class_job **job, uint64_t key,
                          struct python_code *code)
{
	scoped(free) char *name = strdup(code->name);

	code->class_state = CLASS_SETTLED;
	*job = *job ?: class_job_new(reading->instance->memory, reading->version);
	if (!name || !*job || array_reserve(&(*job)->questions, (*job)->questions.count + 1) < 0)
		return;
	(*job)->questions.items[(*job)->questions.count++] =
		(struct class_question){ key, code->address, code->globals_address, code->first_line,
		                         take(name) };
	code->class_state = CLASS_ASKED;
	code->asked_ns = monotonic_ns();
}

int python_frames_prepare(const struct python_reading *reading)
{
	struct cursor records = reading->records, description;
	struct class_job *job = NULL;
	bool waits = false;

	for (struct python_record record; next_record(&records, &record, &description);) {
		struct python_code *code =
			record.kind != PYTHON_FRAME ? NULL
			: description.left ? python_codes_add(reading->codes, record.value, description)
					   : python_codes_get(reading->codes, record.value);

		if (code && code->class_state == CLASS_UNASKED)
			ask_for_class(reading, &job, record.value, code);
		if (code && code->class_state == CLASS_ASKED &&
		    monotonic_ns() - code->asked_ns > CLASS_WAIT_NS)
			code->class_state = CLASS_SETTLED;
		waits |= code && code->class_state == CLASS_ASKED;
	}
	if (job && runtime_submit(reading->instance, &job->job) < 0)
		return 0;
	return waits ? -EAGAIN : 0;
}

void python_frames_answer(struct python_codes *codes, struct class_job *job)
{
	array_each(question, &job->questions) {
		struct python_code *code = python_codes_get(codes, question->key);

		if (!code)
			continue;
		code->class_state = CLASS_SETTLED;
		if (question->qualified_name) {
			free(code->name);
			code->name = take(question->qualified_name);
		}
	}
}

static void *name_placeholder(const struct python_reading *reading, const char *text)
{
	struct runtime_line line = { text, "" };

	return runtime_name_frame(reading->instance,
	                          &(struct runtime_frame){ NULL, FRAME_INTERPRETED, &line, 1 });
}

static void *name_unreadable(const struct python_reading *reading)
{
	return name_placeholder(reading, "[unreadable Python frame]");
}

static void *name_code(const struct python_reading *reading, struct python_code *code, uint32_t instruction)
{
	struct runtime_line line = { code->name, code->file,
		                     python_code_line(code, reading->version->layout.minor, instruction),
		                     code->first_line };

	return runtime_name_frame(reading->instance,
	                          &(struct runtime_frame){ "python", FRAME_INTERPRETED, &line, 1 });
}

/* From 3.13 on, a frame of the interpreter's own stands between a class's caller and its __init__. */
static bool is_shim(const struct python_code *code)
{
	return text_equal(code->file, "__init__") && text_equal(code->name, "__init__");
}

static void add_record(const struct python_reading *reading, const struct python_record *record,
                       struct python_stack *stack)
{
	if (record->kind == PYTHON_ENTRY) {
		if (stack->count && !stack->frames[stack->count - 1].ends_run) {
			stack->frames[stack->count - 1].anchor = record->value;
			stack->frames[stack->count - 1].ends_run = true;
		}
		return;
	}

	struct python_code *code =
		record->kind == PYTHON_FRAME ? python_codes_get(reading->codes, record->value) : NULL;
	if (stack->count < PYTHON_MAX_FRAMES && !(code && is_shim(code)))
		stack->frames[stack->count++] = (struct python_frame){
			code ? name_code(reading, code, record->instruction) : name_unreadable(reading),
			.ends_run = reading->version->layout.minor <= 10,
		};
}

void python_frames_name(const struct python_reading *reading, struct python_stack *ret)
{
	struct cursor records = reading->records, description;

	ret->count = 0;
	ret->is_whole = reading->end == PYTHON_WHOLE;
	/* A walk goes round a cycle a few times before it can tell, so none of it can be believed. */
	for (struct python_record record;
	     reading->end != PYTHON_CYCLIC && next_record(&records, &record, &description);)
		add_record(reading, &record, ret);
	if (!ret->is_whole)
		ret->frames[ret->count++] =
			(struct python_frame){ reading->end == PYTHON_TOO_DEEP
			                               ? name_placeholder(reading, "[more Python frames]")
			                               : name_unreadable(reading) };
}
