#include "unwind/site.h"

#include "object/machine.h"
#include "unwind/go_site.h"
#include "unwind/idioms.h"
#include "unwind/infer.h"

struct examination {
	struct explorer *explorer;
	struct code_reader reader;
	uint64_t address;
	bool is_interrupted;
	struct frame_rule *rule;
	uint64_t function_start;
};

/* Rules by different registers cannot be compared, but a frame pointer and no frame at all do not go
 * together. */
static bool can_agree(const struct location *by_prologue, const struct location *by_epilogue)
{
	if (by_prologue->base == by_epilogue->base)
		return by_prologue->offset == by_epilogue->offset;
	return by_epilogue->base != REGISTER_SP || by_epilogue->offset > CALL_PUSHED_BYTES;
}

static bool infer_way_out(struct examination *exam)
{
	return infer_from_epilogue(exam->explorer, &exam->reader, exam->address,
	                           exam->is_interrupted ? EPILOGUE_FROM_PC : EPILOGUE_FROM_RETURN_ADDRESS,
	                           exam->rule);
}

/* The way out of a function is the surer guide. Only the way in tells where it starts. */
static enum site_kind infer(struct examination *exam)
{
	struct frame_rule by_prologue;
	uint64_t start = 0;
	bool returns = infer_way_out(exam);
	enum prologue_finding finding = infer_from_prologue(
		exam->explorer, &exam->reader, exam->address - !exam->is_interrupted, &start, &by_prologue);

	if (!returns && finding == PROLOGUE_NONE && exam->is_interrupted)
		returns = infer_from_epilogue(exam->explorer, &exam->reader, exam->address,
		                              EPILOGUE_WITHOUT_FRAME, exam->rule);
	if (finding == PROLOGUE_NONE || finding == PROLOGUE_TOO_FAR)
		return returns ? SITE_INFERRED : SITE_UNKNOWN;
	if (!returns)
		*exam->rule = by_prologue;
	/* A function that realigns its stack holds the CFA in a register. It may not have saved that yet. */
	if (exam->is_interrupted && finding == PROLOGUE_REACHES && by_prologue.cfa.offset == 0 &&
	    exam->rule->cfa.kind == LOCATION_EXPRESSION)
		exam->rule->cfa = by_prologue.cfa;
	if (can_agree(&by_prologue.cfa, &exam->rule->cfa) &&
	    (finding == PROLOGUE_REACHES || by_prologue.cfa.base == exam->rule->cfa.base))
		exam->function_start = start;
	return SITE_INFERRED;
}

static enum site_kind examine_undescribed(struct examination *exam)
{
	if (idiom_is_signal_return(&exam->reader, exam->address, &exam->function_start, exam->rule))
		return SITE_DESCRIBED;

	uint64_t entry = object_entry(exam->reader.code->object);
	bool is_program_entry = (exam->is_interrupted || exam->address != entry) &&
	                        idiom_is_program_entry(&exam->reader, exam->address);
	if (is_program_entry || idiom_is_thread_entry(&exam->reader, exam->address)) {
		exam->function_start = is_program_entry ? entry : 0;
		*exam->rule = (struct frame_rule){ .is_outermost = true };
		return SITE_DESCRIBED;
	}

	enum site_kind kind = infer(exam);
	return kind == SITE_INFERRED && exam->is_interrupted &&
	                       idiom_is_after_clone(&exam->reader, exam->address)
	               ? SITE_AFTER_CLONE
	               : kind;
}

static enum site_kind examine_call(struct examination *exam)
{
	uint64_t restorer;

	if (idiom_follows_call(&exam->reader, exam->address, &exam->function_start) ||
	    idiom_is_signal_return(&exam->reader, exam->address, &restorer, exam->rule))
		return SITE_AFTER_CALL;
	return SITE_UNKNOWN;
}

static enum site_kind examine_function(struct examination *exam)
{
	const struct code *code = exam->reader.code;
	struct function_extent extent = { 0 };
	int r = object_find_function(code->object, code->source, exam->address, &extent);

	code_reader_note(&exam->reader, r);
	exam->function_start = extent.start;
	return SITE_UNKNOWN;
}

static enum site_kind examine_frame(struct examination *exam)
{
	const struct code *code = exam->reader.code;
	struct function_extent extent = { 0 };
	int r = object_find_rule(code->object, code->source, exam->address - !exam->is_interrupted, &extent,
	                         exam->rule);

	code_reader_note(&exam->reader, r);

	/* A planted address is a function's start, and before that lies padding or another's end. */
	bool may_be_planted =
		!exam->is_interrupted && (r == -ENOENT || (r == 0 && extent.end == exam->address));
	if (may_be_planted && examine_call(exam) != SITE_AFTER_CALL) {
		examine_function(exam);
		return SITE_PLANTED;
	}
	exam->function_start = extent.start;
	if (r == -ENOENT)
		return examine_undescribed(exam);
	if (r == 0)
		idiom_mend_rule(&exam->reader, exam->address, exam->rule);
	if (r == 0 && MACHINE_DESCRIBES_CLONE && exam->is_interrupted &&
	    idiom_is_after_clone(&exam->reader, exam->address))
		return SITE_AFTER_CLONE;
	return r == 0 ? SITE_DESCRIBED : SITE_DAMAGED;
}

static enum site_kind answer(struct examination *exam, enum site_question question)
{
	switch (question) {
	case SITE_CALLED_BEFORE:
		return examine_call(exam);
	case SITE_FUNCTION_OF:
		return examine_function(exam);
	case SITE_CODE_AT:
	case SITE_CODE_FROM:
		return infer_way_out(exam) ? SITE_INFERRED : SITE_UNKNOWN;
	default:
		return examine_frame(exam);
	}
}

int site_examine(struct site_examiner *examiner, const struct code *code, enum site_question question,
                 uint64_t elf_address, struct site *ret)
{
	uint64_t go_function_start = 0;

	/* A language runtime's own tables come ahead of the file's unwind data. */
	if (question == SITE_INTERRUPTED_AT || question == SITE_RETURNED_TO) {
		int r = go_site_examine(code, elf_address, question == SITE_INTERRUPTED_AT, &examiner->rule,
		                        ret);

		if (r == 0 && ret->kind == SITE_INFERRED) {
			go_function_start = ret->function_start;
			question = question == SITE_INTERRUPTED_AT ? SITE_CODE_AT : SITE_CODE_FROM;
		} else if (r != -ENOENT) {
			return r;
		}
	}

	struct examination exam = {
		.explorer = &examiner->explorer,
		.reader.code = code,
		.address = elf_address,
		.is_interrupted = question == SITE_INTERRUPTED_AT || question == SITE_CODE_AT,
		.rule = &examiner->rule,
		.function_start = go_function_start,
	};
	enum site_kind kind = answer(&exam, question);

	if (kind > SITE_AFTER_CLONE)
		examiner->rule = (struct frame_rule){ 0 };
	*ret = (struct site){ kind, exam.function_start, &examiner->rule };
	return exam.reader.error;
}
