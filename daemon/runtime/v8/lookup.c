#include "runtime/v8/lookup.h"

#include "base/arith.h"
#include "base/clock.h"

/* What a hostile heap can cost. */
#define MAX_LOOKUP_NS SECOND_NS
#define MAX_QUESTION_BYTES (160 * MIB)
#define MAX_ANSWER_BYTES (16 * MIB) /* once a lookup has as many, it leaves the other questions open */

void v8_known_function_free(struct v8_known_function *known)
{
	if (!known)
		return;
	v8_function_done(&known->function);
	array_done(&known->rows);
	free(known);
}
DEFINE_SCOPED(struct v8_known_function *, v8_known_function_free)

size_t v8_known_function_bytes(const struct v8_known_function *known)
{
	return sizeof(*known) + v8_function_bytes(&known->function) +
	       known->rows.capacity * sizeof(struct v8_row);
}

static struct v8_known_function *read_function(struct v8_reader *reader, uint64_t shared, uint64_t positions)
{
	scoped(v8_known_function_free) struct v8_known_function *known = calloc(1, sizeof(*known));
	const struct v8_script *script = known ? v8_function_init(&known->function, reader, shared) : NULL;

	if (!script)
		return NULL;

	struct v8_heap *heap = &reader->heap;
	uint64_t table =
		v8_field(heap, v8_shared_bytecode(heap, shared), heap->layout->bytecode_positions_at);
	v8_rows_of_bytecode(heap, table, script, &known->rows);
	known->positions = positions;
	return take(known);
}

static struct v8_known_function *read_sampled(struct v8_reader *reader, const struct v8_frame *frame)
{
	scoped(v8_known_function_free) struct v8_known_function *known =
		read_function(reader, frame->shared, frame->positions);

	return known && v8_same_function(known->function.id, frame->id) ? take(known) : NULL;
}

/* Another object may be at that address by now, but not one with the frame's bytecode. */
static struct v8_known_function *read_object(struct v8_reader *reader, uint64_t function, uint64_t bytecode)
{
	struct v8_heap *heap = &reader->heap;
	uint64_t shared =
		v8_typed_field(heap, function, heap->layout->function_shared_at, heap->layout->shared_type);

	if (!shared || (bytecode && v8_shared_bytecode(heap, shared) != bytecode))
		return NULL;
	return read_function(reader, shared, 0);
}

/* Returns the size of the answer. */
static size_t answer(struct v8_reader *reader, struct v8_question *question)
{
	v8_scripts_trim(reader->scripts);
	v8_heap_forget(&reader->heap);
	reader->heap.bytes_left = MAX_QUESTION_BYTES;
	reader->tid = question->tid;
	if (question->kind == V8_ASK_CODE)
		question->code = v8_code_new(reader, question->address);
	else if (question->kind == V8_ASK_SAMPLED)
		question->function = read_sampled(reader, &question->frame);
	else
		question->function = read_object(reader, question->address, question->bytecode);
	if (question->code)
		return v8_code_bytes(question->code);
	return question->function ? v8_known_function_bytes(question->function) : 0;
}

/* Samples that waited together often ask about the same code. */
static bool is_answered_earlier(const struct v8_lookup *lookup, const struct v8_question *question)
{
	for (const struct v8_question *earlier = lookup->questions.items; earlier < question; earlier++)
		if (question->kind == V8_ASK_CODE && earlier->code &&
		    question->address - earlier->code->start < earlier->code->size)
			return true;
	return false;
}

static int read_memory(void *context, uint64_t address, void *bytes, size_t size)
{
	const struct v8_lookup *lookup = context;

	if (monotonic_ns() - lookup->started_ns > MAX_LOOKUP_NS)
		return -ETIMEDOUT;
	return process_memory_read(lookup->memory, address, bytes, size);
}

static void run(struct job *job)
{
	struct v8_lookup *lookup = (struct v8_lookup *)job;
	struct v8_reader reader = { { &lookup->layout, read_memory, lookup }, &lookup->scripts };
	size_t bytes = 0;

	lookup->started_ns = monotonic_ns();
	array_each(question, &lookup->questions)
		if (bytes < MAX_ANSWER_BYTES && !is_answered_earlier(lookup, question))
			bytes += answer(&reader, question);
	lookup->ended_ns = monotonic_ns();
	lookup->failure = reader.heap.failure;
}

static void lookup_free(struct job *job)
{
	struct v8_lookup *lookup = (struct v8_lookup *)job;

	array_each(question, &lookup->questions) {
		v8_code_free(question->code);
		v8_known_function_free(question->function);
	}
	array_done(&lookup->questions);
	v8_scripts_done(&lookup->scripts);
	process_memory_unref(lookup->memory);
	free(lookup);
}

struct v8_lookup *v8_lookup_new(const struct v8_layout *layout, struct process_memory *memory)
{
	struct v8_lookup *lookup = malloc(sizeof(*lookup));

	if (lookup)
		*lookup = (struct v8_lookup){ { run, lookup_free }, *layout, process_memory_ref(memory) };
	return lookup;
}
