/* A Go program: its function table, its stacks, and the records and goroutines in its memory. */
#include "object/go_table.h"
#include "pipeline/sources/go/counters.h"
#include "pipeline/sources/go/goroutines.h"
#include "scene.h"

enum {
	MAX_VISITED_FUNCTIONS = 32
};

static void name_call(void *context, const struct go_call *call)
{
	const struct go_program *program = context;
	char name[32];

	if (go_table_name(program->table, &program->file.source, call->name, name, sizeof(name)) == 0)
		require(memchr(name, 0, sizeof(name)));
}

static void describe(struct go_program *program, const struct source *source,
                     const struct go_function *function)
{
	uint64_t address = function->entry + (function->end - function->entry) / 2;
	struct go_call calls[GO_MAX_CALLS];
	char file[64];
	uint32_t line;

	int count = go_function_calls(program->table, source, function, address, calls);
	for (int i = 0; i < count; i++) {
		name_call(program, &calls[i]);
		go_function_line(program->table, source, function, calls[i].address, &line);
		go_function_file(program->table, source, function, calls[i].address, file, sizeof(file));
	}
	go_function_each_inlined(program->table, source, function, name_call, program);
}

static void read_table(struct go_program *program, const struct source *source)
{
	uint64_t address = go_table_extent(program->table).start;

	for (int i = 0; i < MAX_VISITED_FUNCTIONS && go_table_covers(program->table, address); i++) {
		struct go_function function = { .end = address + 1 };

		if (go_function_find(program->table, source, address, &function) == 0)
			describe(program, source, &function);
		address = function.end;
	}
}

static void read_records(struct go_program *program)
{
	for (enum go_bucket_kind kind = GO_HEAP_BUCKET; kind <= GO_MUTEX_BUCKET; kind++) {
		struct go_counters counters = { .list.kind = kind, .has_baseline = true };
		scoped(go_findings_free) struct go_findings *findings = calloc(1, sizeof(*findings));

		require(findings);
		go_counters_read(&counters, program, 0.4, findings);
		go_counters_read(&counters, program, 0.4, findings);
		go_bucket_list_done(&counters.list);
	}

	scoped(go_findings_free) struct go_findings *findings = calloc(1, sizeof(*findings));
	require(findings);
	go_goroutines_read(program, findings);
}

static void run(const struct input *input)
{
	scoped_value(scene_done) struct scene scene = { 0 };
	scoped_value(go_program_done) struct go_program program = GO_PROGRAM_NONE;
	scoped_value(elf_headers_done) struct elf_headers headers = { 0 };
	const struct source *source = &scene.file.source;
	struct go_image image;

	if (!scene_init(&scene, input) || elf_headers_read(&headers, source, NULL) < 0 ||
	    go_table_new(&headers, source, &program.table) < 0)
		return;
	program.file = file_source_of(part_as_file(input->parts[SCENE_FILE]), 0, source->size);
	scene_unwind(&scene);
	read_table(&program, source);
	if (go_layout_of(go_table_build_info(program.table)->release, &program.layout) &&
	    go_image_open(&headers, source, &image) == 0 &&
	    go_variables_find(program.table, &image, &program.variables) == 0)
		read_records(&program);
}

const struct fuzz_target go_target = { "go", run };
