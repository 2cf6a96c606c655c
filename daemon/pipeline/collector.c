#include "pipeline/collector.h"

#include <limits.h>

#include "base/arith.h"
#include "base/log.h"
#include "base/text.h"
#include "label/cgroup.h"
#include "label/go_labels.h"
#include "process/code_finder.h"

static void on_module_release(void *context, struct module *module)
{
	struct collector *collector = context;

	names_forget_module(collector->names, module);
}

int collector_new(const struct collector_options *options, struct collector **ret, struct error *err)
{
	scoped(collector_free) struct collector *collector = calloc(1, sizeof(*collector));

	if (!collector)
		return error_no_memory(err);
	collector->options = *options;
	collector->inspector = inspector_new(&collector->processes);
	collector->modules = module_table_new(
		&(struct module_table_options){ options->block_budget_bytes, on_module_release, collector });
	collector->unwinder = unwinder_new();
	if (!collector->inspector || !collector->modules || !collector->unwinder)
		return error_errno(err, "setting up the unwinder");

	int r = names_new(options->symbols, options->name_budget_bytes, &collector->names, err);
	if (r == 0)
		*ret = take(collector);
	return r;
}

void collector_free(struct collector *collector)
{
	if (!collector)
		return;
	names_free(take(collector->names));
	inspector_free(collector->inspector);
	process_table_done(&collector->processes);
	module_table_free(collector->modules);
	cgroup_paths_done(&collector->cgroups);
	if (collector->unwinder)
		unwinder_free(collector->unwinder);
	free(collector);
}

static struct code_finder finder_for(struct collector *collector, const struct process_view *view,
                                     uint32_t tid, int64_t time_ns)
{
	return (struct code_finder){
		collector->inspector,
		collector->modules,
		view,
		sample_origin_of(&collector->processes, view->process, tid, time_ns),
	};
}

static void unwind(struct collector *collector, const struct placed_sample *placed)
{
	const struct sample *sample = placed->sample;
	struct code_finder finder = finder_for(collector, &placed->view, sample->tid, sample->time_ns);
	struct unwind_input input = {
		.registers = sample->registers,
		.is_32_bit = sample->is_32_bit,
		.lacks_page = sample->lacks_page,
		.initial_sp = sample->fingerprint.start_stack,
		.windows = sample->windows,
		.window_count = sample->window_count,
		.go_thread = sample->go_thread,
		.find_code = code_finder_find,
		.context = &finder,
	};

	unwind_stack(collector->unwinder, &input, &collector->unwound);
}

/* Returns false if the stack would be better for waiting. */
static bool try_unwinding(struct collector *collector, struct placed_sample *placed)
{
	struct unwind_result *result = &collector->unwound;

	if (!placed->sample->has_user_stack) {
		result->count = 0;
		result->end = UNWIND_WHOLE;
		return true;
	}
	unwind(collector, placed);
	if (result->end == UNWIND_UNMAPPED &&
	    inspector_doubt_mappings(&placed->view, placed->sample->time_ns))
		unwind(collector, placed);
	return result->end != UNWIND_PENDING;
}

static struct frame *user_frame(struct collector *collector, const struct unwind_frame *frame)
{
	const struct mapping *mapping = frame->owner;
	char text[NAME_MAX + 3];

	if (frame->kind == CODE_OBJECT)
		return names_native_frame(collector->names, mapping->module,
		                          frame->runtime_address - mapping->bias, frame->function_start);
	if (frame->kind == CODE_GENERATED)
		return names_placeholder(collector->names, FRAME_JIT, "[generated code]");
	if (!mapping || !mapping->file)
		return names_placeholder(collector->names, FRAME_MARKER, "[unknown]");
	snprintf(text, sizeof(text), mapping->file->path[0] == '[' ? "%s" : "[%s]",
	         path_base_name(mapping->file->path));
	return names_placeholder(collector->names, FRAME_MARKER, text);
}

static struct frame *truncation_marker(struct collector *collector, enum unwind_end end)
{
	char text[128];

	snprintf(text, sizeof(text), PROFILE_TRUNCATED_PREFIX "%s]", unwind_end_text(end));
	return names_placeholder(collector->names, FRAME_MARKER, text);
}

struct stack_builder {
	struct member *member;
	struct frame **frames;
	size_t count;
	bool failed;
};

static void push_frame(struct stack_builder *stack, struct frame *frame, uint64_t bias)
{
	if (!frame || member_use_frame(stack->member, frame, bias) < 0)
		stack->failed = true;
	else
		stack->frames[stack->count++] = frame;
}

static void build_stack(struct collector *collector, const struct sample *sample, struct stack_builder *stack)
{
	const struct unwind_result *result = &collector->unwound;

	for (size_t i = 0; i < min(sample->kernel_frame_count, (size_t)MAX_KERNEL_FRAMES); i++)
		push_frame(stack, names_kernel_frame(collector->names, sample->kernel_frames[i] - (i > 0)),
		           0);
	for (const struct unwind_frame *frame = result->frames; frame < result->frames + result->count;
	     frame++) {
		const struct mapping *mapping = frame->owner;

		push_frame(stack, user_frame(collector, frame), mapping ? mapping->bias : 0);
	}
	if (!result->count && (sample->has_user_stack || !stack->count))
		push_frame(stack,
		           names_placeholder(collector->names, FRAME_MARKER,
		                             sample->has_user_stack ? "[unknown]" : "[kernel]"),
		           0);
	if (result->end != UNWIND_WHOLE)
		push_frame(stack, truncation_marker(collector, result->end), 0);
}

/* Returns 0 if there are none, or no memory for them. */
static uint32_t keep_go_labels(struct collector *collector, const struct placed_sample *placed)
{
	const struct go_thread *thread = placed->sample->go_thread;
	unsigned release = collector->unwound.go_release;

	if (!thread || !thread->label_bytes)
		return 0;
	if (release && !go_labels_are_known(release))
		log_warning_once("the pprof labels of programs built by Go 1.%u are left out; they need a "
		                 "newer everprof",
		                 release);
	struct cursor labels = go_labels_of(thread, release);
	return labels.left ? intern_add(&placed->interval->go_labels, labels.next, labels.left) : 0;
}

/* Adds the sample with the stack that was just unwound. */
static void add_sample(struct collector *collector, const struct placed_sample *placed)
{
	const struct sample *sample = placed->sample;
	struct stack_builder stack = { placed->member, collector->frames };
	struct sample_key key = {
		.time_ns = collector->options.timeline ? sample->time_ns : 0,
		.member = placed->member->index,
		.tid = sample->tid,
		.end = collector->unwound.end,
		.go_labels = keep_go_labels(collector, placed),
	};

	memcpy(key.comm, sample->comm, strnlen(sample->comm, COMM_BYTES - 1));
	memcpy(key.thread_name, sample->thread_name, strnlen(sample->thread_name, COMM_BYTES - 1));
	build_stack(collector, sample, &stack);
	if (stack.failed ||
	    interval_add(placed->interval, key, stack.frames, stack.count, sample->weight) < 0)
		collector->dropped_no_memory++;
}

static bool settle_executable(struct collector *collector, struct member *member)
{
	struct process *process = member->process;

	if (member->executable_settled || !process->program->exe_address)
		return true;

	scoped_value(process_view_done) struct process_view view = process_view_now(process);
	struct code_finder finder =
		finder_for(collector, &view, member->latest_tid, member->latest_sample_ns);
	struct code code = code_finder_find(&finder, process->program->exe_address);
	if (code.kind == CODE_OBJECT) {
		member->executable = module_ref(((struct mapping *)code.owner)->module);
		member->executable_bias = code.bias;
	}
	member->executable_settled = code.kind != CODE_PENDING;
	return member->executable_settled;
}

/* The sampler tells most of what labels need. /proc has the rest, for as long as the process lives. */
static bool settle_details(struct collector *collector, struct member *member)
{
	struct process *process = member->process;
	bool knows_cgroup = member->cgroup_path && !cgroup_may_hide_container(member->cgroup_path);

	if (!collector->options.wants_labels || !process->pid ||
	    (process->program->has_environment && process->program->exe && knows_cgroup))
		return true;
	if (!member->details_asked)
		inspector_want_details(collector->inspector, process, member->latest_tid);
	member->details_asked = true;
	return process->program->details != DETAILS_READING;
}

bool collector_describe(struct collector *collector, struct member *member)
{
	bool has_details = settle_details(collector, member);

	return settle_executable(collector, member) && has_details;
}

static struct member *member_for(struct collector *collector, const struct sample *sample)
{
	struct process *process = process_table_identify(&collector->processes, sample);
	struct member *member = process ? interval_member(collector->open, process) : NULL;

	if (!member)
		return NULL;
	member->latest_tid = sample->tid;
	member->latest_sample_ns = sample->time_ns;

	/* On its way out, a task may already have left its cgroup. */
	if (member->cgroup_id != sample->cgroup_id && (sample->has_user_stack || !member->cgroup_id)) {
		const char *path = cgroup_paths_get(&collector->cgroups, sample->cgroup_id, sample->time_ns);

		free(member->cgroup_path);
		member->cgroup_path = path ? strdup(path) : NULL;
		member->cgroup_id = path ? sample->cgroup_id : 0;
	}
	return member;
}

static void on_sample(void *context, const struct sample *sample)
{
	struct collector *collector = context;
	struct member *member = member_for(collector, sample);

	if (!member) {
		collector->dropped_no_memory++;
		return;
	}

	/* Now, while the process is most likely to be there. */
	if ((sample->has_user_stack || !member->process->program->exec_comm[0]) &&
	    collector_describe(collector, member) && !pacer_admit(collector->options.pacer, member, sample)) {
		collector->dropped_by_rule++;
		return;
	}

	struct placed_sample placed = { sample, collector->open, member, process_view_now(member->process) };
	if (try_unwinding(collector, &placed) ||
	    waiting_add(&collector->waiting, &placed, collector->options.waiting_budget_bytes) < 0)
		add_sample(collector, &placed);
	process_view_done(&placed.view);
}

static void on_event(void *context, const struct process_event *event)
{
	struct collector *collector = context;

	if (event->kind == EVENT_CGROUP) {
		cgroup_paths_put(&collector->cgroups, event->cgroup_id, event->text, event->time_ns);
		containers_notice(collector->options.containers, event->text);
	} else if (event->kind == EVENT_KERNEL_CODE) {
		names_forget_kernel(collector->names);
	} else {
		process_table_apply(&collector->processes, event);
	}
}

struct capture_sink collector_sink(struct collector *collector)
{
	return (struct capture_sink){ on_sample, on_event, collector };
}

struct retry {
	struct collector *collector;
	int64_t give_up_ns;
};

static bool settle_waiting(struct waiting_sample *waiting, void *context)
{
	const struct retry *retry = context;

	if (!try_unwinding(retry->collector, &waiting->placed) && waiting->since_ns >= retry->give_up_ns)
		return false;
	add_sample(retry->collector, &waiting->placed);
	return true;
}

void collector_retry(struct collector *collector, int64_t give_up_ns)
{
	waiting_offer(&collector->waiting, settle_waiting, &(struct retry){ collector, give_up_ns });
}
