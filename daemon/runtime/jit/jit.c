/*
 * Names, lines and unwind data for any JIT that writes a perf map or a jitdump.
 *
 * A sample is named only from files that were read, or seen to be unchanged, after it was taken: until
 * then its code may have been replaced.
 */
#include <fnmatch.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "runtime/jit/file.h"
#include "runtime/jit/step.h"
#include "runtime/runtime.h"

#define MAX_SEARCH_PAUSE_NS (5 * SECOND_NS)
#define PAUSE_AFTER_HANG_NS MINUTE_NS
#define REMEMBER_RETIRED_NS (10 * SECOND_NS) /* longer than a sample can wait */
#define IDLE_NS (10 * MINUTE_NS)

struct reading {
	struct job job;
	struct jit_process process;
	bool searches;
	struct jit_file *files[JIT_FILE_KINDS];
};

struct jit {
	struct runtime_instance instance;
	struct jit_file *files[JIT_FILE_KINDS]; /* a reading has them while it is out */
	struct jit_table tables[JIT_FILE_KINDS];
	bool is_reading, is_searching;

	int64_t current_ns; /* the tables hold all that the files said before this */
	int64_t first_search_ns, last_search_ns, next_search_ns, resume_ns, used_ns;
};

static struct jit *jit_of(struct runtime_instance *instance)
{
	return (struct jit *)instance;
}

static bool needs_home(const struct reading *reading)
{
	for (size_t kind = 0; kind < JIT_FILE_KINDS; kind++)
		if (reading->files[kind] && jit_file_exists(reading->files[kind]) &&
		    !jit_file_is_at_hand(reading->files[kind]))
			return true;
	return reading->searches;
}

static void run_reading(struct job *job)
{
	struct reading *reading = (struct reading *)job;
	scoped_value(jit_home_done) struct jit_home home = { .root_fd = -1 };
	bool has_home = needs_home(reading) && jit_home_init(&home, &reading->process) == 0;

	for (size_t kind = 0; kind < JIT_FILE_KINDS; kind++)
		if (reading->files[kind])
			jit_file_read(reading->files[kind], has_home ? &home : NULL);
}

static void free_reading(struct job *job)
{
	struct reading *reading = (struct reading *)job;

	for (size_t kind = 0; kind < JIT_FILE_KINDS; kind++)
		jit_file_free(reading->files[kind]);
	process_memory_unref(reading->process.memory);
	free(reading);
}

static void forget_files(struct jit *jit)
{
	for (size_t kind = 0; kind < JIT_FILE_KINDS; kind++) {
		jit_file_free(take(jit->files[kind]));
		jit_table_done(&jit->tables[kind]);
	}
	jit->current_ns = jit->first_search_ns = jit->last_search_ns = jit->next_search_ns = 0;
}

/* An exec leaves nothing mapped, so this is true only after a fork that we have seen. */
static bool is_inherited(const struct process *process, const struct mapping *mapping)
{
	return mapping->mapped_ns < process->began_ns;
}

static void add_perf_map(struct jit *jit, enum jit_file_kind kind)
{
	jit->files[kind] = jit->files[kind] ?: jit_file_new(kind, NULL, (struct jit_dump_mapping){ 0 });
}

/* One that could not be used makes way, once in a search, for another. */
static void add_dump(struct jit *jit, enum jit_file_kind kind, const struct mapping *mapping)
{
	struct jit_dump_mapping wanted = { mapping->file->identity.inode, mapping->start, mapping->end };
	struct jit_file *old = jit->files[kind];

	if (old && (jit_file_exists(old) || !old->current_ns || old->mapping.inode == wanted.inode))
		return;
	jit_file_free(old);
	jit->files[kind] = jit_file_new(kind, mapping->file->path, wanted);
}

static void add_mapped_files(struct jit *jit, const struct space *space)
{
	if (!space)
		return;
	array_each(mapping, &space->mappings) {
		bool is_parents = is_inherited(jit->instance.process, mapping);

		if (mapping->file && fnmatch("jit-[0-9]*.dump", path_base_name(mapping->file->path), 0) == 0)
			add_dump(jit, is_parents ? JIT_PARENTS_DUMP : JIT_DUMP, mapping);
		else if (!mapping->file && is_parents)
			add_perf_map(jit, JIT_PARENTS_PERF_MAP);
	}
}

/* Most JITs never write a file, so the longer there has been none, the more rarely we look. */
static void plan_search(struct jit *jit)
{
	const struct process_view *view = jit->instance.view;
	int64_t now_ns = monotonic_ns();

	add_perf_map(jit, JIT_PERF_MAP);
	add_mapped_files(jit, view->space);
	add_mapped_files(jit, view->snapshot ? view->snapshot->space : NULL);
	jit->first_search_ns = jit->first_search_ns ?: now_ns;
	jit->last_search_ns = now_ns;
	jit->next_search_ns = now_ns + min((now_ns - jit->first_search_ns) / 8, MAX_SEARCH_PAUSE_NS);
}

/* Returns whether a reading is out. */
static bool send_reading(struct jit *jit, bool searches)
{
	const struct process *process = jit->instance.process;
	struct reading *reading = jit->is_reading ? NULL : malloc(sizeof(*reading));

	if (!reading)
		return jit->is_reading;
	if (searches)
		plan_search(jit);
	*reading = (struct reading){
		{ run_reading, free_reading },
		{ process_memory_ref(jit->instance.memory), process->pid, process->parent_pid,
		  process->mount_namespace, process->began_ns },
		searches,
	};
	for (size_t kind = 0; kind < JIT_FILE_KINDS; kind++)
		reading->files[kind] = take(jit->files[kind]);
	jit->is_reading = runtime_submit(&jit->instance, &reading->job) == 0;
	jit->is_searching = jit->is_reading && searches;
	if (!jit->is_reading)
		forget_files(jit);
	return jit->is_reading;
}

static void note_progress(struct jit *jit)
{
	jit->current_ns = monotonic_ns();
	for (size_t kind = 0; kind < JIT_FILE_KINDS; kind++)
		if (jit->files[kind] && jit_file_exists(jit->files[kind]))
			jit->current_ns = min(jit->current_ns, jit->files[kind]->current_ns);
}

static const char *problem_text(int problem)
{
	switch (problem) {
	case -ELOOP:
		return "it is behind a symbolic link";
	case -ENODEV:
		return "it is not a regular file";
	case -EPERM:
		return "it belongs to another user";
	case -EBADMSG:
		return "it is damaged";
	case -EFBIG:
		return "it is larger than 1 GiB";
	default:
		return strerror(-problem);
	}
}

static void take_news(struct jit *jit, struct jit_file *file)
{
	const struct process *process = jit->instance.process;
	struct jit_table *table = &jit->tables[file->kind];
	bool was_full = table->is_full;

	table->bytes_of_all = jit->instance.shared;
	table->most_of_all = min(runtime_table_bytes(&jit->instance), (uint64_t)JIT_MAX_BYTES_OF_ALL_TABLES);
	if (file->news.is_reset)
		jit_table_retire_all(table, file->news.written);
	array_each(change, &file->news.changes)
		if (file->kind != JIT_PARENTS_DUMP ||
		    (change->time_ns && change->time_ns < process->began_ns))
			jit_table_apply(table, change, file->news.written);
	jit_changes_done(&file->news.changes);
	if (file->news.problem)
		log_warning_once("%s of %s (%u) is not used, as %s; generated code will have no names",
		                 file->path, process->comm, process->pid, problem_text(file->news.problem));
	if (table->is_full && !was_full)
		log_warning_once("%s of %s (%u) describes more code than there is room for; the rest will "
		                 "have no names",
		                 file->path, process->comm, process->pid);
}

static void answer(struct runtime_instance *instance, struct job *job)
{
	struct jit *jit = jit_of(instance);
	struct reading *reading = (struct reading *)job;

	jit->is_reading = jit->is_searching = false;
	if (!reading) {
		forget_files(jit);
		jit->resume_ns = monotonic_ns() + PAUSE_AFTER_HANG_NS;
		return;
	}
	for (size_t kind = 0; kind < JIT_FILE_KINDS; kind++)
		if ((jit->files[kind] = take(reading->files[kind])))
			take_news(jit, jit->files[kind]);
	note_progress(jit);
}

static bool is_current(struct jit *jit)
{
	int64_t time_ns = jit->instance.sample->time_ns;

	if (time_ns >= jit->current_ns && !jit->is_reading) {
		for (size_t kind = 0; kind < JIT_FILE_KINDS; kind++)
			if (jit->files[kind])
				jit_file_glance(jit->files[kind]);
		note_progress(jit);
	}
	return time_ns < jit->current_ns;
}

static const struct jit_placement *look_up(const struct jit *jit, enum jit_file_kind first,
                                           const struct unwind_frame *frame)
{
	int64_t time_ns = jit->instance.sample->time_ns;

	return jit_table_find(&jit->tables[first], frame->runtime_address, time_ns)
	               ?: jit_table_find(&jit->tables[first + 1], frame->runtime_address, time_ns);
}

/* After a fork both go on to fill the same memory, so the parent's map counts only where the child's is
 * silent. */
static bool wants_search(const struct jit *jit, bool is_in_parents)
{
	bool has_own_map = jit->files[JIT_PERF_MAP] && jit_file_exists(jit->files[JIT_PERF_MAP]);

	if (is_in_parents && has_own_map)
		return false;
	return jit->instance.sample->time_ns >= (is_in_parents ? jit->last_search_ns : jit->next_search_ns);
}

/* Gives the code of a frame, or NULL. Returns -EAGAIN if the sample should wait for a reading. */
static int find_code(struct jit *jit, const struct unwind_frame *frame, const struct jit_placement **ret)
{
	const struct jit_placement *own = look_up(jit, JIT_DUMP, frame);
	const struct jit_placement *parents = !own && is_inherited(jit->instance.process, frame->owner)
	                                              ? look_up(jit, JIT_PARENTS_DUMP, frame)
	                                              : NULL;
	bool searches = !own && wants_search(jit, parents);

	/* Julia never frees its code, so what is known of it stays true. */
	if ((own && own->code->name.language == LANGUAGE_JULIA) ||
	    (!searches && (own || !jit->is_searching) && is_current(jit))) {
		*ret = own ?: parents;
		return 0;
	}
	*ret = NULL;
	return send_reading(jit, searches) && jit->instance.may_wait ? -EAGAIN : 0;
}

static int begin(struct runtime_instance *instance)
{
	struct jit *jit = jit_of(instance);

	jit->used_ns = max(jit->used_ns, instance->sample->time_ns);
	return instance->sample->time_ns < jit->resume_ns || instance->sample->is_32_bit ? -ENODATA : 0;
}

static bool wants_name(const struct unwind_frame *frame)
{
	return frame->kind == CODE_GENERATED && frame->owner && !frame->named;
}

static int step(struct runtime_instance *instance, const struct managed_step *step)
{
	const struct jit_placement *placement = NULL;

	if (wants_name(step->frame) && find_code(jit_of(instance), step->frame, &placement) < 0)
		return UNWIND_PENDING;
	return placement ? jit_step(placement, step) : MANAGED_PASS;
}

static void *name_frame(struct runtime_instance *instance, const struct jit_code *code, uint64_t offset)
{
	const struct jit_name *name = &code->name;
	const struct jit_line *place = jit_code_line(code, offset);
	struct runtime_line line = { name->function, name->file, 0, name->start_line };
	char anonymous[NAME_MAX + 32];

	if (!*line.name) {
		snprintf(anonymous, sizeof(anonymous), "(anonymous %s:%u)", path_base_name(name->file),
		         name->start_line);
		line.name = *name->file && name->start_line ? anonymous : "(anonymous)";
	}
	if (place) {
		line.file = code->files + place->file;
		line.line = place->line;
		line.start_line = text_equal(line.file, name->file) ? name->start_line : 0;
	}
	return runtime_name_frame(
		instance,
		&(struct runtime_frame){ language_names(name->language)->word ?: "other",
	                                 name->language == LANGUAGE_PYTHON ? FRAME_INTERPRETED : FRAME_JIT,
	                                 &line, 1 });
}

/* Names come last, so that a runtime that knows more has had its say. */
static int finish(struct runtime_instance *instance, struct unwind_result *result)
{
	size_t kept = 0;

	if (result->end == UNWIND_PENDING && instance->may_wait)
		return 0;
	for (size_t i = 0; i < result->count; i++) {
		struct unwind_frame frame = result->frames[i];
		const struct jit_placement *placement = NULL;

		if (wants_name(&frame) && find_code(jit_of(instance), &frame, &placement) < 0)
			result->end = UNWIND_PENDING;
		if (placement)
			frame.named = name_frame(instance, placement->code,
			                         frame.runtime_address - placement->start);

		/* What a trampoline calls is the interpreter's loop, at work on that very function. */
		if (placement && placement->code->name.language == LANGUAGE_PYTHON && kept &&
		    result->frames[kept - 1].kind == CODE_OBJECT)
			kept--;
		result->frames[kept++] = frame;
	}
	result->count = kept;
	return 0;
}

static void sweep(struct runtime_instance *instance, int64_t now_ns)
{
	struct jit *jit = jit_of(instance);

	if (!jit->is_reading && now_ns - jit->used_ns > IDLE_NS)
		forget_files(jit);
	for (size_t kind = 0; kind < JIT_FILE_KINDS; kind++)
		jit_table_forget_retired(&jit->tables[kind], now_ns - REMEMBER_RETIRED_NS);
}

static void done(struct runtime_instance *instance)
{
	forget_files(jit_of(instance));
}

/* How much all tables hold. */
static void *shared_new(struct capture *capture)
{
	return calloc(1, sizeof(size_t));
}

const struct runtime jit_runtime = {
	.instance_bytes = sizeof(struct jit),
	.begin = begin,
	.step = step,
	.finish = finish,
	.answer = answer,
	.sweep = sweep,
	.done = done,
	.shared_new = shared_new,
	.shared_free = free,
};
