#include "cli/outputs.h"

#include <sys/stat.h>

#include "base/log.h"
#include "base/output_file.h"
#include "base/text.h"
#include "cli/output_formats.h"
#include "cli/output_paths.h"
#include "view/report.h"

struct output {
	struct buffer path;
	const struct output_format *format;
	bool keeps_old; /* until it is first written */
};

struct outputs {
	ARRAY(struct output) all;
	struct buffer description;
	output_printer *print;
	void *print_context;
};

static int option_format(const char *value, void *field, struct error *err)
{
	const struct output_format *format;

	return output_format_by_name(value, &format, err) ?: option_text(value, field, err);
}

static int option_json(const char *value, void *field, struct error *err)
{
	return option_text("json", field, err);
}

const struct option output_options[] = {
	{ "output", 'o', "PATH", "Write here; may repeat. - is standard output; %h, %p and %q{VAR} expand",
	  option_text_list, offsetof(struct output_settings, paths) },
	{ "format", 0, "NAME",
	  "pprof, text, json, html, svg, folded, speedscope or parquet (by the extension)", option_format,
	  offsetof(struct output_settings, format) },
	{ "json", 0, NULL, "The same as --format json", option_json,
	  offsetof(struct output_settings, format) },
	{ 0 },
};

void output_settings_done(struct output_settings *settings)
{
	array_done(&settings->paths);
}

void outputs_free(struct outputs *outputs)
{
	if (!outputs)
		return;
	array_each(output, &outputs->all)
		buffer_done(&output->path);
	array_done(&outputs->all);
	buffer_done(&outputs->description);
	free(outputs);
}

static const char *path_of(const struct output *output)
{
	return buffer_text(&output->path);
}

static bool is_directory(const struct output *output)
{
	return text_ends_with(path_of(output), "/");
}

static bool is_standard_output(const struct output *output)
{
	return text_equal(path_of(output), "-");
}

static int choose_format(struct output *output, const char *asked, const char *usual, struct error *err)
{
	if (is_directory(output) && asked && !text_equal(asked, "pprof"))
		return error_set(err, -EINVAL,
		                 "the directory %s can only get pprof files; name a file for %s",
		                 path_of(output), asked);
	output->format = asked ? NULL : output_format_by_extension(path_of(output));
	if (output->format)
		return 0;
	if (!asked && output_format_is_foreign(path_of(output)))
		return error_set(err, -EINVAL,
		                 "%s names a format that everprof does not write; use .svg or .html for a "
		                 "picture, and .parquet or .json for a table",
		                 path_of(output));
	return output_format_by_name(is_directory(output) ? "pprof" : asked ?: usual, &output->format, err);
}

/* profile.pb.gz becomes profile.svg if that is the format. */
static void fit_extension(struct output *output)
{
	const char *dot = strchr(path_base_name(path_of(output)), '.');

	if (!dot || output_format_by_extension(path_of(output)) == output->format)
		return;
	buffer_truncate(&output->path, dot - path_of(output));
	buffer_append_text(&output->path, output->format->extensions[0]);
}

static int add_output(struct outputs *outputs, const char *pattern, const char *asked, const char *usual,
                      struct error *err)
{
	if (array_push(&outputs->all, (struct output){ 0 }) < 0)
		return error_no_memory(err);

	struct output *output = &outputs->all.items[outputs->all.count - 1];
	return output_path_expand(pattern, &output->path, err) ?: choose_format(output, asked, usual, err);
}

static int check_output(const struct outputs *outputs, const struct output *output, struct error *err)
{
	for (const struct output *earlier = outputs->all.items; earlier < output; earlier++)
		if (text_equal(path_of(earlier), path_of(output)))
			return error_set(err, -EINVAL, "the output %s is given twice; give it once",
			                 path_of(output));
	if (is_standard_output(output) && output->format->is_binary && isatty(STDOUT_FILENO))
		return error_set(err, -EINVAL, "%s is binary and standard output is a terminal; redirect it",
		                 output->format->name);
	if (is_directory(output))
		return output_directory_check(path_of(output), err);
	return output_file_check(path_of(output), err);
}

static void describe_output(struct outputs *outputs, const struct output *output)
{
	buffer_printf(&outputs->description, "%s%s", output > outputs->all.items ? ", " : "",
	              is_standard_output(output) ? "standard output" : path_of(output));
}

int outputs_new(const struct output_settings *settings, const char *default_path, struct outputs **ret,
                struct error *err)
{
	scoped(outputs_free) struct outputs *outputs = calloc(1, sizeof(*outputs));
	const char *usual = default_path && text_equal(default_path, "-") ? "text" : "pprof";
	int r = outputs ? 0 : error_no_memory(err);

	for (size_t i = 0; r == 0 && i < settings->paths.count; i++)
		r = add_output(outputs, settings->paths.items[i], settings->format, usual, err);
	if (r == 0 && !settings->paths.count && default_path) {
		r = add_output(outputs, default_path, settings->format, usual, err);
		if (r == 0) {
			fit_extension(&outputs->all.items[0]);
			outputs->all.items[0].keeps_old = true;
		}
	}
	if (r < 0)
		return r;
	array_each(output, &outputs->all) {
		r = output->path.failed ? error_no_memory(err) : check_output(outputs, output, err);
		if (r < 0)
			return r;
		describe_output(outputs, output);
	}
	*ret = take(outputs);
	return 0;
}

static bool is_stream(const struct output *output)
{
	struct stat status;

	return is_standard_output(output) || text_after(path_of(output), "/dev/std") ||
	       text_after(path_of(output), "/dev/fd/") ||
	       (stat(path_of(output), &status) == 0 && !S_ISREG(status.st_mode));
}

static size_t stem_length(const char *path)
{
	const struct output_format *format = output_format_by_extension(path);

	for (size_t i = 0; format && format->extensions[i]; i++)
		if (text_ends_with(path, format->extensions[i]))
			return strlen(path) - strlen(format->extensions[i]);
	return strlen(path);
}

static int name_for_type(struct output *output, const struct output *first, const char *type,
                         struct error *err)
{
	const char *path = path_of(first);
	size_t stem = stem_length(path);

	if (is_directory(first))
		buffer_printf(&output->path, "%s%s/", path, type);
	else if (!is_stream(first))
		buffer_printf(&output->path, "%.*s.%s%s", (int)stem, path, type, path + stem);
	else if (text_equal(path, "/dev/null") ||
	         (is_standard_output(first) && text_equal(first->format->name, "text")))
		buffer_append_text(&output->path, path);
	else
		return error_set(err, -EINVAL, "%s can take only one profile; name a file, or one --type",
		                 is_standard_output(first) ? "standard output" : path);
	if (output->path.failed)
		return error_no_memory(err);
	return is_directory(output) ? 0 : output_file_check(path_of(output), err);
}

int outputs_for_type(const struct outputs *first, const char *type, struct outputs **ret, struct error *err)
{
	scoped(outputs_free) struct outputs *outputs = calloc(1, sizeof(*outputs));

	if (!outputs || array_reserve(&outputs->all, first->all.count) < 0)
		return error_no_memory(err);
	array_each(model, &first->all) {
		struct output *output = &outputs->all.items[outputs->all.count++];

		*output = (struct output){ .format = model->format, .keeps_old = model->keeps_old };
		int r = name_for_type(output, model, type, err);
		if (r < 0)
			return r;
		describe_output(outputs, output);
	}
	*ret = take(outputs);
	return 0;
}

bool outputs_want_processes(const struct outputs *outputs)
{
	array_each(output, &outputs->all)
		if (is_directory(output))
			return true;
	return false;
}

bool outputs_want_profile(const struct outputs *outputs)
{
	array_each(output, &outputs->all)
		if (output->format->write)
			return true;
	return false;
}

const char *outputs_describe(const struct outputs *outputs)
{
	return buffer_text(&outputs->description);
}

void outputs_set_printer(struct outputs *outputs, output_printer *print, void *context)
{
	outputs->print = print;
	outputs->print_context = context;
}

static int print_to(FILE *stream, const struct outputs *outputs, const struct output *output,
                    const struct profile *merged, struct error *err)
{
	bool json = text_equal(output->format->name, "json");
	unsigned failures = buffer_failures();
	int r = outputs->print ? outputs->print(stream, json, outputs->print_context, err)
	                       : report_print(stream, json, merged, err);

	if (r >= 0 && buffer_failures() != failures)
		return error_no_memory(err);
	if (r >= 0 && (fflush(stream) != 0 || ferror(stream)))
		return error_errno(err, "cannot write %s",
		                   is_standard_output(output) ? "standard output" : path_of(output));
	return r;
}

static int write_printed(const struct outputs *outputs, const struct output *output,
                         const struct profile *merged, unsigned flags, struct error *err)
{
	scoped(free) char *text = NULL;
	size_t size = 0;

	if (is_standard_output(output))
		return print_to(stdout, outputs, output, merged, err);

	scoped(fclose) FILE *stream = open_memstream(&text, &size);
	int r = stream ? print_to(stream, outputs, output, merged, err) : error_no_memory(err);
	if (r >= 0 && !text)
		r = error_no_memory(err);
	return r < 0 ? r : output_file_write(path_of(output), text, size, flags, err);
}

static int write_profile(const char *path, const struct output_format *format, const struct profile *profile,
                         unsigned flags, struct error *err)
{
	scoped_value(buffer_done) struct buffer content = { 0 };
	unsigned failures = buffer_failures();
	int r = format->write(profile, &content, err);

	if (r >= 0 && buffer_failures() != failures)
		r = error_no_memory(err);
	if (r < 0)
		return error_wrap(err, r, "cannot write %s", path);
	return output_file_write(path, content.bytes, content.size, flags, err);
}

/* A name that is taken, as when a PID is used twice, gets a number. */
static int write_processes(const struct output *output, const struct profile_batch *processes, unsigned flags,
                           struct error *err)
{
	scoped_value(intern_done) struct intern taken = { 0 };
	scoped_value(buffer_done) struct buffer path = { 0 };

	if (!processes)
		return error_set(err, -EINVAL, "this command cannot fill the directory %s; name a file",
		                 path_of(output));

	int r = output_directory_make(path_of(output), err);
	for (size_t i = 0; r == 0 && i < processes->profiles.count; i++) {
		const struct labelled_profile *process = &processes->profiles.items[i];

		buffer_truncate(&path, 0);
		buffer_append_text(&path, path_of(output));
		output_path_append_process(process, &path);

		size_t stem = path.size;
		for (unsigned number = 2; !path.failed && intern_find(&taken, path.bytes, path.size);
		     number++) {
			buffer_truncate(&path, stem);
			buffer_printf(&path, "-%u", number);
		}
		path.failed |= !path.failed && !intern_add(&taken, path.bytes, path.size);
		buffer_append_text(&path, output->format->extensions[0]);
		r = path.failed ? error_no_memory(err)
		                : write_profile(buffer_text(&path), output->format, process->profile,
		                                flags | OUTPUT_NO_SYNC, err);
	}
	return r;
}

static int write_output(const struct outputs *outputs, const struct output *output,
                        const struct profile *merged, const struct profile_batch *processes, bool checkpoint,
                        struct error *err)
{
	unsigned flags = (checkpoint ? OUTPUT_SKIP_STREAMS : 0) | (output->keeps_old ? OUTPUT_KEEP_OLD : 0);

	if (checkpoint && is_standard_output(output))
		return 0;
	if (is_directory(output))
		return write_processes(output, processes, flags, err);
	if (!output->format->write)
		return write_printed(outputs, output, merged, flags, err);
	return write_profile(path_of(output), output->format, merged, flags, err);
}

int outputs_write(struct outputs *outputs, const struct profile *merged,
                  const struct profile_batch *processes, bool checkpoint, struct error *err)
{
	int result = 0;

	array_each(output, &outputs->all) {
		struct error later = { 0 };
		int r = write_output(outputs, output, merged, processes, checkpoint, result ? &later : err);

		if (r >= 0)
			output->keeps_old = false;
		else if (result)
			log_error("%s", later.message);
		else
			result = r;
	}
	return result;
}
