#include "cli/output_formats.h"

#include "base/text.h"
#include "profile/pprof.h"
#include "view/file_writers.h"
#include "view/web/html.h"

static int write_pprof(const struct profile *profile, struct buffer *out, struct error *err)
{
	return pprof_encode(profile, PPROF_GZIP, out, err);
}

/* The first extension that matches counts. */
static const struct output_format formats[] = {
	{ "pprof", { ".pb.gz", ".pprof", ".pgo" }, .is_binary = true, .write = write_pprof },
	{ "parquet", { ".parquet" }, .is_binary = true, .write = parquet_write },
	{ "html", { ".html", ".htm" }, .write = html_write },
	{ "svg", { ".svg" }, .write = flame_svg_write },
	{ "folded", { ".folded", ".collapsed" }, .write = folded_write },
	{ "speedscope", { ".speedscope.json" }, .write = speedscope_write },
	{ "text", { ".txt" } },
	{ "json", { ".json" } },
};

int output_format_by_name(const char *name, const struct output_format **ret, struct error *err)
{
	scoped_value(buffer_done) struct buffer names = { 0 };

	for (size_t i = 0; i < COUNT_OF(formats); i++) {
		if (text_equal(formats[i].name, name)) {
			*ret = &formats[i];
			return 0;
		}
		buffer_printf(&names, "%s%s", i ? ", " : "", formats[i].name);
	}
	return error_set(err, -EINVAL, "there is no format '%s'; use one of %s", name, buffer_text(&names));
}

bool output_format_is_foreign(const char *path)
{
	static const char *const extensions[] = { ".png", ".jpg", ".jpeg", ".gif", ".pdf", ".csv", ".dot" };

	for (size_t i = 0; i < COUNT_OF(extensions); i++)
		if (text_ends_with(path, extensions[i]))
			return true;
	return false;
}

const struct output_format *output_format_by_extension(const char *path)
{
	for (size_t i = 0; i < COUNT_OF(formats); i++)
		for (const char *const *extension = formats[i].extensions; *extension; extension++)
			if (text_ends_with(path, *extension))
				return &formats[i];
	return NULL;
}
