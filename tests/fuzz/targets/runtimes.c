/* CPython, HotSpot and V8, through the interface that the pipeline uses. The file's exports say which. */
#include "base/clock.h"
#include "process/module.h"
#include "python_sample.h"
#include "runtime/runtime.h"
#include "scene.h"
#include "unwind/managed.h"

enum {
	MAX_ROUNDS = 8 /* of questions and answers, for one sample */
};

static struct {
	ARRAY(struct job *) jobs;
	struct managed_program told;
	struct seen_set known_contents;
} outside;

typeof(runtime_submit) __wrap_runtime_submit;
typeof(runtime_name_frame) __wrap_runtime_name_frame;
typeof(runtime_tell_sampler) __wrap_runtime_tell_sampler, __wrap_runtime_tell_sampler_of_namesakes;
typeof(capture_set_managed) __wrap_capture_set_managed;
typeof(capture_known_contents) __wrap_capture_known_contents;

int __wrap_runtime_submit(struct runtime_instance *instance, struct job *job)
{
	require(array_push(&outside.jobs, job) == 0);
	return 0;
}

void *__wrap_runtime_name_frame(struct runtime_instance *instance, const struct runtime_frame *frame)
{
	require(frame->line_count > 0);
	for (size_t i = 0; i < frame->line_count; i++)
		require(text_is_utf8(frame->lines[i].name) && text_is_utf8(frame->lines[i].file));
	return instance;
}

int __wrap_runtime_tell_sampler(struct runtime_instance *instance, const struct managed_program *program)
{
	outside.told = *program;
	return 0;
}

int __wrap_runtime_tell_sampler_of_namesakes(struct runtime_instance *instance,
                                             const struct managed_program *program)
{
	return 0;
}

int __wrap_capture_set_managed(struct capture *capture, uint64_t key, const struct managed_program *program)
{
	return 0;
}

struct seen_set *__wrap_capture_known_contents(struct capture *capture)
{
	return &outside.known_contents;
}

/* As the sampler would: there is a section once it has been told, and CPython's names the layout. */
static void add_section(struct sample *sample, struct buffer *section)
{
	struct python_settings python;

	memcpy(&python, outside.told.settings, sizeof(python));
	if (outside.told.kind == MANAGED_PYTHON && section->size >= sizeof(python.layout_id))
		memcpy(section->bytes, &python.layout_id, sizeof(python.layout_id));
	if (outside.told.kind)
		sample->managed = (struct memory_window){ outside.told.kind, section->size, section->bytes };
}

static int step(void *context, const struct managed_step *managed_step)
{
	struct runtime_instance *instance = context;

	return instance->runtime->step(instance, managed_step);
}

static void unwind_sample(struct runtime_instance *instance, struct scene *scene)
{
	const struct runtime *runtime = instance->runtime;

	if (runtime->begin(instance) < 0)
		return;
	scene->sample.step_managed = runtime->step ? step : NULL;
	scene->sample.managed_context = instance;
	scene_unwind(scene);
	if (runtime->finish)
		runtime->finish(instance, scene->result);
	require(scene->result->count <= UNWIND_MAX_FRAMES);
}

/* Returns whether there were any. */
static bool run_jobs(struct runtime_instance *instance)
{
	bool any = false;

	if (instance->runtime->send)
		instance->runtime->send(instance);
	for (; outside.jobs.count; any = true) {
		struct job *job = outside.jobs.items[--outside.jobs.count];

		job->run(job);
		instance->runtime->answer(instance, job);
		job->free(job);
	}
	return any;
}

static void take_sample(struct runtime_instance *instance, struct scene *scene, struct cursor part)
{
	scoped_value(buffer_done) struct buffer section = { 0 };
	struct sample sample = {
		.time_ns = monotonic_ns(), .pid = 1, .tid = 1, .registers = scene->sample.registers
	};

	buffer_append(&section, part.next, min(part.left, (size_t)MAX_MANAGED_BYTES));
	instance->sample = &sample;
	instance->may_wait = true;
	for (int round = 0; round < MAX_ROUNDS; round++) {
		add_section(&sample, &section);
		unwind_sample(instance, scene);
		if (!run_jobs(instance) && round > 0)
			break;
	}
	instance->may_wait = false;
	unwind_sample(instance, scene);
	run_jobs(instance);
	instance->sample = NULL;
}

static void profile(const struct runtime *runtime, struct scene *scene, struct cursor section)
{
	scoped(free) struct mapped_file *file = calloc(1, sizeof(*file) + 1);
	scoped(free) struct runtime_instance *instance = calloc(1, runtime->instance_bytes);
	struct process process = { .pid = 1, .program = &(struct program){ 0 } };
	struct module module = { .file = file };
	struct process_view view = { &process };

	require(file && instance);
	require(space_map(&view.space, &(struct mapping){ SCENE_MEMORY_ADDRESS,
	                                                  SCENE_MEMORY_ADDRESS + SCENE_MEMORY_BYTES }) == 0);
	outside.told.kind = MANAGED_NONE;
	scene->code.owner = &module;
	*instance = (struct runtime_instance){ runtime, &process, process_memory_new(&process), scene->code,
		                               .view = &view };
	instance->shared = runtime->shared_new ? runtime->shared_new((struct capture *)&outside) : NULL;
	for (int i = 0; i < 2; i++)
		take_sample(instance, scene, section);
	if (runtime->sweep)
		runtime->sweep(instance, monotonic_ns() + HOUR_NS);
	if (runtime->done)
		runtime->done(instance);
	if (runtime->shared_free)
		runtime->shared_free(instance->shared);
	process_memory_unref(instance->memory);
	space_unref(view.space);
	scene->code.owner = NULL;
}

static void run(const struct input *input)
{
	scoped_value(scene_done) struct scene scene = { 0 };
	struct object_symbol symbol;

	if (!scene_init(&scene, input))
		return;
	for (const struct runtime *const *runtime = runtime_registry; *runtime; runtime++)
		if ((*runtime)->marker && object_find_symbol(scene.code.object, scene.code.source,
		                                             (*runtime)->marker, &symbol) == 0)
			profile(*runtime, &scene, input->parts[SCENE_SECTION]);
}

const struct fuzz_target runtimes_target = { "runtimes", run };
