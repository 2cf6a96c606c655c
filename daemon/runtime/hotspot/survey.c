#include "runtime/hotspot/survey.h"

#include "base/clock.h"

enum {
	MAX_ANSWER_BYTES = 4 * MIB /* in one survey */
};

/* Well within the time after which a job counts as hung. */
#define MAX_SURVEY_NS SECOND_NS

static int read_process(void *memory, uint64_t address, void *bytes, size_t size)
{
	return process_memory_read(memory, address, bytes, size);
}

/* The blob is looked at again afterwards, in case it was replaced meanwhile. */
static void answer_site(struct jvm_site_reader *sites, struct jvm_question *question)
{
	scoped(free) struct jvm_blob *blob = malloc(sizeof(*blob));

	if (!blob ||
	    !jvm_blob_find(sites->reader, sites->layout, jvm_site_key_address(question->subject), blob))
		return;

	scoped(free) struct jvm_site *site = jvm_site_read(sites, blob, question->subject);
	if (!site)
		return;
	if (!jvm_blob_is_alive(sites->reader, sites->layout, blob->extent.start, blob->identity,
	                       blob->kind)) {
		jvm_memo_clear(sites->memo);
		return;
	}
	question->blob = take(blob);
	question->site = take(site);
}

static void answer(struct jvm_site_reader *sites, struct jvm_question *question)
{
	sites->reader->failed = false;
	if (question->kind == ASK_SITE)
		answer_site(sites, question);
	else if (question->kind == ASK_METHOD)
		question->method = jvm_method_read(sites->reader, sites->layout, question->subject);
	else
		question->is_alive = jvm_blob_is_alive(sites->reader, sites->layout, question->subject,
		                                       question->identity, question->blob_kind);
	question->is_answered = !sites->reader->lost;
}

/* Neighbours share blocks of memory. */
static int by_subject(const void *a, const void *b)
{
	const struct jvm_question *first = a, *second = b;

	return compare(first->kind, second->kind) ?: compare(first->subject, second->subject);
}

static void answer_all(struct jvm_survey *survey, struct jvm_reader *reader)
{
	struct jvm_site_reader sites = { reader, &survey->layout, &survey->memo };
	size_t bytes = 0;

	jvm_memo_begin(&survey->memo, reader, &survey->layout, survey->started_ns);
	array_sort(&survey->questions, by_subject);
	array_each(question, &survey->questions) {
		answer(&sites, question);
		bytes += question->site     ? question->site->bytes
		         : question->method ? question->method->bytes
		                            : 0;
		if (reader->lost || bytes > MAX_ANSWER_BYTES ||
		    monotonic_ns() - survey->started_ns > MAX_SURVEY_NS)
			break;
	}
}

static void run(struct job *job)
{
	struct jvm_survey *survey = (struct jvm_survey *)job;
	struct jvm_reader reader;

	jvm_reader_init(&reader, read_process, survey->memory);
	survey->started_ns = monotonic_ns();
	if (!survey->layout.heap_count)
		survey->result = jvm_layout_read(&reader, survey->exports, &survey->layout);
	if (survey->result == 0)
		answer_all(survey, &reader);
	reader.failed = false;
	if (survey->layout.unloaded_classes)
		jvm_read_afresh(&reader, survey->layout.unloaded_classes, &survey->unloaded_classes,
		                sizeof(uint64_t));
	survey->result = reader.lost ?: survey->result;
}

static void free_survey(struct job *job)
{
	struct jvm_survey *survey = (struct jvm_survey *)job;

	array_each(question, &survey->questions) {
		free(question->blob);
		free(question->site);
		free(question->method);
	}
	array_done(&survey->questions);
	jvm_memo_clear(&survey->memo);
	process_memory_unref(survey->memory);
	free(survey);
}

struct jvm_survey *jvm_survey_new(struct process_memory *memory)
{
	struct jvm_survey *survey = malloc(sizeof(*survey));

	if (survey)
		*survey = (struct jvm_survey){ { run, free_survey }, process_memory_ref(memory) };
	return survey;
}
