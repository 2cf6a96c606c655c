#include <inttypes.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/text.h"
#include "store/listing.h"
#include "store/totals.h"
#include "view/web/store_api.h"

enum {
	DEFAULT_SECONDS = 30,
	MAX_SECONDS = 600,
};

/* From the end of an interval until it is surely in the store, if it had any sample. */
#define COMMIT_GRACE_NS (8 * SECOND_NS)

int answer_list(const struct store_query *query, struct reply *reply, struct error *err)
{
	scoped_value(store_page_done) struct store_page page = { 0 };
	const char *with_bytes = request_text(query->request, "profileBytes");
	uint64_t size = 0;
	int r = request_number(query->request, "pageSize", 0, STORE_MAX_PAGE_SIZE, &size, err);

	if (r == 0)
		r = store_list(query->reader, query->selection, request_text(query->request, "pageToken"),
		               size, &page, err);
	if (r < 0)
		return r;
	return listing_append_json(query->reader, query->selection, &page,
	                           with_bytes && text_equal(with_bytes, "true"), &reply->body, err);
}

static void name_download(struct reply *reply, const char *type, const struct labels *labels,
                          const struct profile *profile)
{
	struct download download = {
		.service = labels_get(labels, "service_name"),
		.type = type,
		.zone = labels_get(labels, "zone"),
		.version = labels_get(labels, "version"),
		.from_ns = profile->time_ns,
		.to_ns = profile->time_ns + profile->duration_ns,
	};

	listing_append_download_name(&download, &reply->file_name);
}

int answer_profile(const struct store_query *query, struct reply *reply, struct error *err)
{
	scoped_value(store_entry_done) struct store_entry entry = { 0 };
	scoped(profile_free) struct profile *profile = NULL;
	int64_t sequence;

	if (store_parse_name(text_after(query->request->path, "/api/v1/profiles/"), &sequence, err) < 0)
		return -ENOENT;

	int r = store_load(query->reader, sequence, query->selection, &entry, &profile, err);
	if (r < 0)
		return r;
	name_download(reply, entry.type, &entry.labels, profile);
	return reply_with_profile(reply, query->request, profile, err);
}

/* Those labels of a download's name on which all the selected profiles agree. */
static int find_common_labels(struct store_reader *reader, const struct selection *selection,
                              struct labels *ret, struct error *err)
{
	static const char *const keys[] = { "service_name", "zone", "version" };
	scoped_value(store_totals_done) struct store_totals totals = { 0 };
	struct totals_request request = { .keys = keys, .key_count = COUNT_OF(keys) };
	int r = store_totals(reader, selection, &request, &totals, err);

	for (size_t i = 0; r == 0 && totals.groups.count && i < COUNT_OF(keys); i++) {
		const char *common = labels_get(&totals.groups.items[0].labels, keys[i]);

		array_each(group, &totals.groups) {
			const char *value = labels_get(&group->labels, keys[i]);

			if (common && !(value && text_equal(value, common)))
				common = NULL;
		}
		if (labels_set(ret, keys[i], common) < 0)
			return error_no_memory(err);
	}
	return r;
}

static int reply_with_sum(const struct store_query *query, const struct selection *selection,
                          struct reply *reply, struct error *err)
{
	scoped(profile_free) struct profile *profile = NULL;
	scoped_value(labels_done) struct labels common = { 0 };
	const char *keep = request_text(query->request, "keep");
	int r = store_aggregate(query->reader, selection, &(struct kept_labels){ &keep, keep ? 1 : 0 },
	                        &profile, err);

	if (r == 0 && !request_wants_json(query->request))
		r = find_common_labels(query->reader, selection, &common, err);
	if (r < 0)
		return r;
	name_download(reply, selection->types, &common, profile);
	return reply_with_profile(reply, query->request, profile, err);
}

int answer_aggregate(const struct store_query *query, struct reply *reply, struct error *err)
{
	return reply_with_sum(query, query->selection, reply, err);
}

static int select_process(const struct request *request, struct selection *selection, struct error *err)
{
	char matcher[32];
	uint64_t pid = 0;
	int r = request_number(request, "pid", 1, UINT32_MAX, &pid, err);

	if (r == 0)
		r = request_selection(request, "cpu", selection, err);
	snprintf(matcher, sizeof(matcher), "pid=%" PRIu64, pid);
	return r == 0 && pid ? selection_add_matcher(selection, matcher, err) : r;
}

int answer_next_seconds(const struct store_query *query, struct reply *reply, struct error *err)
{
	scoped_value(selection_done) struct selection selection = { 0 };
	uint64_t seconds = DEFAULT_SECONDS;
	struct rhythm rhythm = { 0 };
	int64_t oldest_ns, newest_ns = 0;
	int r = request_number(query->request, "seconds", 1, MAX_SECONDS, &seconds, err);

	if (r == 0)
		r = select_process(query->request, &selection, err);
	selection.to_ns = query->request->arrival_ns + (int64_t)seconds * SECOND_NS;
	if (r == 0 && wall_clock_ns() < selection.to_ns)
		return -EAGAIN;
	if (r == 0)
		r = store_query_rhythm(query, &rhythm, err);
	if (r == 0)
		r = store_extent(query->reader, &oldest_ns, &newest_ns, err);
	if (r < 0)
		return r;

	selection.from_ns = query->request->arrival_ns - rhythm.interval_ns;
	if (newest_ns < selection.to_ns &&
	    wall_clock_ns() < selection.to_ns + rhythm.interval_ns + COMMIT_GRACE_NS)
		return -EAGAIN;

	r = reply_with_sum(query, &selection, reply, err);
	if (r == -ENODATA)
		return error_set(err, r,
		                 "there was no sample in those %" PRIu64
		                 " s: the process is idle, or no agent profiles it",
		                 seconds);
	return r;
}
