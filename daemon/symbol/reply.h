/* Builds a reply, answer by answer. */
#pragma once

#include "base/cursor.h"
#include "symbol/symbolizer.h"

/* Has an answer without a name for each address. Returns NULL when out of memory. */
struct symbol_reply *reply_new(uint64_t file_id, const uint64_t *addresses, size_t count);

/* Copies the texts and makes them printable. Returns 0 or -ENOMEM. */
int reply_set_lines(struct symbol_reply *reply, size_t answer, const struct symbol_line *lines, size_t count);

/* Copies the text, unless there is a problem already. */
void reply_set_problem(struct symbol_reply *reply, const char *problem);

/*
 * Takes `count` answers, starting with `first`, out of what the child sent. Returns -EBADMSG and leaves
 * them without names unless all of it is well-formed.
 */
int reply_decode(struct symbol_reply *reply, size_t first, size_t count, struct cursor message);

/* The same for the reply to a query. */
int reply_decode_functions(struct symbol_reply *reply, struct cursor message);
