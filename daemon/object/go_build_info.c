#include "object/go_build_info.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/arith.h"
#include "base/cursor.h"
#include "base/scope.h"
#include "base/text.h"

#define MAGIC "\xff Go buildinf:"

enum {
	MAGIC_BYTES = sizeof(MAGIC) - 1,
	HEADER_BYTES = 32,
	HEADER_ALIGNMENT = 16,
	FLAGS_OFFSET = 15,
	FLAG_TEXTS_FOLLOW = 2,
	SENTINEL_BYTES = 16, /* at both ends of the module's text */
	MAX_BYTES = 512 * 1024,
	REVISION_DIGITS = 12,
};

struct reading {
	const struct source *source;
	struct go_build_info *info;
};

static void copy_printable(char *out, size_t capacity, const char *text, size_t size)
{
	snprintf(out, capacity, "%.*s", (int)min(size, capacity), text);
	text_make_printable(out);
}

/* The text is lines of fields that tabs separate. */
static void choose_version(char *text, struct go_build_info *info)
{
	const char *revision = NULL, *rest;
	bool modified = false;

	for (char *line; (line = strsep(&text, "\n"));) {
		if ((rest = text_after(line, "mod\t")))
			copy_printable(info->module, sizeof(info->module), rest, strcspn(rest, "\t"));
		if (rest && (rest = strchr(rest, '\t')) && rest[1] == 'v') {
			copy_printable(info->version, sizeof(info->version), rest + 1,
			               strcspn(rest + 1, "\t"));
			return;
		}
		revision = text_after(line, "build\tvcs.revision=") ?: revision;
		modified |= text_equal(line, "build\tvcs.modified=true");
	}
	if (revision) {
		snprintf(info->version, sizeof(info->version), "%.*s%s", REVISION_DIGITS, revision,
		         modified ? "+dirty" : "");
		text_make_printable(info->version);
	}
}

static int parse_texts(struct cursor *cursor, struct go_build_info *info)
{
	struct cursor toolchain = cursor_split(cursor, cursor_uleb128(cursor));

	if (toolchain.overrun || !toolchain.left)
		return -ENOENT;
	copy_printable(info->toolchain, sizeof(info->toolchain), (const char *)toolchain.next,
	               toolchain.left);
	const char *release = text_after(info->toolchain, "go1.");
	if (release)
		info->release = min(strtoul(release, NULL, 10), (unsigned long)UINT16_MAX);

	struct cursor module = cursor_split(cursor, cursor_uleb128(cursor));
	cursor_bytes(&module, SENTINEL_BYTES);
	if (module.left <= SENTINEL_BYTES)
		return 0;
	scoped(free) char *text = strndup((const char *)module.next, module.left - SENTINEL_BYTES);
	if (!text)
		return -ENOMEM;
	choose_version(text, info);
	return 0;
}

static int read_at(void *context, uint64_t offset)
{
	const struct reading *reading = context;

	if (!range_fits(offset, HEADER_BYTES, reading->source->size))
		return -ENOENT;
	size_t size = min(reading->source->size - offset, (uint64_t)MAX_BYTES);
	scoped(free) uint8_t *bytes = malloc(size);
	if (!bytes)
		return -ENOMEM;
	int r = source_read(reading->source, offset, bytes, size);
	if (r < 0)
		return r;
	if (memcmp(bytes, MAGIC, MAGIC_BYTES) != 0 || bytes[MAGIC_BYTES] != sizeof(uint64_t))
		return -ENOENT;
	if (!(bytes[FLAGS_OFFSET] & FLAG_TEXTS_FOLLOW))
		return -ENOTSUP;

	struct cursor cursor = cursor_over(bytes + HEADER_BYTES, size - HEADER_BYTES);
	return parse_texts(&cursor, reading->info);
}

int go_build_info_read(const struct go_image *image, struct go_build_info *ret)
{
	struct reading reading = { image->source, ret };
	const struct go_search search = { MAGIC, MAGIC_BYTES, HEADER_ALIGNMENT, read_at, &reading };

	*ret = (struct go_build_info){ 0 };
	if (image->build_info_offset)
		return read_at(&reading, image->build_info_offset);
	return go_image_search(image, PF_W, &search);
}
