/* CPython. The sampler walks its frames and copies their names; see docs/python.md. */
#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "process/module.h"
#include "runtime/python/frames.h"

#define SEED_PERIOD_NS MINUTE_NS

enum {
	KEPT_BUILDS = 16
};

struct python_shared {
	struct capture *capture;
	struct python_codes codes;
	struct python_stack stack; /* of the sample at hand */
	int64_t next_seed_ns;

	/* So that a script which runs again and again costs no reading of its interpreter. */
	struct {
		uint64_t object_id;
		struct python_build build;
	} builds[KEPT_BUILDS];
	size_t builds_read;
};

struct python {
	struct runtime_instance instance;
	bool knows_build;
	struct python_build build;
	uint32_t layout_id;
	int64_t told_ns;
};

/* Leaves out the way to the list of threads: it differs between patch releases, and a guess never takes it.
 */
static uint32_t layout_id_of(const struct python_layout *layout)
{
	struct python_layout used = *layout;

	used.at.runtime_interpreters = used.at.interpreter_next = used.at.interpreter_threads = 0;
	return hash_bytes(&used, sizeof(used));
}

static struct managed_program program_for(const struct python_layout *layout, uint64_t runtime_address)
{
	struct python_settings settings = { *layout, layout_id_of(layout), hash_number(0), runtime_address };
	struct managed_program program = { MANAGED_PYTHON };

	memcpy(program.settings, &settings, sizeof(settings));
	return program;
}

/* Lets the sampler try a layout on the very first sample of every program with such an executable. */
static void tell_name(struct capture *capture, const char *name, const struct python_layout *layout)
{
	struct managed_program program = program_for(layout, 0);
	__u64 padded[MANAGED_NAME_BYTES / 8] = { 0 };

	memcpy(padded, name, strnlen(name, MANAGED_NAME_BYTES - 1));
	capture_set_managed(capture, executable_name_key_of(padded, layout->is_free_threaded), &program);
}

/* CPython installs itself as python3.X, and a free-threaded one as python3.Xt too. */
static void tell_usual_names(struct python_shared *shared, int64_t now_ns)
{
	for (size_t i = 0; i < python_version_count; i++) {
		const struct python_layout *layout = &python_versions[i].layout;
		char name[MANAGED_NAME_BYTES];

		for (int has_suffix = 0; has_suffix <= layout->is_free_threaded; has_suffix++) {
			snprintf(name, sizeof(name), "python3.%u%s", layout->minor, has_suffix ? "t" : "");
			tell_name(shared->capture, name, layout);
		}
	}
	shared->next_seed_ns = now_ns + SEED_PERIOD_NS;
}

static void *shared_new(struct capture *capture)
{
	struct python_shared *shared = calloc(1, sizeof(*shared));

	if (!shared)
		return NULL;
	shared->capture = capture;
	shared->codes.known = capture ? capture_known_contents(capture) : NULL;
	if (shared->codes.known)
		tell_usual_names(shared, monotonic_ns());
	return shared;
}

static void shared_sweep(void *context, int64_t now_ns)
{
	struct python_shared *shared = context;

	python_codes_sweep(&shared->codes, now_ns);
	/* The sampler forgets entries that go unused. */
	if (shared->codes.known && now_ns >= shared->next_seed_ns)
		tell_usual_names(shared, now_ns);
}

static void shared_free(void *context)
{
	struct python_shared *shared = context;

	python_codes_done(&shared->codes);
	free(shared);
}

static int find_build(struct python_shared *shared, const struct code *code, struct python_build *ret)
{
	for (size_t i = 0; i < KEPT_BUILDS; i++) {
		if (shared->builds[i].object_id == code->object_id) {
			*ret = shared->builds[i].build;
			return 0;
		}
	}

	int r = python_build_read(code, ret);
	if (r == 0) {
		size_t slot = shared->builds_read++ % KEPT_BUILDS;

		shared->builds[slot].object_id = code->object_id;
		shared->builds[slot].build = *ret;
	}
	return r;
}

static int learn_build(struct python *python)
{
	const struct code *code = &python->instance.code;
	int r = find_build(python->instance.shared, code, &python->build);

	if (r < 0)
		return r;
	python->knows_build = true;
	python->layout_id = layout_id_of(&python->build.layout);
	if (!python->build.version)
		log_warning_once(
			"%s is Python %s, whose frames cannot be read, so its stacks are native only; "
			"this everprof knows 3.%u to 3.%u",
			((const struct module *)code->owner)->file->path, python->build.release,
			python_versions[0].layout.minor,
			python_versions[python_version_count - 1].layout.minor);
	return 0;
}

static void tell_sampler(struct python *python)
{
	struct runtime_instance *instance = &python->instance;
	const struct python_shared *shared = instance->shared;
	struct managed_program program =
		program_for(&python->build.layout, python->build.runtime_address + instance->code.bias);
	const char *executable = instance->process->program->exe;

	runtime_tell_sampler(instance, &program);
	if (executable)
		tell_name(shared->capture, path_base_name(executable), &python->build.layout);
	python->told_ns = monotonic_ns();
}

/* Returns false if the sample has no section, or one that was made on a wrong guess. */
static bool open_section(const struct python *python, struct python_section *section, struct cursor *records)
{
	struct memory_window managed = python->instance.sample->managed;

	*records = cursor_over(managed.bytes, managed.size);
	cursor_copy(records, section, sizeof(*section));
	return !records->overrun && managed.address == MANAGED_PYTHON &&
	       section->layout_id == python->layout_id;
}

static int begin(struct runtime_instance *instance)
{
	struct python *python = (struct python *)instance;
	const struct python_shared *shared = instance->shared;
	struct python_section section;
	struct cursor records;

	if (!shared->codes.known)
		return -ENOTSUP;

	int r = python->knows_build ? 0 : learn_build(python);
	if (r < 0 || !python->build.version)
		return r ?: -ENOTSUP;

	bool has_section = open_section(python, &section, &records);
	if ((!has_section || section.is_by_name) && instance->sample->time_ns > python->told_ns)
		tell_sampler(python);
	return has_section ? 0 : -ENODATA;
}

static int finish(struct runtime_instance *instance, struct unwind_result *result)
{
	const struct python *python = (const struct python *)instance;
	struct python_shared *shared = instance->shared;
	struct python_reading reading = { instance, &shared->codes, python->build.version };
	struct python_section section;

	open_section(python, &section, &reading.records);
	reading.end = section.end;

	int r = python_frames_prepare(&reading);
	if (instance->may_wait && (r < 0 || result->end == UNWIND_PENDING))
		return r;
	python_frames_name(&reading, &shared->stack);
	python_weave(&(struct python_image){ &python->build, instance->code.object, instance->code.bias },
	             &shared->stack, result);
	return 0;
}

static void answer(struct runtime_instance *instance, struct job *job)
{
	struct python_shared *shared = instance->shared;

	if (job)
		python_frames_answer(&shared->codes, (struct class_job *)job);
}

const struct runtime python_runtime = {
	.library = "libpython",
	.marker = "PyEval_EvalCode",
	.instance_bytes = sizeof(struct python),
	.begin = begin,
	.finish = finish,
	.answer = answer,
	.shared_new = shared_new,
	.shared_sweep = shared_sweep,
	.shared_free = shared_free,
};
