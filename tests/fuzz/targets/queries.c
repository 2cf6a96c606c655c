/* Requests to the API. The parts: an address; a word, as a token, time, size or host; a token's end. */
#include "base/parse.h"
#include "fuzz.h"
#include "sample_store.h"
#include "store/history.h"
#include "store/reader.h"
#include "store/timestamp.h"
#include "view/web/address.h"

static struct store_reader *reader;

static void prepare(void)
{
	require(store_reader_open(sample_store_create(), &reader, NULL) == 0);
}

static void read_time(const char *word)
{
	int64_t time_ns, again_ns;

	if (!succeeds(timestamp_parse(word, HISTORY_START_NS, &time_ns, &err)))
		return;
	require(time_ns > 0 &&
	        timestamp_parse(timestamp_utc(time_ns).text, HISTORY_START_NS, &again_ns, NULL) == 0);
	require(again_ns == time_ns);
}

static void read_word(const char *word)
{
	struct address address = { "localhost", 7319 };
	int64_t number;
	uint64_t size;

	read_time(word);
	require(!succeeds(parse_duration(word, &number, &err)) || number >= 0);
	(void)succeeds(parse_size(word, &size, &err));
	(void)succeeds(store_parse_name(word, &number, &err));
	address_accepts_host(&address, word);
	(void)succeeds(address_parse(word, &address, &err));
}

/* A token depends on the store's random identity, so the input is laid over a true one. */
static void list_with_token(struct cursor changes)
{
	scoped_value(store_page_done) struct store_page page = { 0 };
	char token[STORE_TOKEN_SIZE] = "";

	store_token_after(reader, (int64_t)(cursor_u64(&changes) & INT64_MAX), token);
	for (size_t i = 0; i + 1 < sizeof(token); i++)
		token[i] = (char)(token[i] ^ cursor_u8(&changes));
	(void)succeeds(store_list(reader, &(struct selection){ 0 }, token, 2, &page, &err));
	require(page.entries.count <= 2);
}

static void run(const struct input *input)
{
	scoped(free) char *address = part_as_text(input->parts[0]), *word = part_as_text(input->parts[1]);

	sample_store_request(reader, address);
	read_word(word);
	if (input->parts[2].left)
		list_with_token(input->parts[2]);
}

const struct fuzz_target queries_target = { "queries", run, prepare };
