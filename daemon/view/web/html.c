#include "view/web/html.h"

#include <sys/random.h>

#include "base/json_writer.h"
#include "base/text.h"
#include "view/web/assets.h"
#include "view/web/profile_json.h"

enum {
	NONCE_BYTES = 16
};

/* A module in a data: URL has no folder, so "./tree.js" becomes "tree.js", which the import map knows. */
static void append_module_url(const struct asset *module, struct buffer *out)
{
	static const char relative_import[] = "from \"./";

	buffer_append_text(out, "data:text/javascript;charset=utf-8,");
	for (const char *next = module->text; *next;) {
		if (text_after(next, relative_import)) {
			buffer_append_text(out, "from %22");
			next += strlen(relative_import);
		} else if ((unsigned char)*next < ' ' || strchr("\"#%<?\\", *next)) {
			buffer_printf(out, "%%%02X", *next++);
		} else {
			buffer_append(out, next++, 1);
		}
	}
	buffer_printf(out, "//%%23 sourceURL=%s", module->name);
}

static void append_code(const char *nonce, struct buffer *out)
{
	const char *separator = "";

	buffer_printf(out, "<script type=\"importmap\" nonce=\"%s\">{\"imports\": {", nonce);
	for (const struct asset *asset = web_assets; asset->name; asset++) {
		if (!text_ends_with(asset->name, ".js"))
			continue;
		buffer_printf(out, "%s\n\"%s\": \"", separator, asset->name);
		append_module_url(asset, out);
		buffer_append_text(out, "\"");
		separator = ",";
	}
	buffer_printf(out,
	              "\n}}</script>\n<script type=\"module\" nonce=\"%s\">import \"app.js\";</script>\n",
	              nonce);
}

/* The policy is a second line of defence: nothing runs without the nonce, and nothing is fetched. */
static void append_head(const struct html_page *page, const char *nonce, struct buffer *out)
{
	buffer_printf(out,
	              "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
	              "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
	              "script-src 'nonce-%s'; style-src 'nonce-%s'; img-src data:; connect-src %s; "
	              "base-uri 'none'; form-action 'none'\">\n"
	              "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
	              "<title>everprof</title>\n<link rel=\"icon\" href=\"data:,\">\n"
	              "<style nonce=\"%s\">\n%s</style>\n</head>\n",
	              nonce, nonce, page->served ? "'self'" : "'none'", nonce, web_asset_text("style.css"));
}

static const char *title_of(const struct html_page *page)
{
	const struct profile *profile = page->profile;

	if (page->title)
		return page->title;
	if (!profile || !profile->main_mapping)
		return "";
	return path_base_name(profile_string(profile, profile_mapping(profile, profile->main_mapping)->path));
}

static int append_data(const struct html_page *page, struct buffer *out, struct error *err)
{
	struct json_writer json = { .out = out };
	int r = 0;

	buffer_append_text(out, "<script type=\"application/json\" id=\"data\">");
	jw_begin_object(&json);
	jw_string(jw_key(&json, "title"), title_of(page));
	jw_bool(jw_key(&json, "served"), page->served);
	if (page->profile)
		r = profile_json_write(page->profile, jw_key(&json, "profile"), err);
	jw_end_object(&json);
	buffer_append_text(out, "</script>\n");
	return r;
}

int html_append_page(const struct html_page *page, struct buffer *out, struct error *err)
{
	uint8_t random[NONCE_BYTES];
	char nonce[2 * NONCE_BYTES + 1];

	if (getrandom(random, sizeof(random), 0) != sizeof(random))
		return error_errno(err, "getting random bytes");
	text_from_bytes_hex(nonce, random, sizeof(random));

	append_head(page, nonce, out);
	buffer_printf(out, "<body>\n%s", web_asset_text("index.html"));
	int r = append_data(page, out, err);
	if (r < 0)
		return r;
	append_code(nonce, out);
	buffer_append_text(out, "</body>\n</html>\n");
	return out->failed ? error_no_memory(err) : 0;
}
