/* How stored profiles are shown to other programs, by the commands and the HTTP API alike. */
#pragma once

#include "store/reader.h"

/*
 * Appends a page as Cloud Profiler's ListProfiles would give it. `with_bytes` adds profileBytes, and
 * may then end the page early, with its token, to stay near 64 MiB.
 */
int listing_append_json(struct store_reader *reader, const struct selection *selection,
                        const struct store_page *page, bool with_bytes, struct buffer *out,
                        struct error *err);

/* Appends the entry's labels and its `pid` as one JSON object. */
void listing_append_labels(const struct store_entry *entry, struct buffer *out);

/* Appends a type as it is listed: CPU. */
void listing_append_type(const char *type, struct buffer *out);

/* Appends a duration as it is listed: 10s or 9.500s. */
void listing_append_duration(int64_t duration_ns, struct buffer *out);

/* Text may be NULL and times 0: those parts are left out. */
struct download {
	const char *service, *type, *zone, *version;
	int64_t from_ns, to_ns;
};

/*
 * Appends profiler_SERVICE_TYPE_FROM_TO_ZONE_VERSION.pb.gz. It holds only letters, digits and "-_.",
 * and fits a file name.
 */
void listing_append_download_name(const struct download *download, struct buffer *out);
