#include "pipeline/sources/go/variables.h"

#include "base/arith.h"
#include "pipeline/sources/go/references.h"

enum {
	MAX_FUNCTION_BYTES = 8192,
};

enum user {
	ADDS_BUCKET,
	SAMPLES_ALLOCATION,
	MAKES_CACHE,
	PLANS_SAMPLE, /* inlined into those two, unless inlining is off */
	SAMPLES_MUTEX,
	SAMPLES_MUTEX_LINKED, /* the same, under the name that it is linked to */
	SAMPLES_BLOCK,
	VISITS_GOROUTINES,
	USER_COUNT
};

static const char *const user_names[USER_COUNT] = {
	[ADDS_BUCKET] = "runtime.stkbucket",   [SAMPLES_ALLOCATION] = "runtime.profilealloc",
	[PLANS_SAMPLE] = "runtime.nextSample", [SAMPLES_MUTEX] = "runtime.mutexevent",
	[SAMPLES_MUTEX_LINKED] = "sync.event", [SAMPLES_BLOCK] = "runtime.blockevent",
	[MAKES_CACHE] = "runtime.allocmcache", [VISITS_GOROUTINES] = "runtime.forEachG",
};

static bool is_variable(const struct go_image *image, uint64_t address)
{
	array_each(segment, &image->headers->segments)
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_W &&
		    address - segment->p_vaddr < segment->p_memsz)
			return address % sizeof(uint64_t) == 0;
	return false;
}

static bool has(const struct go_references *references, uint64_t address)
{
	for (size_t i = 0; i < references->count; i++)
		if (references->addresses[i] == address)
			return true;
	return false;
}

struct reference_search {
	const struct go_image *image;
	struct go_references found;
};

static void note_reference(void *context, uint64_t address)
{
	struct reference_search *search = context;
	struct go_references *found = &search->found;

	if (found->count < GO_MAX_REFERENCES && is_variable(search->image, address) && !has(found, address))
		found->addresses[found->count++] = address;
}

static struct go_references references_of(const struct go_image *image, struct function_extent function)
{
	struct reference_search search = { image };
	uint8_t bytes[MAX_FUNCTION_BYTES];
	size_t size = min(function.end - function.start, sizeof(bytes));
	uint64_t offset;

	if (size && go_image_offset_of(image, function.start, &offset) >= 0 &&
	    source_read(image->source, offset, bytes, size) >= 0)
		references_each(cursor_over(bytes, size), function.start, note_reference, &search);
	return search.found;
}

static struct go_references used_by_both(const struct go_references *one, const struct go_references *other)
{
	struct go_references both = { 0 };

	for (size_t i = 0; i < one->count; i++)
		if (has(other, one->addresses[i]))
			both.addresses[both.count++] = one->addresses[i];
	return both;
}

static uint64_t only_one(const struct go_references *references)
{
	return references->count == 1 ? references->addresses[0] : 0;
}

/* A slice shows in that its length is used as well. A lock may lie just before it, and is used first. */
static uint64_t last_slice(const struct go_references *references)
{
	for (size_t i = references->count; i-- > 0;)
		if (has(references, references->addresses[i] + sizeof(uint64_t)))
			return references->addresses[i];
	return 0;
}

int go_variables_find(const struct go_table *table, const struct go_image *image, struct go_variables *ret)
{
	struct function_extent users[USER_COUNT];
	struct go_references used[USER_COUNT];

	int r = go_table_find_runtime_functions(table, image->source, user_names, USER_COUNT, users);
	if (r < 0)
		return r;
	for (size_t i = 0; i < USER_COUNT; i++)
		used[i] = references_of(image, users[i]);

	struct go_references inlined_plan = used_by_both(&used[SAMPLES_ALLOCATION], &used[MAKES_CACHE]);
	*ret = (struct go_variables){
		.heap_rate = only_one(&used[PLANS_SAMPLE]) ?: only_one(&inlined_plan),
		.mutex_rate = only_one(&used[SAMPLES_MUTEX_LINKED]) ?: only_one(&used[SAMPLES_MUTEX]),
		.block_rate = only_one(&used[SAMPLES_BLOCK]),
		.goroutines = last_slice(&used[VISITS_GOROUTINES]),
		.list_heads = used[ADDS_BUCKET],
	};
	return 0;
}
