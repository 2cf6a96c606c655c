#include "store/listing.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/base64.h"
#include "base/clock.h"
#include "base/json_writer.h"
#include "profile/pprof.h"
#include "store/timestamp.h"

#define MAX_PAGE_BYTES (64 * MIB)

enum {
	MAX_NAME_PART_BYTES = 40
};

void listing_append_type(const char *type, struct buffer *out)
{
	for (; *type; type++)
		buffer_append(out, &(char){ toupper((unsigned char)*type) }, 1);
}

void listing_append_duration(int64_t duration_ns, struct buffer *out)
{
	int fraction = duration_ns % SECOND_NS, digits = 9;

	for (; digits && fraction % 1000 == 0; digits -= 3)
		fraction /= 1000;
	buffer_printf(out, digits ? "%" PRId64 ".%0*ds" : "%" PRId64 "s", duration_ns / SECOND_NS, digits,
	              fraction);
}

static void write_labels(struct json_writer *json, const struct labels *labels, uint32_t pid)
{
	char digits[16];

	jw_begin_object(json);
	array_each(label, labels)
		jw_string(jw_key(json, label->key), label->value);
	snprintf(digits, sizeof(digits), "%" PRIu32, pid);
	if (pid && !labels_get(labels, "pid"))
		jw_string(jw_key(json, "pid"), digits);
	jw_end_object(json);
}

void listing_append_labels(const struct store_entry *entry, struct buffer *out)
{
	write_labels(&(struct json_writer){ .out = out }, &entry->labels, entry->pid);
}

/* Writes the text as a string, and empties it. */
static void write_text(struct json_writer *json, struct buffer *text)
{
	json->out->failed |= text->failed;
	jw_string(json, buffer_text(text));
	buffer_truncate(text, 0);
}

static void write_entry(struct json_writer *json, const struct store_entry *entry, const struct buffer *pprof)
{
	scoped_value(buffer_done) struct buffer text = { 0 };

	jw_begin_object(json);
	buffer_printf(&text, "%" PRId64, entry->sequence);
	write_text(jw_key(json, "name"), &text);
	listing_append_type(entry->type, &text);
	write_text(jw_key(json, "profileType"), &text);
	jw_string(jw_key(json, "startTime"), timestamp_utc(entry->time_ns).text);
	listing_append_duration(entry->duration_ns, &text);
	write_text(jw_key(json, "duration"), &text);
	write_labels(jw_key(json, "labels"), &entry->labels, entry->pid);

	jw_begin_object(jw_key(json, "deployment"));
	jw_string(jw_key(json, "target"), labels_get(&entry->labels, "service_name") ?: "");
	write_labels(jw_key(json, "labels"), &entry->labels, 0);
	jw_end_object(json);

	if (pprof->size) {
		base64_encode(pprof->bytes, pprof->size, BASE64_USUAL, &text);
		write_text(jw_key(json, "profileBytes"), &text);
	}
	jw_end_object(json);
}

static int encode_entry(struct store_reader *reader, const struct selection *selection,
                        const struct store_entry *entry, struct buffer *out, struct error *err)
{
	scoped(profile_free) struct profile *profile = NULL;
	int r = store_load(reader, entry->sequence, selection, NULL, &profile, err);

	return r < 0 ? r : pprof_encode(profile, PPROF_GZIP_FAST, out, err);
}

int listing_append_json(struct store_reader *reader, const struct selection *selection,
                        const struct store_page *page, bool with_bytes, struct buffer *out, struct error *err)
{
	struct json_writer json = { .out = out };
	char token[STORE_TOKEN_SIZE];
	int64_t skipped = 0;

	memcpy(token, page->next_token, sizeof(token));
	jw_begin_object(&json);
	jw_begin_array(jw_key(&json, "profiles"));
	for (size_t i = 0; i < page->entries.count; i++) {
		const struct store_entry *entry = &page->entries.items[i];
		scoped_value(buffer_done) struct buffer pprof = { 0 };
		int r = with_bytes ? encode_entry(reader, selection, entry, &pprof, err) : 0;

		if (r == -ENOENT || r == -EBADMSG)
			skipped++;
		else if (r < 0)
			return r;
		else
			write_entry(&json, entry, &pprof);
		if (out->size > MAX_PAGE_BYTES && i + 1 < page->entries.count) {
			store_token_after(reader, entry->sequence, token);
			break;
		}
	}
	jw_end_array(&json);
	jw_string(jw_key(&json, "nextPageToken"), token);
	if (skipped)
		jw_int(jw_key(&json, "skippedProfiles"), skipped);
	jw_end_object(&json);
	return out->failed ? error_no_memory(err) : 0;
}

static void append_name_part(const char *text, bool capitals, struct buffer *out)
{
	if (text && *text)
		buffer_append_text(out, "_");
	for (size_t i = 0; text && text[i] && i < MAX_NAME_PART_BYTES; i++) {
		unsigned char c = text[i];
		bool plain = c < 128 && (isalnum(c) || c == '-' || c == '.');

		buffer_append(out, &(char){ !plain ? '_' : capitals ? toupper(c) : c }, 1);
	}
}

static void append_name_time(int64_t time_ns, struct buffer *out)
{
	if (time_ns > 0)
		append_name_part(timestamp_utc(time_ns - time_ns % SECOND_NS).text, false, out);
}

void listing_append_download_name(const struct download *download, struct buffer *out)
{
	buffer_append_text(out, "profiler");
	append_name_part(download->service, false, out);
	append_name_part(download->type, true, out);
	append_name_time(download->from_ns, out);
	append_name_time(download->to_ns, out);
	append_name_part(download->zone, false, out);
	append_name_part(download->version, false, out);
	buffer_append_text(out, ".pb.gz");
}
