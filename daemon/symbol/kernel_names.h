/* Names for kernel addresses, kept current as modules and BPF programs come and go. */
#pragma once

#include "symbol/symbolizer.h"

struct kernel_names;

/* `proc_dir` is borrowed. Nothing is read before the first answer. Returns NULL when out of memory. */
struct kernel_names *kernel_names_new(const char *proc_dir);
void kernel_names_free(struct kernel_names *names);
DEFINE_SCOPED(struct kernel_names *, kernel_names_free)

/* Has it ask the running kernel where that is possible, in place of reading `proc_dir`. Call it once. */
void kernel_names_prefer_lookup(struct kernel_names *names);

/* Code has been loaded or unloaded. For modules this is noticed without being told. */
void kernel_names_invalidate(struct kernel_names *names);

void kernel_names_answer(struct kernel_names *names, struct symbol_reply *reply);
