#include "cli/symbol_options.h"

#include <sys/stat.h>

#include "base/arith.h"
#include "base/array.h"
#include "base/text.h"

static int option_debug_dir(const char *value, void *field, struct error *err)
{
	struct stat status;

	if (stat(value, &status) < 0 || !S_ISDIR(status.st_mode))
		return error_set(err, -EINVAL,
		                 "'%s' is not a directory; name the one that holds the debug files", value);
	return option_text_list(value, field, err);
}

/* Takes one URL, or several as $DEBUGINFOD_URLS lists them. */
static int option_debuginfod(const char *value, void *field, struct error *err)
{
	struct buffer *urls = field;
	const char *url = value + strspn(value, " ");

	do {
		size_t length = strcspn(url, " ");

		if (!text_after(url, "http://") && !text_after(url, "https://"))
			return error_set(err, -EINVAL,
			                 "'%.*s' is not a URL; start it with http:// or https://",
			                 (int)length, url);
		buffer_printf(urls, "%s%.*s", urls->size ? " " : "", (int)length, url);
		url += length + strspn(url + length, " ");
	} while (*url);
	return urls->failed ? error_no_memory(err) : 0;
}

static int option_symbol_memory(const char *value, void *field, struct error *err)
{
	int r = option_size(value, field, err);

	if (r == 0 && *(uint64_t *)field < 8 * MIB)
		return error_set(err, -EINVAL, "%s is too little to read symbols in; give at least 8M",
		                 value);
	return r;
}

#define FIELD(name) offsetof(struct symbol_settings, name)

const struct option symbol_options[] = {
	{ "debug-dir", 0, "DIR", "Look for debug files here as well as in /usr/lib/debug; may repeat",
	  option_debug_dir, FIELD(debug_dirs) },
	{ "debuginfod", 0, "URL", "Download missing debug files from this server; may repeat",
	  option_debuginfod, FIELD(debuginfod_urls) },
	{ "debuginfod-cache", 0, "DIR", "Keep downloads here (everprof/debuginfod in the user's cache)",
	  option_text, FIELD(debuginfod_cache_dir) },
	{ "debuginfod-quota", 0, "SIZE", "The most that downloads may occupy (1G)", option_size,
	  FIELD(debuginfod_quota_bytes) },
	{ "symbol-memory", 0, "SIZE",
	  "The part of --memory-limit for symbols and DWARF (agent: 64M, else 1G)", option_symbol_memory,
	  FIELD(memory_budget_bytes) },
	{ 0 },
};

void symbol_settings_done(struct symbol_settings *settings)
{
	array_done(&settings->debug_dirs);
	buffer_done(&settings->debuginfod_urls);
}

struct symbolizer_options symbol_settings_options(const struct symbol_settings *settings)
{
	return (struct symbolizer_options){
		.debug_dirs = settings->debug_dirs.items,
		.debug_dir_count = settings->debug_dirs.count,
		.debuginfod_urls =
			settings->debuginfod_urls.size ? buffer_text(&settings->debuginfod_urls) : NULL,
		.debuginfod_cache_dir = settings->debuginfod_cache_dir,
		.debuginfod_quota_bytes = settings->debuginfod_quota_bytes,
		.memory_budget_bytes = settings->memory_budget_bytes,
	};
}
