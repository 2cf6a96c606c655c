#include "runtime/python/classes.h"

#include <string.h>

#include "base/arith.h"
#include "base/text.h"

enum {
	MAX_READS = 8192, /* for one question */
	MAX_ENTRIES = 4096,
	MAX_WRAPPER_DEPTH = 6,
	MAX_CELLS = 8,
	/* Where staticmethod, classmethod, property, a cell and lru_cache keep what they wrap. */
	WRAPPER_FIRST_WORD = 2,
	WRAPPER_WORDS = 12,
	TUPLE_ITEMS_AT = 24,
	TYPE_IS_ON_HEAP = 1 << 9,
};
#define TYPE_IS_METACLASS (UINT64_C(1) << 31)

/* The start of a dictionary's keys in 3.9 and 3.10, which no installed header describes. */
struct dict_keys {
	uint64_t references, index_count, lookup, usable, entry_count;
};

struct dict_entry {
	uint64_t hash, key, value;
};

struct dict {
	struct dict_entry *items;
	size_t count;
};

struct search {
	struct process_memory *memory;
	const struct python_offsets *at;
	const struct python_class_offsets *classes;
	const struct class_question *question;
	uint64_t name_object;
	bool is_private; /* a class lists such a name mangled */
	unsigned reads_left;
};

static bool read_bytes(struct search *search, uint64_t address, void *bytes, size_t size)
{
	if (!search->reads_left || address < 4 * KIB)
		return false;
	search->reads_left--;
	return process_memory_read(search->memory, address, bytes, size) == 0;
}

/* 0 if it cannot be read. */
static uint64_t read_word(struct search *search, uint64_t address)
{
	uint64_t word;

	return read_bytes(search, address, &word, sizeof(word)) ? word : 0;
}

static bool read_ascii(struct search *search, uint64_t object, char text[PYTHON_MAX_NAME_BYTES])
{
	uint64_t length = read_word(search, object + search->at->text_length);

	return length < PYTHON_MAX_NAME_BYTES &&
	       read_bytes(search, object + search->at->text_ascii_data, text, length + 1) &&
	       strnlen(text, length + 1) == length;
}

/* Empty if it cannot be read. The caller frees the items. */
static struct dict read_dict(struct search *search, uint64_t object)
{
	uint64_t address = read_word(search, object + search->classes->dict_keys);
	struct dict_keys keys;

	if (!read_bytes(search, address, &keys, sizeof(keys)) || !keys.entry_count)
		return (struct dict){ 0 };

	size_t index_bytes = keys.index_count <= UINT8_MAX ? 1 : keys.index_count <= UINT16_MAX ? 2 : 4;
	struct dict dict = { .count = min(keys.entry_count, (uint64_t)MAX_ENTRIES) };
	dict.items = calloc(dict.count, sizeof(*dict.items));
	if (!dict.items || !read_bytes(search, address + sizeof(keys) + keys.index_count * index_bytes,
	                               dict.items, dict.count * sizeof(*dict.items)))
		dict.count = 0;
	return dict;
}

static bool is_function(struct search *search, uint64_t object)
{
	uint64_t type = read_word(search, object + search->at->object_type);
	char name[sizeof("function")];

	return read_bytes(search, read_word(search, type + search->at->type_name), name, sizeof(name)) &&
	       memcmp(name, "function", sizeof(name)) == 0;
}

/* The function that has the code: the object itself, or one that it wraps. 0 if there is none. */
/* NOLINTNEXTLINE(misc-no-recursion): the depth is bounded. */
static uint64_t unwrap(struct search *search, uint64_t object, unsigned depth)
{
	uint64_t found = 0;

	if (depth > MAX_WRAPPER_DEPTH)
		return 0;
	if (!is_function(search, object)) {
		for (size_t i = WRAPPER_FIRST_WORD; !depth && i < WRAPPER_WORDS && !found; i++)
			found = unwrap(search, read_word(search, object + i * sizeof(uint64_t)), depth + 1);
		return found;
	}
	if (read_word(search, object + search->classes->function_code) == search->question->code_address)
		return object;

	uint64_t closure = read_word(search, object + search->classes->function_closure);
	uint64_t count = min(read_word(search, closure + search->at->bytes_size), (uint64_t)MAX_CELLS);
	for (size_t i = 0; i < count && !found; i++) {
		uint64_t cell = read_word(search, closure + TUPLE_ITEMS_AT + i * sizeof(uint64_t));

		found = unwrap(search, read_word(search, cell + WRAPPER_FIRST_WORD * sizeof(uint64_t)),
		               depth + 1);
	}
	return found;
}

static char *name_if_agreed(struct search *search, uint64_t class, uint64_t function)
{
	char of_class[PYTHON_MAX_NAME_BYTES], of_function[PYTHON_MAX_NAME_BYTES];

	if (!read_ascii(search, read_word(search, class + search->classes->type_qualified_name), of_class) ||
	    !read_ascii(search, read_word(search, function + search->classes->function_qualified_name),
	                of_function))
		return NULL;

	const char *rest = text_after(of_function, of_class);
	if (!rest || rest[0] != '.' || !text_equal(rest + 1, search->question->name))
		return NULL;
	text_make_printable(of_function);
	return strdup(of_function);
}

static bool is_class(struct search *search, uint64_t object)
{
	uint64_t type = read_word(search, object + search->at->object_type);

	return read_word(search, type + search->classes->type_flags) & TYPE_IS_METACLASS &&
	       read_word(search, object + search->classes->type_flags) & TYPE_IS_ON_HEAP;
}

static char *search_class(struct search *search, uint64_t class)
{
	scoped(array) struct dict members =
		read_dict(search, read_word(search, class + search->classes->type_dict));

	array_each(member, &members) {
		uint64_t function = search->is_private || member->key == search->name_object
		                            ? unwrap(search, member->value, 0)
		                            : 0;

		if (function)
			return name_if_agreed(search, class, function);
	}
	return NULL;
}

static char *search_module(struct search *search)
{
	scoped(array) struct dict globals = read_dict(search, search->question->globals_address);
	char *name = NULL;

	array_each(global, &globals)
		if (global->key == search->name_object && is_function(search, global->value) &&
		    unwrap(search, global->value, 0))
			return NULL;
	/* A module's own classes come after those that it imports. */
	for (size_t i = globals.count; i-- > 0 && !name;)
		if (is_class(search, globals.items[i].value))
			name = search_class(search, globals.items[i].value);
	return name;
}

/* Another code object may have taken the address since the sample. */
static bool is_still_there(struct search *search)
{
	const struct class_question *question = search->question;
	char name[PYTHON_MAX_NAME_BYTES];

	return read_ascii(search, search->name_object, name) && text_equal(name, question->name) &&
	       (uint32_t)read_word(search, question->code_address + search->at->code_first_line) ==
	               question->first_line;
}

static void run(struct job *base)
{
	struct class_job *job = (struct class_job *)base;

	array_each(question, &job->questions) {
		struct search search = { job->memory, &job->version->layout.at, &job->version->classes,
			                 question, .reads_left = MAX_READS };

		search.name_object = read_word(&search, question->code_address + search.at->code_name);
		search.is_private = text_after(question->name, "__") && !text_ends_with(question->name, "__");
		if (is_still_there(&search))
			question->qualified_name = search_module(&search);
	}
}

static void job_free(struct job *base)
{
	struct class_job *job = (struct class_job *)base;

	array_each(question, &job->questions) {
		free(question->name);
		free(question->qualified_name);
	}
	array_done(&job->questions);
	process_memory_unref(job->memory);
	free(job);
}

struct class_job *class_job_new(struct process_memory *memory, const struct python_version *version)
{
	struct class_job *job = malloc(sizeof(*job));

	if (job)
		*job = (struct class_job){ { run, job_free }, process_memory_ref(memory), version };
	return job;
}
