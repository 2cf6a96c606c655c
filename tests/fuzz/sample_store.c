#include "sample_store.h"

#include <jansson.h>

#include "fuzz.h"
#include "profile/pprof.h"
#include "store/history.h"
#include "view/web/store_api.h"

enum {
	INTERVALS_PER_RUN = 3
};

static struct profile_batch *make_batch(int interval)
{
	struct profile_batch *batch = batch_at(HISTORY_START_NS + interval * HISTORY_INTERVAL_NS);
	struct labelled_profile *entry = batch_add(batch, "cart", 7);

	add_stack(entry->profile, "main;serve;parse", 3 + interval, 7, 8, "worker");
	add_stack(entry->profile, "main;idle", 1, 7, 7, "main");
	if (interval % INTERVALS_PER_RUN)
		return batch;
	entry = batch_add(batch, "search", 9);
	profile_free(entry->profile);
	entry->profile = profile_with_everything(0x400000);
	entry->type = "heap";
	return batch;
}

/* The second writer closes the first one's segment, which gets roll-ups. */
const char *sample_store_create(void)
{
	struct store_settings settings = { scratch_directory(), .max_age_ns = FOREVER_NS };

	for (int run = 0; run < 2; run++) {
		scoped(store_writer_close) struct store_writer *writer = NULL;

		require(store_writer_open(&settings, &writer, NULL) == 0);
		for (int i = 0; i < INTERVALS_PER_RUN; i++) {
			require(store_writer_submit(writer, make_batch(run * INTERVALS_PER_RUN + i)) == 0);
			store_writer_flush(writer);
		}
	}
	return settings.dir;
}

static void check_reply(const struct reply *reply)
{
	scoped(profile_free) struct profile *profile = NULL;

	if (text_equal(reply->content_type, CONTENT_JSON)) {
		json_t *parsed = json_loadb(buffer_text(&reply->body), reply->body.size,
		                            JSON_DECODE_INT_AS_REAL, NULL);

		require(parsed);
		json_decref(parsed);
	} else {
		require(pprof_decode(reply->body.bytes, reply->body.size, &profile, NULL) == 0);
	}
	require(!strpbrk(buffer_text(&reply->file_name), "\"\\/\r\n"));
}

void sample_store_request(struct store_reader *reader, const char *address)
{
	scoped_value(request_done) struct request request = { .arrival_ns =
		                                                      HISTORY_START_NS + MINUTE_NS / 2 };
	scoped_value(reply_done) struct reply reply = { CONTENT_JSON };
	scoped_value(selection_done) struct selection selection = { 0 };
	const char *mark = strchrnul(address, '?');
	scoped(free) char *path = strndup(address, mark - address);

	require(path);
	if (!succeeds(request_parse(&request, path, *mark ? mark + 1 : NULL, &err)))
		return;

	const struct store_route *route = store_route_find(request.path);
	if (route && succeeds(request_selection(&request, route->default_type, &selection, &err)) &&
	    route->answer(&(struct store_query){ reader, &request, &selection }, &reply, NULL) >= 0)
		check_reply(&reply);
}
