/* The HotSpot JVM. Its frames are all on the native stack; what they stand for is read from its memory. */
#include "base/clock.h"
#include "base/log.h"
#include "runtime/hotspot/frames.h"

enum {
	MAX_HUNG_SURVEYS = 3
};

struct hotspot {
	struct runtime_instance instance;
	uint64_t exports[JVM_EXPORT_COUNT];
	size_t export_count;
	struct jvm_layout layout; /* it has no heaps until it has been read */
	struct jvm_cache cache;
	struct jvm_memo memo; /* empty while a survey has it */
	unsigned hung_surveys;
	int64_t unready_ns; /* when the JVM was last found to be still starting */
	bool is_refused;    /* it cannot be read or understood */
	bool wants_layout, is_surveying;
};

/* Returns 0 or -EAGAIN. */
static int find_exports(struct hotspot *jvm)
{
	const struct code *libjvm = &jvm->instance.code;

	for (struct object_symbol symbol; jvm->export_count < JVM_EXPORT_COUNT; jvm->export_count++) {
		int r = object_find_symbol(libjvm->object, libjvm->source,
		                           jvm_export_names[jvm->export_count], &symbol);

		if (r == -EAGAIN)
			return r;
		if (r < 0) {
			log_warning_once("a JVM does not export %s, so its Java frames stay unnamed",
			                 jvm_export_names[jvm->export_count]);
			jvm->is_refused = true;
			return 0;
		}
		jvm->exports[jvm->export_count] = symbol.elf_address + libjvm->bias;
	}
	return 0;
}

/* The layout is sent for at the first sample, even a native one, since the JVM may not live long. */
static int begin(struct runtime_instance *instance)
{
	struct hotspot *jvm = (struct hotspot *)instance;
	int r = jvm->is_refused ? 0 : find_exports(jvm);

	if (jvm->is_refused || (jvm->cache.is_final && !jvm->layout.heap_count))
		return -ENOTSUP;
	if (r < 0 || jvm->layout.heap_count)
		return r;
	if (instance->sample->time_ns <= jvm->unready_ns)
		return -ENOENT;
	jvm->wants_layout = true;
	return -EAGAIN;
}

static int step(struct runtime_instance *instance, const struct managed_step *step)
{
	struct hotspot *jvm = (struct hotspot *)instance;

	if (step->code->kind != CODE_GENERATED || !jvm_heap_of(&jvm->layout, step->frame->runtime_address))
		return MANAGED_PASS;
	return jvm_step(&(struct jvm_walk){ instance, &jvm->layout, &jvm->cache, step, !jvm->is_surveying });
}

static void send_survey(struct runtime_instance *instance)
{
	struct hotspot *jvm = (struct hotspot *)instance;

	if (jvm->is_surveying || (!jvm->wants_layout && !jvm->cache.questions.count))
		return;

	struct jvm_survey *survey = jvm_survey_new(instance->memory);
	if (!survey)
		return;
	memcpy(survey->exports, jvm->exports, sizeof(jvm->exports));
	survey->layout = jvm->layout;
	survey->questions = jvm_cache_take_questions(&jvm->cache);
	survey->memo = jvm->memo;
	jvm->memo = (struct jvm_memo){ 0 };
	jvm->is_surveying = runtime_submit(instance, &survey->job) == 0;
}

static void take_result(struct hotspot *jvm, struct jvm_survey *survey)
{
	jvm->memo = survey->memo;
	survey->memo = (struct jvm_memo){ 0 };
	if (survey->result == 0)
		jvm->layout = survey->layout;
	else if (survey->result == -EAGAIN || survey->result == -EMFILE)
		jvm->unready_ns = survey->started_ns;
	else if (survey->result == -EACCES)
		log_warning_once(
			"a JVM's memory may not be read, so its Java frames stay unnamed; that takes "
			"CAP_SYS_PTRACE, or the same user and kernel.yama.ptrace_scope=0");
	else if (survey->result == -ENOTSUP)
		log_warning_once(
			"HotSpot %s is not supported, so its Java frames stay unnamed; everprof knows "
			"releases %d to %d",
			survey->layout.version[0] ? survey->layout.version : "of an unknown version",
			JVM_OLDEST_RELEASE, JVM_NEWEST_RELEASE);
	jvm->cache.is_final |= survey->result == -ESRCH;
	jvm->is_refused |= survey->result == -EACCES || survey->result == -ENOTSUP;
}

/* One may be due to a stalled machine. Memory that always hangs would hold up a worker each time. */
static void note_hung_survey(struct hotspot *jvm)
{
	if (++jvm->hung_surveys < MAX_HUNG_SURVEYS)
		return;
	log_warning_once(
		"reading a JVM's memory has hung %d times, so its Java frames stay unnamed from now on",
		MAX_HUNG_SURVEYS);
	jvm->is_refused = true;
}

/* Questions that were noted meanwhile may have been answered; the waiting samples will raise the rest anew.
 */
static void answer(struct runtime_instance *instance, struct job *job)
{
	struct hotspot *jvm = (struct hotspot *)instance;
	jvm_questions outdated = jvm_cache_take_questions(&jvm->cache);

	array_done(&outdated);
	jvm->is_surveying = jvm->wants_layout = false;
	if (!job) {
		note_hung_survey(jvm);
		return;
	}
	jvm_cache_file(&jvm->cache, (struct jvm_survey *)job, monotonic_ns());
	take_result(jvm, (struct jvm_survey *)job);
}

static void sweep(struct runtime_instance *instance, int64_t now_ns)
{
	struct hotspot *jvm = (struct hotspot *)instance;

	jvm_cache_sweep(&jvm->cache, now_ns);
	if (now_ns - jvm->memo.begun_ns > JVM_UNUSED_NS)
		jvm_memo_clear(&jvm->memo);
}

static void done(struct runtime_instance *instance)
{
	struct hotspot *jvm = (struct hotspot *)instance;

	jvm_cache_done(&jvm->cache);
	jvm_memo_clear(&jvm->memo);
}

const struct runtime hotspot_runtime = {
	.library = "libjvm.so",
	.marker = "gHotSpotVMStructs",
	.instance_bytes = sizeof(struct hotspot),
	.begin = begin,
	.step = step,
	.send = send_survey,
	.answer = answer,
	.sweep = sweep,
	.done = done,
};
