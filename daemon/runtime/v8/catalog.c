#include "runtime/v8/catalog.h"

#include "base/arith.h"
#include "base/clock.h"

enum {
	MAX_CATALOG_BYTES = 24 * MIB,
	MAX_UNSENT = 4096,
	MAX_ASKED = 65536,
};
#define RETRY_NS SECOND_NS
#define SWEEP_NS (10 * SECOND_NS)
#define IDLE_NS (5 * MINUTE_NS)
#define UNANSWERED INT64_MAX

static void *time_as_value(int64_t time_ns)
{
	return (void *)(intptr_t)time_ns; /* NOLINT(performance-no-int-to-ptr) */
}

static void drop_function(struct v8_catalog *catalog, struct v8_known_function *known)
{
	catalog->bytes -= known ? v8_known_function_bytes(known) : 0;
	v8_known_function_free(known);
}

static void drop_code(struct v8_catalog *catalog, struct v8_code *code)
{
	catalog->bytes -= v8_code_bytes(code);
	v8_code_free(code);
}

struct cull {
	struct v8_catalog *catalog;
	int64_t before_ns;
};

static bool drop_function_if_old(void *value, void *context)
{
	const struct cull *cull = context;
	struct v8_known_function *known = value;

	if (known->used_ns >= cull->before_ns)
		return false;
	drop_function(cull->catalog, known);
	return true;
}

static void drop_unused(struct v8_catalog *catalog, int64_t before_ns)
{
	size_t kept = 0;

	map_remove_if(&catalog->functions, drop_function_if_old, &(struct cull){ catalog, before_ns });
	array_each(code, &catalog->codes)
		if ((*code)->used_ns >= before_ns)
			catalog->codes.items[kept++] = *code;
		else
			drop_code(catalog, *code);
	catalog->codes.count = kept;
}

void v8_catalog_done(struct v8_catalog *catalog)
{
	drop_unused(catalog, INT64_MAX);
	map_done(&catalog->functions);
	array_done(&catalog->codes);
	map_done(&catalog->asked);
	array_done(&catalog->unsent);
	v8_scripts_done(&catalog->scripts);
}

const struct v8_known_function *v8_catalog_function(struct v8_catalog *catalog, uint64_t key, int64_t now_ns)
{
	struct v8_known_function *known = map_get(&catalog->functions, key);

	if (known)
		known->used_ns = now_ns;
	return known;
}

/* The index of the first code that ends after an address. */
static size_t find_code(const struct v8_catalog *catalog, uint64_t address)
{
	size_t low = 0, high = catalog->codes.count;

	while (low < high) {
		size_t middle = (low + high) / 2;
		const struct v8_code *code = catalog->codes.items[middle];

		if (code->start + code->size <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct v8_code *v8_catalog_code(struct v8_catalog *catalog, uint64_t address, int64_t now_ns)
{
	size_t index = find_code(catalog, address);

	if (index == catalog->codes.count || catalog->codes.items[index]->start > address)
		return NULL;
	catalog->codes.items[index]->used_ns = now_ns;
	return catalog->codes.items[index];
}

bool v8_catalog_ask(struct v8_catalog *catalog, const struct v8_question *question, int64_t sample_ns)
{
	int64_t settled_ns = (intptr_t)map_get(&catalog->asked, question->key);

	if (catalog->failure)
		return false;
	if (settled_ns >= sample_ns)
		return settled_ns == UNANSWERED;
	if (catalog->unsent.count >= MAX_UNSENT || catalog->asked.count >= MAX_ASKED ||
	    array_reserve(&catalog->unsent, catalog->unsent.count + 1) < 0 ||
	    map_put(&catalog->asked, question->key, time_as_value(UNANSWERED)) < 0)
		return false;
	return array_push(&catalog->unsent, *question) == 0;
}

static void give_up_questions(struct v8_catalog *catalog)
{
	catalog->unsent.count = 0;
	map_each(slot, &catalog->asked)
		if (slot->value == time_as_value(UNANSWERED))
			slot->value = time_as_value(monotonic_ns() + RETRY_NS);
}

void v8_catalog_send(struct v8_catalog *catalog, struct runtime_instance *instance,
                     const struct v8_layout *layout)
{
	if (catalog->is_lookup_out || !catalog->unsent.count)
		return;

	struct v8_lookup *lookup = v8_lookup_new(layout, instance->memory);
	if (lookup) {
		lookup->questions = catalog->unsent;
		lookup->scripts = catalog->scripts;
		catalog->unsent = (struct v8_questions){ 0 };
		catalog->scripts = (struct v8_scripts){ 0 };
	}
	catalog->is_lookup_out = lookup && runtime_submit(instance, &lookup->job) == 0;
	if (!catalog->is_lookup_out)
		give_up_questions(catalog);
}

static void add_function(struct v8_catalog *catalog, uint64_t key, struct v8_known_function *known)
{
	drop_function(catalog, map_remove(&catalog->functions, key));
	catalog->bytes += v8_known_function_bytes(known);
	if (map_put(&catalog->functions, key, known) < 0)
		drop_function(catalog, known);
}

/* The bytes may differ, as the collector updates the pointers among them. */
static bool is_same_code(const struct v8_code *a, const struct v8_code *b)
{
	return a->start == b->start && a->size == b->size && a->kind == b->kind &&
	       v8_same_function(a->function.id, b->function.id);
}

/* What it overlaps is an earlier reading of it, or has been freed or moved since. */
static void add_code(struct v8_catalog *catalog, struct v8_code *code)
{
	size_t first = find_code(catalog, code->start), end = first;

	catalog->bytes += v8_code_bytes(code);
	if (array_reserve(&catalog->codes, catalog->codes.count + 1) < 0) {
		drop_code(catalog, code);
		return;
	}

	struct v8_code **codes = catalog->codes.items;
	if (first < catalog->codes.count && is_same_code(codes[first], code))
		code->since_ns = codes[first]->since_ns;
	while (end < catalog->codes.count && codes[end]->start < code->start + code->size)
		drop_code(catalog, codes[end++]);
	memmove(&codes[first + 1], &codes[end], (catalog->codes.count - end) * sizeof(*codes));
	codes[first] = code;
	catalog->codes.count += first + 1 - end;
}

/* Returns whether it has an answer, be that another question's. */
static bool take_answer(struct v8_catalog *catalog, struct v8_question *question,
                        const struct v8_lookup *lookup)
{
	int64_t read_ns = lookup->started_ns;

	if (question->function) {
		question->function->read_ns = question->function->used_ns = read_ns;
		add_function(catalog, question->function_key, take(question->function));
		return true;
	}
	if (question->code) {
		question->code->since_ns = lookup->ended_ns;
		question->code->read_ns = question->code->used_ns = read_ns;
		add_code(catalog, take(question->code));
	}

	const struct v8_code *code =
		question->kind == V8_ASK_CODE ? v8_catalog_code(catalog, question->address, read_ns) : NULL;
	return code && code->read_ns == read_ns;
}

void v8_catalog_take_answers(struct v8_catalog *catalog, struct v8_lookup *lookup)
{
	catalog->is_lookup_out = false;
	if (!lookup) {
		give_up_questions(catalog);
		return;
	}
	for (int64_t age_ns = IDLE_NS; catalog->bytes > MAX_CATALOG_BYTES; age_ns /= 4)
		drop_unused(catalog, age_ns > SECOND_NS ? lookup->started_ns - age_ns : INT64_MAX);
	array_each(question, &lookup->questions) {
		bool is_answered = take_answer(catalog, question, lookup);

		map_put(&catalog->asked, question->key,
		        time_as_value(lookup->started_ns + (is_answered ? 0 : RETRY_NS)));
	}
	catalog->scripts = lookup->scripts;
	lookup->scripts = (struct v8_scripts){ 0 };
	catalog->failure = lookup->failure;
}

static bool is_settled_before(void *value, void *context)
{
	return (intptr_t)value < *(const int64_t *)context;
}

void v8_catalog_sweep(struct v8_catalog *catalog, int64_t now_ns)
{
	if (now_ns - catalog->swept_ns < SWEEP_NS)
		return;
	catalog->swept_ns = now_ns;
	drop_unused(catalog, now_ns - IDLE_NS);
	map_remove_if(&catalog->asked, is_settled_before, &(int64_t){ now_ns - SWEEP_NS });
	if (!catalog->functions.count && !catalog->codes.count)
		v8_scripts_done(&catalog->scripts);
}
