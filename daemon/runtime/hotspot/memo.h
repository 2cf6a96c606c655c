/*
 * The methods that compiled code was found to name. Each survey hands them on to the next, unless the JVM may
 * have freed any meanwhile. Compiled code names only live methods, whereas a word on a stack may lead to one
 * that was freed long ago, so the interpreter's methods are never added.
 */
#pragma once

#include "base/map.h"
#include "runtime/hotspot/method.h"

/* All zeros is an empty memo. */
struct jvm_memo {
	struct map methods;
	size_t bytes;
	uint64_t unloaded_classes;
	int64_t trusted_from_ns; /* what is read earlier may be of a class that is about to be freed */
	int64_t begun_ns;
};

/* Forgets the methods. The memo stays usable. */
void jvm_memo_clear(struct jvm_memo *memo);

/* Call it at the start of each survey. */
void jvm_memo_begin(struct jvm_memo *memo, struct jvm_reader *reader, const struct jvm_layout *layout,
                    int64_t now_ns);

/* Clears a memo that has grown too large. */
void jvm_memo_trim(struct jvm_memo *memo);

/* Reads the method if need be. Returns NULL if none is there. The result lasts until the memo is cleared. */
const struct jvm_method *jvm_memo_method(struct jvm_memo *memo, struct jvm_reader *reader,
                                         const struct jvm_layout *layout, uint64_t address);
