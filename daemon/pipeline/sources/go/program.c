#include "pipeline/sources/go/program.h"

#include <fcntl.h>

#include "base/arith.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/text.h"

enum {
	MAX_PLACES = 65536,
	MAX_AUXILIARY_BYTES = 4096,
};

static int read_entry_address(int directory_fd, uint64_t *ret)
{
	scoped_value(buffer_done) struct buffer vector = { 0 };

	if (read_file_at(directory_fd, "auxv", MAX_AUXILIARY_BYTES, &vector) < 0)
		return -ESRCH;
	for (struct cursor pairs = cursor_over(vector.bytes, vector.size); pairs.left;) {
		uint64_t key = cursor_u64(&pairs);

		*ret = cursor_u64(&pairs);
		if (key == AT_ENTRY)
			return 0;
	}
	return -ESRCH;
}

static int read_file(struct go_program *program, const struct elf_headers *headers)
{
	const struct source *source = &program->file.source;
	struct go_image image;

	if (go_image_open(headers, source, &image) < 0)
		return -ENOENT;
	int r = go_build_info_read(&image, &program->build);
	if (r == -ENOTSUP) {
		program->build = (struct go_build_info){ 0 };
		return r;
	}
	if (r < 0)
		return image.table_offset ? -EBADMSG : -ENOENT;
	if (!go_layout_of(program->build.release, &program->layout))
		return -ENOTSUP;
	r = go_table_new(headers, source, &program->table)
	            ?: go_variables_find(program->table, &image, &program->variables);
	return r < 0 ? -EBADMSG : 0;
}

int go_program_open(struct go_program *program, int directory_fd, struct process_memory *memory)
{
	scoped_value(elf_headers_done) struct elf_headers headers = { 0 };
	int fd = openat(directory_fd, "exe", O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return errno == EACCES || errno == EPERM ? -EACCES : -ESRCH;
	program->memory = memory;
	program->file = file_source_of(fd, 0, file_stamp_of(fd).size);
	if (elf_headers_read(&headers, &program->file.source, NULL) < 0)
		return -ENOENT;

	int r = read_file(program, &headers) ?: read_entry_address(directory_fd, &program->entry_address);
	program->bias = program->entry_address - headers.file.e_entry;
	return r ?: process_memory_directory(memory) < 0 ? -ESRCH : 0;
}

static void forget_places(struct go_program *program)
{
	map_each(slot, &program->places)
		free(slot->value);
	map_done(&program->places);
	program->places = (struct map){ 0 };
}

void go_program_done(struct go_program *program)
{
	forget_places(program);
	go_table_free(take(program->table));
	close_fd(&program->file.fd);
}

int go_program_variable(const struct go_program *program, uint64_t elf_address, uint64_t *ret)
{
	return process_memory_read(program->memory, program->bias + elf_address, ret, sizeof(*ret));
}

static void learn_from_name(struct go_place *place, const char *name)
{
	const char *own = text_after(name, "runtime.");

	place->is_runtime = own || text_after(name, "internal/runtime/");
	if (!own)
		return;
	place->interrupts = text_equal(own, "asyncPreempt") || text_equal(own, "sigpanic") ||
	                    text_equal(own, "debugCallV2");
	place->is_user_start = text_equal(own, "main") || text_equal(own, "corostart");
	place->runs_finalizers = text_equal(own, "runfinq") || text_equal(own, "runFinalizers") ||
	                         text_equal(own, "runCleanups");
}

static struct go_place examine(const struct go_program *program, uint64_t elf_address)
{
	const struct source *source = &program->file.source;
	struct go_call calls[GO_MAX_CALLS];
	struct go_function function;
	struct go_run frame_size;
	char name[32];

	if (go_function_find(program->table, source, elf_address, &function) < 0 ||
	    go_function_frame_size(program->table, source, &function, elf_address, &frame_size) < 0)
		return (struct go_place){ 0 };
	int count = go_function_calls(program->table, source, &function, elf_address, calls);
	if (count < 0 || go_table_name(program->table, source, calls[0].name, name, sizeof(name)) < 0)
		return (struct go_place){ 0 };

	struct go_place place = {
		.is_known = true,
		.is_entry = elf_address == function.entry,
		.is_outermost = function.is_outermost,
		.is_wrapper = true,
		.frame_bytes = frame_size.value,
		.call_site = count > 1 ? calls[1].address + program->bias : 0,
	};
	for (int i = 0; i < count; i++)
		place.is_wrapper &= calls[i].is_wrapper;
	learn_from_name(&place, name);
	return place;
}

struct go_place go_program_place(struct go_program *program, uint64_t address)
{
	const struct go_place *known = map_get(&program->places, address);

	if (known)
		return *known;
	if (program->places.count >= MAX_PLACES)
		forget_places(program);

	struct go_place place = examine(program, address - program->bias);
	struct go_place *kept = malloc(sizeof(*kept));
	if (kept && map_put(&program->places, address, kept) == 0)
		*kept = place;
	else
		free(kept);
	return place;
}
