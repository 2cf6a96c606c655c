#include "symbol/reply.h"

#include "base/intern.h"
#include "base/text.h"
#include "symbol/protocol.h"

struct owning_reply {
	struct symbol_reply reply;
	struct intern storage; /* of the texts and the lines */
	struct symbol_answer answers[];
};

struct symbol_reply *reply_new(uint64_t file_id, const uint64_t *addresses, size_t count)
{
	if (count > UINT32_MAX)
		return NULL;

	struct owning_reply *owner = calloc(1, sizeof(*owner) + count * sizeof(*owner->answers));
	if (!owner)
		return NULL;
	owner->reply = (struct symbol_reply){ file_id, .answers = owner->answers, .answer_count = count };
	for (size_t i = 0; i < count; i++)
		owner->answers[i].address = addresses[i];
	return &owner->reply;
}

void symbol_reply_free(struct symbol_reply *reply)
{
	if (!reply)
		return;
	intern_done(&((struct owning_reply *)reply)->storage);
	free(reply->functions);
	free(reply);
}

static const void *keep_bytes(struct symbol_reply *reply, const void *bytes, size_t size)
{
	struct intern *storage = &((struct owning_reply *)reply)->storage;
	uint32_t number = intern_add(storage, bytes, size);

	return number ? intern_bytes(storage, number) : NULL;
}

static const char *keep_text(struct symbol_reply *reply, const char *text)
{
	char copy[SYMBOL_TEXT_MAX_BYTES];
	size_t length = strnlen(text, sizeof(copy) - 1);

	memcpy(copy, text, length);
	copy[length] = '\0';
	text_make_printable(copy);
	return keep_bytes(reply, copy, length + 1);
}

int reply_set_lines(struct symbol_reply *reply, size_t answer, const struct symbol_line *lines, size_t count)
{
	struct symbol_line kept[ANSWER_MAX_LINES];

	if (count == 0 || count > ANSWER_MAX_LINES)
		return 0;
	memset(kept, 0, count * sizeof(*kept)); /* the padding is hashed too */
	for (size_t i = 0; i < count; i++) {
		kept[i].system_name = keep_text(reply, lines[i].system_name);
		kept[i].name = lines[i].name[0] ? keep_text(reply, lines[i].name) : kept[i].system_name;
		kept[i].file = keep_text(reply, lines[i].file);
		kept[i].line = lines[i].line;
		kept[i].column = lines[i].column;
		kept[i].start_line = lines[i].start_line;
		if (!kept[i].name || !kept[i].system_name || !kept[i].file)
			return -ENOMEM;
	}
	reply->answers[answer].lines = keep_bytes(reply, kept, count * sizeof(*kept));
	if (!reply->answers[answer].lines)
		return -ENOMEM;
	reply->answers[answer].line_count = count;
	return 0;
}

void reply_set_problem(struct symbol_reply *reply, const char *problem)
{
	if (!reply->problem && problem[0])
		reply->problem = keep_text(reply, problem);
}

static int decode_answer(struct symbol_reply *reply, size_t answer, struct cursor *message)
{
	struct symbol_line lines[ANSWER_MAX_LINES];
	uint64_t count = cursor_uleb128(message);

	if (count > ANSWER_MAX_LINES)
		return -EBADMSG;
	for (struct symbol_line *line = lines; line < lines + count; line++) {
		line->name = cursor_text(message);
		line->system_name = cursor_text(message);
		line->file = cursor_text(message);
		line->line = cursor_uleb128(message);
		line->column = cursor_uleb128(message);
		line->start_line = cursor_uleb128(message);
		if (!line->system_name[0])
			return -EBADMSG;
	}
	return message->overrun ? -EBADMSG : reply_set_lines(reply, answer, lines, count);
}

int reply_decode(struct symbol_reply *reply, size_t first, size_t count, struct cursor message)
{
	uint64_t detail = cursor_uleb128(&message);
	const char *problem = cursor_text(&message);
	int r = 0;

	for (size_t i = first; i < first + count && r == 0; i++)
		r = decode_answer(reply, i, &message);
	if (r == 0 && (message.overrun || message.left || detail > SYMBOL_DETAIL_LINES))
		r = -EBADMSG;
	if (r < 0) {
		for (size_t i = first; i < first + count; i++)
			reply->answers[i] = (struct symbol_answer){ .address = reply->answers[i].address };
		return r;
	}
	reply->detail = detail;
	reply_set_problem(reply, problem);
	return 0;
}

int reply_decode_functions(struct symbol_reply *reply, struct cursor message)
{
	scoped(array) ARRAY(struct found_function) functions = { 0 };
	uint64_t detail = cursor_uleb128(&message);
	const char *problem = cursor_text(&message);
	bool has_more = cursor_uleb128(&message);

	while (message.left) {
		struct found_function function = { keep_text(reply, cursor_text(&message)) };
		uint64_t fitness = cursor_uleb128(&message);

		if (fitness >= FUNCTION_FITNESS_COUNT || functions.count == MAX_FOUND_FUNCTIONS)
			return -EBADMSG;
		function.fitness = fitness;
		function.patterns = cursor_uleb128(&message);
		function.file_offset = cursor_uleb128(&message);
		function.elf_address = cursor_uleb128(&message);
		function.is_go = cursor_uleb128(&message);
		if (!function.name || array_push(&functions, function) < 0)
			return -ENOMEM;
	}
	if (message.overrun || detail > SYMBOL_DETAIL_LINES)
		return -EBADMSG;
	reply->detail = detail;
	reply->has_more_functions = has_more;
	reply->function_count = functions.count;
	reply->functions = take(functions.items);
	reply_set_problem(reply, problem);
	return 0;
}
