/* What others answer. The parts: a collector's status and headers; its body; the symbol child's reply. */
#include "fuzz.h"
#include "ship/protocol.h"
#include "symbol/protocol.h"
#include "symbol/reply.h"

static void require_printable(const char *text)
{
	scoped(free) char *printable = strdup(text);

	require(printable);
	text_make_printable(printable);
	require(text_equal(text, printable));
}

static void judge(const struct reply *reply, const struct protocol *protocol, enum transport transport)
{
	struct protocol_options options = { transport,
		                            .project = protocol->oauth_scope ? "my-project" : NULL };
	struct route route;

	if (route_init(&route, protocol, &options, 0, NULL) < 0)
		return;

	struct outcome outcome = route_judge(&route, reply);
	require(outcome.kind <= OUTCOME_REFUSED && outcome.retry_after_ns >= 0);
	require_printable(outcome.text);
}

static void read_collectors_answer(struct cursor head, struct cursor body)
{
	struct reply reply = REPLY_INIT;

	reply.status = cursor_u16(&head) % 1000;
	while (head.left) {
		const uint8_t *end = memchr(head.next, '\n', head.left);
		struct cursor line = cursor_split(&head, end ? (size_t)(end + 1 - head.next) : head.left);

		reply_add_header(&reply, (const char *)line.next, line.left);
	}
	while (body.left) {
		struct cursor piece = cursor_split(&body, min(body.left, (size_t)1500));

		reply_add_body(&reply, piece.next, piece.left);
	}
	for (const struct protocol *const *protocol = all_protocols; *protocol; protocol++) {
		judge(&reply, *protocol, TRANSPORT_HTTP);
		judge(&reply, *protocol, TRANSPORT_GRPC);
	}
}

static void read_names(struct cursor message)
{
	static const uint64_t addresses[] = { 1, 2, 3 };
	scoped(symbol_reply_free) struct symbol_reply *reply = reply_new(1, addresses, COUNT_OF(addresses));

	require(reply);

	int r = reply_decode(reply, 1, 2, message);
	require_printable(reply->problem ?: "");
	for (const struct symbol_answer *answer = reply->answers;
	     answer < reply->answers + reply->answer_count; answer++) {
		require(answer->line_count <= (r < 0 ? 0 : ANSWER_MAX_LINES));
		for (size_t i = 0; i < answer->line_count; i++) {
			require_printable(answer->lines[i].name);
			require_printable(answer->lines[i].system_name);
			require_printable(answer->lines[i].file);
		}
	}
}

static void read_functions(struct cursor message)
{
	scoped(symbol_reply_free) struct symbol_reply *reply = reply_new(1, NULL, 0);

	require(reply);
	reply_decode_functions(reply, message);
	for (size_t i = 0; i < reply->function_count; i++) {
		require(reply->functions[i].fitness < FUNCTION_FITNESS_COUNT);
		require_printable(reply->functions[i].name);
	}
}

static void run(const struct input *input)
{
	read_collectors_answer(input->parts[0], input->parts[1]);
	read_names(input->parts[2]);
	read_functions(input->parts[2]);
}

const struct fuzz_target answers_target = { "answers", run };
