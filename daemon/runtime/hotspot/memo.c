#include "runtime/hotspot/memo.h"

#include "base/arith.h"
#include "base/clock.h"
#include "base/scope.h"

enum {
	MAX_MEMO_BYTES = 2 * MIB
};

/* A collector counts a class as unloaded a little before it removes the code that names its methods. */
#define UNLOADING_NS (10 * SECOND_NS)

void jvm_memo_clear(struct jvm_memo *memo)
{
	map_each(slot, &memo->methods)
		free(slot->value);
	map_done(&memo->methods);
	memo->bytes = 0;
}

/* Methods are freed only when their class is unloaded or redefined, and only an agent can redefine one. */
void jvm_memo_begin(struct jvm_memo *memo, struct jvm_reader *reader, const struct jvm_layout *layout,
                    int64_t now_ns)
{
	uint64_t unloaded_classes = jvm_read_word(reader, layout->unloaded_classes);
	bool may_redefine = jvm_read_number(reader, layout->statics.may_redefine, 1);

	if (reader->failed || may_redefine || unloaded_classes != memo->unloaded_classes)
		memo->trusted_from_ns = now_ns + UNLOADING_NS;
	if (memo->begun_ns < memo->trusted_from_ns)
		jvm_memo_clear(memo);
	memo->unloaded_classes = unloaded_classes;
	memo->begun_ns = now_ns;
	reader->failed = false;
}

void jvm_memo_trim(struct jvm_memo *memo)
{
	if (memo->bytes > MAX_MEMO_BYTES)
		jvm_memo_clear(memo);
}

const struct jvm_method *jvm_memo_method(struct jvm_memo *memo, struct jvm_reader *reader,
                                         const struct jvm_layout *layout, uint64_t address)
{
	const struct jvm_method *known = map_get(&memo->methods, address);

	if (known)
		return known;

	scoped(free) struct jvm_method *method = jvm_method_read(reader, layout, address);
	reader->failed = false;
	if (!method || map_put(&memo->methods, address, method) < 0)
		return NULL;
	memo->bytes += method->bytes;
	return take(method);
}
