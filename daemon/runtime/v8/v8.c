/* JavaScript in Node. docs/node.md has the method. */
#include "base/clock.h"
#include "base/log.h"
#include "process/module.h"
#include "runtime/v8/releases.h"
#include "runtime/v8/step.h"

#define TELL_AGAIN_NS (5 * SECOND_NS)

static const char *path_of(const struct v8_instance *v8)
{
	return ((const struct module *)v8->base.code.owner)->file->path;
}

static int read_layout(struct v8_instance *v8)
{
	int r = v8_layout_read(&v8->base.code, &v8->layout);

	if (r == -EAGAIN)
		return r;
	v8->state = r == 0 ? V8_READY : V8_UNSUPPORTED;
	if (r < 0)
		log_warning_once(
			"%s has V8 %d.%d, which is not known or not built as usual, so its JavaScript "
			"functions are not named; " V8_KNOWN_RELEASES " are supported",
			path_of(v8), v8->layout.major, v8->layout.minor);
	return r;
}

/* The sampler forgets programs that have been idle for long. */
static void tell_sampler(struct v8_instance *v8)
{
	const struct sample *sample = v8->base.sample;

	if (v8->told_ns &&
	    (sample->managed.address == MANAGED_V8 || sample->time_ns < v8->told_ns + TELL_AGAIN_NS))
		return;

	struct managed_program program = { MANAGED_V8 };
	struct v8_settings settings = v8_layout_settings(&v8->layout);
	memcpy(program.settings, &settings, sizeof(settings));
	runtime_tell_sampler(&v8->base, &program);

	/* Short runs then wake us in time. Another V8 has other types, so no function is found in it. */
	runtime_tell_sampler_of_namesakes(&v8->base, &program);
	v8->told_ns = monotonic_ns();
}

static int begin(struct runtime_instance *instance)
{
	struct v8_instance *v8 = (struct v8_instance *)instance;
	int r = v8->state == V8_UNREAD ? read_layout(v8) : v8->state == V8_READY ? 0 : -ENOTSUP;

	if (r < 0)
		return r;
	tell_sampler(v8);
	v8->waits = false;
	v8->next_sampled = 0;
	return 0;
}

static int step(struct runtime_instance *instance, const struct managed_step *managed_step)
{
	return v8_step((struct v8_instance *)instance, managed_step);
}

static int finish(struct runtime_instance *instance, struct unwind_result *result)
{
	return ((struct v8_instance *)instance)->waits ? -EAGAIN : 0;
}

static void send_questions(struct runtime_instance *instance)
{
	struct v8_instance *v8 = (struct v8_instance *)instance;

	v8_catalog_send(&v8->catalog, instance, &v8->layout);
}

static void answer(struct runtime_instance *instance, struct job *job)
{
	struct v8_instance *v8 = (struct v8_instance *)instance;

	v8_catalog_take_answers(&v8->catalog, (struct v8_lookup *)job);
	if (v8->catalog.failure == -EACCES)
		log_warning_once(
			"may not read the memory of a process of %s, so its JavaScript functions are not "
			"named; that takes CAP_SYS_PTRACE",
			path_of(v8));
	send_questions(instance);
}

static void sweep(struct runtime_instance *instance, int64_t now_ns)
{
	v8_catalog_sweep(&((struct v8_instance *)instance)->catalog, now_ns);
}

static void done(struct runtime_instance *instance)
{
	v8_catalog_done(&((struct v8_instance *)instance)->catalog);
}

const struct runtime v8_runtime = {
	.library = "libnode",
	.marker = "v8dbg_HeapObjectTag",
	.instance_bytes = sizeof(struct v8_instance),
	.begin = begin,
	.step = step,
	.finish = finish,
	.send = send_questions,
	.answer = answer,
	.sweep = sweep,
	.done = done,
};
