#include "store/history.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>

struct profile_batch *batch_at(int64_t time_ns)
{
	struct profile_batch *batch = malloc(sizeof(*batch));

	assert(batch);
	*batch = (struct profile_batch){ .time_ns = time_ns, .duration_ns = HISTORY_INTERVAL_NS };
	return batch;
}

struct labelled_profile *batch_add(struct profile_batch *batch, const char *service, uint32_t pid)
{
	struct labelled_profile entry = { .type = "cpu", .pid = pid, .profile = profile_new() };

	assert(entry.profile);
	entry.process_start_ns = pid ? HISTORY_START_NS - pid : 0;
	labels_set(&entry.labels, "service_name", service);
	profile_add_type(entry.profile, "samples", "count");
	profile_add_type(entry.profile, "cpu", "nanoseconds");
	entry.profile->period_type = entry.profile->types[1];
	entry.profile->period = HISTORY_PERIOD_NS;
	if (array_push(&batch->profiles, entry) < 0)
		abort();
	return &batch->profiles.items[batch->profiles.count - 1];
}

static uint32_t add_function(struct profile *profile, const char *name)
{
	return profile_add_function(profile,
	                            &(struct profile_function){ .name = profile_add_string(profile, name) });
}

void add_stack(struct profile *profile, const char *stack, int64_t count, uint32_t pid, uint32_t tid,
               const char *thread)
{
	scoped(free) char *names = strdup(stack);
	uint32_t frames[256], *end = frames + COUNT_OF(frames), *leaf = end;
	struct profile_label labels[] = {
		{ .key = profile_add_string(profile, "pid"), .number = pid },
		{ .key = profile_add_string(profile, "tid"), .number = tid },
		{ .key = profile_add_string(profile, "thread"), .text = profile_add_string(profile, thread) },
	};

	for (char *rest = names, *name; leaf > frames && (name = strsep(&rest, ";"));)
		*--leaf = profile_add_location(
			profile, (struct profile_location){ .line_count = 1 },
			&(struct profile_line){ .function = add_function(profile, name) });

	struct profile_sample sample = { profile_add_stack(profile, leaf, end - leaf),
		                         profile_add_labels(profile, labels, COUNT_OF(labels)) };
	profile_add_sample(profile, sample, (int64_t[]){ count, count * HISTORY_PERIOD_NS });
}

static uint32_t add_frame(struct profile *profile, enum frame_kind kind, uint32_t mapping, uint64_t offset,
                          const char *name)
{
	struct profile_location head = { offset, mapping, kind, .line_count = name != NULL };

	return profile_add_location(profile, head,
	                            &(struct profile_line){ name ? add_function(profile, name) : 0, 7 });
}

struct profile *profile_with_everything(uint64_t program_start)
{
	struct profile *p = profile_new();

	assert(p);
	profile_add_type(p, "alloc_objects", "count");
	profile_add_type(p, "alloc_space", "bytes");
	profile_add_type(p, "growth", "bytes");
	p->default_type = p->types[1].type;
	p->period_type = (struct value_type){ profile_add_string(p, "space"), p->types[1].unit };
	p->period = 524288;
	profile_add_comment(p, "3 samples were dropped");

	struct profile_mapping kernel = { .start = 0xffffffff81000000, .size = 0x1000000, .flags = 1 };
	struct profile_mapping program = {
		.start = program_start, .size = 0x5000, .file_offset = 0x2000, .flags = 15
	};
	kernel.path = profile_add_string(p, PROFILE_KERNEL_MAPPING);
	program.path = profile_add_string(p, "/opt/caf\xc3\xa9");
	program.build_id = profile_add_string(p, "00ff17");
	uint32_t in_kernel = profile_add_mapping(p, &kernel);
	p->main_mapping = profile_add_mapping(p, &program);

	struct profile_function outer = { .name = profile_add_string(p, "ns::run"), .start_line = 40 };
	outer.system_name = profile_add_string(p, "_ZN2ns3runEv");
	outer.file = profile_add_string(p, "run.cc");
	struct profile_line lines[] = { { add_function(p, "inlined"), 3, 9 },
		                        { profile_add_function(p, &outer), 44, 2 } };

	uint32_t frames[6];
	frames[0] = add_frame(p, FRAME_KERNEL, in_kernel, 0x10, "clear_page");
	frames[1] = profile_add_location(
		p, (struct profile_location){ 0x123, p->main_mapping, FRAME_NATIVE, 2 }, lines);
	frames[2] = add_frame(p, FRAME_NATIVE, p->main_mapping, 0x456, NULL);
	frames[3] = add_frame(p, FRAME_JIT, 0, 0x7f0000001000, "Hot.loop");
	frames[4] = add_frame(p, FRAME_INTERPRETED, 0, 0, "Job.run");
	frames[5] = add_frame(p, FRAME_MARKER, 0, 0, "[truncated: depth]");

	struct profile_label labels[2] = { { .key = profile_add_string(p, "thread") } };
	labels[0].text = profile_add_string(p, "worker");
	labels[1] = (struct profile_label){ profile_add_string(p, "bytes"), .unit = p->types[1].unit,
		                            .number = -48 };
	uint32_t set = profile_add_labels(p, labels, 2);

	profile_add_sample(p, (struct profile_sample){ profile_add_stack(p, frames, 6), set },
	                   (int64_t[]){ 2, 96, -5 });
	profile_add_sample(p, (struct profile_sample){ profile_add_stack(p, frames + 3, 3), 0 },
	                   (int64_t[]){ 0, INT64_C(3) << 50, 0 });
	profile_add_sample(p, (struct profile_sample){ 0, set }, (int64_t[]){ 4, 48, 1 });
	return p;
}

struct lines {
	char **items;
	size_t count, capacity;
};

static int by_text(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

/* Takes the text out of `line`. */
static void end_line(struct lines *lines, struct buffer *line)
{
	if (array_push(lines, (char *)line->bytes) < 0)
		abort();
	*line = (struct buffer){ 0 };
}

static void append_sorted(struct lines *lines, const char *end, struct buffer *out)
{
	array_sort(lines, by_text);
	array_each(line, lines) {
		buffer_printf(out, "%s%s", *line, end);
		free(*line);
	}
	array_done(lines);
}

static void append_location(const struct profile *p, const struct profile_location *location,
                            struct buffer *out)
{
	const struct profile_mapping *mapping = profile_mapping(p, location->mapping);

	buffer_printf(out, " | %u %s+%" PRIx64, location->kind,
	              profile_string(p, mapping ? mapping->path : 0), location->offset);
	for (const struct profile_line *line = location->lines; line < location->lines + location->line_count;
	     line++) {
		const struct profile_function *function = profile_function(p, line->function);

		buffer_printf(out, " %s(%s,%s,%u):%u:%u", profile_string(p, function->name),
		              profile_string(p, function->system_name), profile_string(p, function->file),
		              function->start_line, line->line, line->column);
	}
}

static void append_sample(const struct profile *p, uint32_t id, struct buffer *out)
{
	size_t depth, label_count;
	const uint32_t *frames = profile_stack(p, profile_sample(p, id)->stack, &depth);
	const struct profile_label *labels = profile_labels(p, profile_sample(p, id)->labels, &label_count);
	struct lines pairs = { 0 };
	struct buffer pair = { 0 };

	for (size_t i = 0; i < label_count; i++) {
		buffer_printf(&pair, "%s=%s", profile_string(p, labels[i].key),
		              profile_string(p, labels[i].text));
		if (!labels[i].text)
			buffer_printf(&pair, "%" PRId64 "%s", labels[i].number,
			              profile_string(p, labels[i].unit));
		end_line(&pairs, &pair);
	}
	buffer_append_text(out, "sample ");
	append_sorted(&pairs, " ", out);
	for (unsigned i = 0; i < p->type_count; i++)
		buffer_printf(out, "%s%" PRId64, i ? "," : "", profile_values(p, id)[i]);
	for (size_t i = 0; i < depth; i++)
		append_location(p, profile_location(p, frames[i]), out);
}

char *profile_as_text(const struct profile *p)
{
	struct buffer out = { 0 }, line = { 0 };
	struct lines lines = { 0 };

	buffer_printf(&out, "at %" PRId64 " for %" PRId64 " every %" PRId64 " %s/%s default %s:", p->time_ns,
	              p->duration_ns, p->period, profile_string(p, p->period_type.type),
	              profile_string(p, p->period_type.unit), profile_string(p, p->default_type));
	for (unsigned i = 0; i < p->type_count; i++)
		buffer_printf(&out, " %s/%s", profile_string(p, p->types[i].type),
		              profile_string(p, p->types[i].unit));
	buffer_append_text(&out, "\n");
	array_each(comment, &p->comments)
		buffer_printf(&out, "comment %s\n", profile_string(p, *comment));
	for (uint32_t id = 1; id <= profile_mapping_count(p); id++) {
		const struct profile_mapping *m = profile_mapping(p, id);

		buffer_printf(&line, "mapping %s %s %" PRIx64 "+%" PRIx64 " from %" PRIx64 " flags %u%s",
		              profile_string(p, m->path), profile_string(p, m->build_id), m->start, m->size,
		              m->file_offset, m->flags, id == (p->main_mapping ?: 1) ? " main" : "");
		end_line(&lines, &line);
	}
	for (uint32_t id = 1; id <= profile_sample_count(p); id++) {
		append_sample(p, id, &line);
		end_line(&lines, &line);
	}
	append_sorted(&lines, "\n", &out);
	return (char *)out.bytes;
}
