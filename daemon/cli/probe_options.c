#include "cli/probe_options.h"

#include "base/arith.h"
#include "base/text.h"

static int option_probe(const char *value, void *field, struct error *err)
{
	const struct text_list *patterns = field;
	size_t bytes = strlen(value) + 1;

	array_each(pattern, patterns)
		bytes += strlen(*pattern) + 1;
	if (!*value)
		return error_set(err, -EINVAL, "the pattern is empty; give one such as 'parse_*'");
	if (patterns->count == QUERY_MAX_PATTERNS || bytes > QUERY_MAX_BYTES)
		return error_set(err, -EINVAL,
		                 "give at most %d patterns, of %d bytes in all; * stands for any text",
		                 QUERY_MAX_PATTERNS, QUERY_MAX_BYTES);
	return option_text_list(value, field, err);
}

static int option_reach(const char *value, void *field, struct error *err)
{
	static const char *const names[] = {
		[PROBE_REACH_AUTO] = "auto", [PROBE_REACH_PROCESS] = "process", [PROBE_REACH_FILE] = "file"
	};

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		if (text_equal(value, names[i])) {
			*(enum probe_reach *)field = i;
			return 0;
		}
	}
	return error_set(err, -EINVAL, "'%s' is unknown; use auto, process or file", value);
}

#define FIELD(name) offsetof(struct probe_settings, name)

const struct option probe_options[] = {
	{ "probe", 0, "GLOB", "The functions that --type calls counts, such as 'parse_*'; may repeat",
	  option_probe, FIELD(patterns) },
	{ "probe-reach", 0, "NAME", "auto (the default); process spares other programs, file misses no child",
	  option_reach, FIELD(reach) },
	{ 0 },
};

const struct option probe_file_options[] = {
	{ "probe-file", 0, "FILE", "Probe a program or library ahead of its being loaded; may repeat",
	  option_text_list, FIELD(files) },
	{ 0 },
};

void probe_settings_done(struct probe_settings *settings)
{
	array_done(&settings->patterns);
	array_done(&settings->files);
}

void probe_settings_apply(const struct probe_settings *settings, struct probe_options *options)
{
	*options = (struct probe_options){ settings->patterns.items, settings->patterns.count,
		                           settings->files.items,    settings->files.count,
		                           settings->reach,          settings->calls_per_second };
}

int probe_settings_check(const struct probe_settings *settings, unsigned types, struct error *err)
{
	if (!(types & PROFILE_CALLS) &&
	    (settings->patterns.count || settings->files.count || settings->reach))
		return error_set(err, -EINVAL,
		                 "--probe and its relatives say what `calls` counts; add --type calls");
	return 0;
}

int probe_report_log(const struct probe_report *report, struct error *err)
{
	if (report->function_count)
		log_info("calls: probed %zu function%s", report->function_count,
		         report->function_count == 1 ? "" : "s");
	for (const char *line = buffer_text(&report->notes), *end; (end = strchr(line, '\n')); line = end + 1)
		log_warning("calls: %.*s", (int)(end - line), line);
	return report->function_count ? 0 : error_set(err, -ENOENT, "calls: no function could be probed");
}
