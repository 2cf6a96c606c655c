#include "view/web/file_api.h"

#include "store/listing.h"
#include "view/filter.h"
#include "view/measure.h"

/* The text of a label on which all samples agree, or NULL. */
static const char *common_label(const struct profile *profile, const char *name)
{
	uint32_t key = profile_find_string(profile, name), text = 0;

	for (uint32_t id = 1; key && id <= profile_sample_count(profile); id++) {
		const struct profile_label *label =
			profile_find_label(profile, profile_sample(profile, id)->labels, key);

		if (!label || (text && label->text != text))
			return NULL;
		text = label->text;
	}
	return text ? profile_string(profile, text) : NULL;
}

int answer_file_aggregate(const struct profile *profile, const struct request *request, struct reply *reply,
                          struct error *err)
{
	scoped_value(selection_done) struct selection selection = { 0 };
	scoped(profile_free) struct profile *selected = NULL;
	int r = request_selection(request, NULL, &selection, err);

	if (r < 0 || (r = filter_samples(profile, &selection, &selected, err)) < 0)
		return r;

	const char *service = common_label(selected, "service_name");
	struct download download = {
		.service = service ? service : common_label(selected, "comm"),
		.type = measure_of(selected, measure_default_type(selected)).name,
		.zone = common_label(selected, "zone"),
		.version = common_label(selected, "version"),
		.from_ns = selected->time_ns,
	};
	if (selected->time_ns <= 0 ||
	    __builtin_add_overflow(selected->time_ns, selected->duration_ns, &download.to_ns))
		download.from_ns = download.to_ns = 0;
	listing_append_download_name(&download, &reply->file_name);
	return reply_with_profile(reply, request, selected, err);
}
