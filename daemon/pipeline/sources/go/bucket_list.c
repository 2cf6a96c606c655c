#include "pipeline/sources/go/bucket_list.h"

#include "base/arith.h"

enum {
	WORD = sizeof(uint64_t),
	HEAP_COUNTER_BYTES = 16 * WORD,
	WAIT_COUNTER_BYTES = 2 * WORD,
	RUN_BYTES = 64 * 1024,
	MAX_GAP_BYTES = 4096, /* less than this holds no page of its own, which might be unmapped */
};

/* runtime.bucket */
struct header {
	uint64_t next_with_hash, next, kind, hash, object_bytes, frame_count;
};

void go_bucket_list_done(struct go_bucket_list *list)
{
	array_done(&list->buckets);
}

static int read_header(const struct go_bucket_list *list, const struct go_program *program, uint64_t address,
                       struct header *ret)
{
	int r = process_memory_read(program->memory, address, ret, sizeof(*ret));

	return r ?: ret->kind == list->kind && ret->frame_count <= GO_MAX_BUCKET_FRAMES ? 0 : -EFAULT;
}

/* Jenkins's one-at-a-time hash, over words. */
static uint64_t hash_words(const uint64_t *words, size_t count)
{
	uint64_t hash = 0;

	for (size_t i = 0; i < count; i++) {
		hash += words[i];
		hash += hash << 10;
		hash ^= hash >> 6;
	}
	hash += hash << 3;
	return hash ^ hash >> 11;
}

/* A bucket proves itself by its kind, and by the hash of its stack and size. Returns -EFAULT if it is none.
 */
static int check_bucket(const struct go_bucket_list *list, const struct go_program *program, uint64_t address)
{
	uint64_t words[GO_MAX_BUCKET_FRAMES + 1];
	struct header header;

	int r = read_header(list, program, address, &header)
	                ?: process_memory_read(program->memory, address + sizeof(header), words,
	                                       header.frame_count * WORD);
	if (r < 0)
		return r;
	words[header.frame_count] = header.object_bytes;
	return hash_words(words, header.frame_count + 1) == header.hash ? 0 : -EFAULT;
}

static int find_head_variable(struct go_bucket_list *list, const struct go_program *program)
{
	const struct go_references *candidates = &program->variables.list_heads;

	for (size_t i = 0; !list->head_variable && i < candidates->count; i++) {
		uint64_t head;
		int r = go_program_variable(program, candidates->addresses[i], &head)
		                ?: head ? check_bucket(list, program, head)
		                        : -EFAULT;

		if (r == 0)
			list->head_variable = candidates->addresses[i];
		else if (r != -EFAULT)
			return r;
	}
	return 0;
}

static int add_from(struct go_bucket_list *list, const struct go_program *program, uint64_t address)
{
	for (struct header header; address && address != list->known_head; address = header.next) {
		if (list->buckets.count == GO_MAX_BUCKETS) {
			list->is_over_limit = true;
			break;
		}
		int r = read_header(list, program, address, &header)
		                ?: array_push(&list->buckets,
		                              (struct go_bucket){ address, header.frame_count });
		if (r < 0)
			return r;
	}
	return 0;
}

static int by_address(const void *left, const void *right)
{
	return compare(((const struct go_bucket *)left)->address, ((const struct go_bucket *)right)->address);
}

int go_bucket_list_extend(struct go_bucket_list *list, const struct go_program *program)
{
	size_t known_count = list->buckets.count;
	uint64_t head = 0;

	int r = find_head_variable(list, program);
	if (r == 0 && list->head_variable)
		r = go_program_variable(program, list->head_variable, &head) ?: add_from(list, program, head);
	if (r < 0) {
		list->buckets.count = known_count;
		return r;
	}
	list->known_head = head;
	if (list->buckets.count > known_count)
		array_sort(&list->buckets, by_address);
	return 0;
}

static size_t counter_bytes(const struct go_bucket_list *list)
{
	return list->kind == GO_HEAP_BUCKET ? HEAP_COUNTER_BYTES : WAIT_COUNTER_BYTES;
}

static uint64_t end_of(const struct go_bucket_list *list, const struct go_bucket *bucket)
{
	return bucket->address + sizeof(struct header) + (uint64_t)bucket->frame_count * WORD +
	       counter_bytes(list);
}

/* Buckets lie close together, so that one read gets many. Returns the index past those. */
static size_t end_of_run(const struct go_bucket_list *list, size_t first)
{
	const struct go_bucket *buckets = list->buckets.items;
	size_t past = first + 1;

	while (past < list->buckets.count &&
	       buckets[past].address - end_of(list, &buckets[past - 1]) < MAX_GAP_BYTES &&
	       end_of(list, &buckets[past]) - buckets[first].address <= RUN_BYTES)
		past++;
	return past;
}

static struct go_bucket_contents contents_of(const struct go_bucket_list *list,
                                             const struct go_bucket *bucket, struct cursor bytes)
{
	struct header header;

	cursor_copy(&bytes, &header, sizeof(header));
	struct cursor stack = cursor_split(&bytes, (uint64_t)bucket->frame_count * WORD);
	return (struct go_bucket_contents){ header.object_bytes, stack,
		                            cursor_split(&bytes, counter_bytes(list)) };
}

int go_bucket_list_visit(struct go_bucket_list *list, const struct go_program *program,
                         void (*visit)(void *context, struct go_bucket *bucket,
                                       struct go_bucket_contents contents),
                         void *context)
{
	scoped(free) uint8_t *run = malloc(RUN_BYTES);
	struct go_bucket *buckets = list->buckets.items;

	if (!run)
		return -ENOMEM;
	for (size_t next = 0; next < list->buckets.count;) {
		size_t past = end_of_run(list, next);
		uint64_t start = buckets[next].address, size = end_of(list, &buckets[past - 1]) - start;

		int r = process_memory_read(program->memory, start, run, size);
		if (r < 0)
			return r;
		for (; next < past; next++) {
			struct cursor bytes = cursor_over(run, size);

			cursor_bytes(&bytes, buckets[next].address - start);
			visit(context, &buckets[next], contents_of(list, &buckets[next], bytes));
		}
	}
	return 0;
}
