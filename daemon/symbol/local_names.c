#include "symbol/local_names.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/stat.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "object/object.h"
#include "profile/merge.h"
#include "symbol/symbolizer.h"

/* Each costs a look at every location. */
enum {
	MAX_MAPPINGS = 500
};

struct namer {
	const struct profile *from;
	struct profile_copier copier;
	int64_t written_ns;
	struct symbolizer *symbolizer;
	int root_fd;

	/* Of the mapping at hand. */
	ARRAY(uint32_t) locations;
	ARRAY(uint64_t) elf_addresses;
	ARRAY(struct profile_line) lines;
};

/* A mapping's file, once it is known to be the right one. */
struct binary {
	uint32_t mapping;
	int fd;
	uint64_t size, bias;
	struct object *object;
};

static void namer_done(struct namer *namer)
{
	profile_copier_done(&namer->copier);
	if (namer->symbolizer)
		symbolizer_free(namer->symbolizer);
	close_fd(&namer->root_fd);
	array_done(&namer->locations);
	array_done(&namer->elf_addresses);
	array_done(&namer->lines);
}

static void binary_done(struct binary *binary)
{
	close_fd(&binary->fd);
	if (binary->object)
		object_free(binary->object);
}

static bool wants_name(const struct profile *profile, uint32_t id)
{
	const struct profile_location *location = profile_location(profile, id);
	const struct profile_mapping *mapping = profile_mapping(profile, location->mapping);

	return !location->line_count && mapping && !(mapping->flags & MAPPING_HAS_FUNCTIONS) &&
	       location->offset < mapping->size && profile_string(profile, mapping->path)[0] == '/';
}

static int open_binary(const struct namer *namer, struct binary *binary, struct error *err)
{
	const struct profile_mapping *mapping = profile_mapping(namer->from, binary->mapping);
	const char *build_id = profile_string(namer->from, mapping->build_id);
	struct stat status;

	binary->fd = open_regular_at(AT_FDCWD, profile_string(namer->from, mapping->path));
	if (binary->fd < 0 || fstat(binary->fd, &status) < 0)
		return error_set(err, -ENOENT, "it cannot be read here; report on the machine that has it");
	binary->size = status.st_size;
	if (!*build_id && max(timespec_ns(status.st_mtim), timespec_ns(status.st_ctim)) > namer->written_ns)
		return error_set(err, -ESTALE,
		                 "it has changed since the profile was written; profile it again");

	int r = object_new(binary->fd, 0, &binary->object, err);
	if (r < 0)
		return r;
	if ((*build_id && !text_equal(build_id, object_build_id(binary->object))) ||
	    object_bias(binary->object, mapping->start, mapping->size, mapping->file_offset, &binary->bias) <
	            0)
		return error_set(err, -ESTALE, "it is not the build that was profiled; put that one back");
	return 0;
}

static int collect_addresses(struct namer *namer, const struct binary *binary)
{
	uint64_t start = profile_mapping(namer->from, binary->mapping)->start;

	namer->locations.count = namer->elf_addresses.count = 0;
	for (uint32_t id = 1; id <= profile_location_count(namer->from); id++) {
		const struct profile_location *location = profile_location(namer->from, id);

		if (location->mapping == binary->mapping && wants_name(namer->from, id) &&
		    (array_push(&namer->locations, id) < 0 ||
		     array_push(&namer->elf_addresses, start + location->offset - binary->bias) < 0))
			return -ENOMEM;
	}
	return 0;
}

static int ask_and_wait(struct namer *namer, const struct binary *binary, struct symbol_reply **ret)
{
	struct symbol_request request = {
		.file_id = binary->mapping,
		.fd = binary->fd,
		.root_fd = namer->root_fd,
		.path = profile_string(namer->from, profile_mapping(namer->from, binary->mapping)->path),
		.build_id = object_build_id(binary->object),
		.addresses = namer->elf_addresses.items,
		.address_count = namer->elf_addresses.count,
	};
	int r = symbolizer_ask(namer->symbolizer, &request);

	while (r == 0 && !(*ret = symbolizer_collect(namer->symbolizer)))
		poll(&(struct pollfd){ .fd = symbolizer_fd(namer->symbolizer), .events = POLLIN }, 1, -1);
	return r;
}

static void push_line(struct namer *namer, const struct symbol_line *found)
{
	struct profile *to = namer->copier.to;
	struct profile_function function = { .start_line = found->start_line };

	function.name = profile_add_string(to, found->name);
	function.system_name = profile_add_string(to, found->system_name);
	function.file = profile_add_string(to, found->file);
	to->failed |= array_push(&namer->lines, (struct profile_line){ profile_add_function(to, &function),
	                                                               found->line, found->column }) < 0;
}

/* A function without a symbol is named for its start, as in everprof's own profiles. */
static void push_stripped(struct namer *namer, const struct binary *binary, uint64_t elf_address)
{
	struct file_source file = file_source_of(binary->fd, 0, binary->size);
	const char *path = profile_string(namer->from, profile_mapping(namer->from, binary->mapping)->path);
	struct function_extent extent;
	char name[NAME_MAX + 32];

	if (object_find_function(binary->object, &file.source, elf_address, &extent) < 0)
		extent.start = elf_address;
	snprintf(name, sizeof(name), "%s+0x%" PRIx64, path_base_name(path), extent.start);
	push_line(namer, &(struct symbol_line){ .name = name });
}

static void name_location(struct namer *namer, const struct binary *binary, uint32_t id,
                          const struct symbol_answer *answer)
{
	struct profile_location head = *profile_location(namer->from, id);

	namer->lines.count = 0;
	for (size_t i = 0; i < answer->line_count && i < UINT16_MAX; i++)
		push_line(namer, &answer->lines[i]);
	if (!answer->line_count)
		push_stripped(namer, binary, answer->address);
	head.mapping = profile_copy_mapping(&namer->copier, head.mapping);
	head.line_count = namer->lines.count;
	profile_copier_replace_location(&namer->copier, id,
	                                profile_add_location(namer->copier.to, head, namer->lines.items));
}

static int name_mapping(struct namer *namer, uint32_t mapping, struct error *err)
{
	scoped_value(binary_done) struct binary binary = { .mapping = mapping, .fd = -1 };
	scoped(symbol_reply_free) struct symbol_reply *reply = NULL;
	int r = open_binary(namer, &binary, err);

	if (r < 0)
		return r;
	r = collect_addresses(namer, &binary) ?: ask_and_wait(namer, &binary, &reply);
	if (!reply)
		return error_code(err, r, "looking them up");
	for (size_t i = 0; i < reply->answer_count; i++)
		name_location(namer, &binary, namer->locations.items[i], &reply->answers[i]);
	symbolizer_forget(namer->symbolizer, mapping);
	return 0;
}

/* `mappings` holds their IDs. */
static void name_mappings(struct namer *namer, const struct intern *mappings)
{
	if (intern_count(mappings) > MAX_MAPPINGS)
		log_warning("only the first %d binaries are searched for names", MAX_MAPPINGS);
	for (uint32_t i = 1; i <= intern_count(mappings) && i <= MAX_MAPPINGS; i++) {
		uint32_t id = *(const uint32_t *)intern_bytes(mappings, i);
		struct error cause;

		if (name_mapping(namer, id, &cause) < 0)
			log_warning_once("no function names for %s: %s",
			                 profile_string(namer->from, profile_mapping(namer->from, id)->path),
			                 cause.message);
	}
}

static int copy_with_names(const struct profile *from, struct profile *to, const struct intern *mappings,
                           const char *path, struct error *err)
{
	scoped_value(namer_done) struct namer namer = { .from = from,
		                                        .root_fd =
		                                                open("/", O_PATH | O_DIRECTORY | O_CLOEXEC) };
	struct stat status;

	/* The age of what comes through a pipe is unknown. */
	if ((text_equal(path, "-") ? fstat(STDIN_FILENO, &status) : stat(path, &status)) == 0 &&
	    S_ISREG(status.st_mode))
		namer.written_ns = timespec_ns(status.st_mtim);
	profile_copier_init(&namer.copier, to, from);

	int r = profile_copy_header(&namer.copier, err)
	                ?: symbolizer_new(&(struct symbolizer_options){ .memory_budget_bytes = GIB },
	                                  &namer.symbolizer, err);
	if (r < 0)
		return r;
	name_mappings(&namer, mappings);
	profile_copy_samples(&namer.copier);
	return profile_check(to, err);
}

int local_names_add(struct profile **profile, const char *path, struct error *err)
{
	scoped_value(intern_done) struct intern mappings = { 0 };

	for (uint32_t id = 1; id <= profile_location_count(*profile); id++)
		if (wants_name(*profile, id) &&
		    !intern_add(&mappings, &profile_location(*profile, id)->mapping, sizeof(uint32_t)))
			return error_no_memory(err);
	if (!intern_count(&mappings))
		return 0;

	scoped(profile_free) struct profile *named = profile_new();
	int r = named ? copy_with_names(*profile, named, &mappings, path, err) : error_no_memory(err);
	if (r < 0)
		return r;
	profile_free(*profile);
	*profile = take(named);
	return 0;
}
