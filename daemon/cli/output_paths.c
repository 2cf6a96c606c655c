#include "cli/output_paths.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/utsname.h>

#include "base/text.h"

enum {
	MAX_NAME_BYTES = 64
};

/* `*next` points at what follows "%q", and is moved past the closing brace. */
static int append_variable(const char **next, struct buffer *out, struct error *err)
{
	const char *close = strchr(*next, '}');

	if (**next != '{' || !close)
		return error_set(err, -EINVAL, "%%q needs the name of a variable; write %%q{NAME}");

	scoped(free) char *name = strndup(*next + 1, close - *next - 1);
	if (!name)
		return error_no_memory(err);

	const char *value = getenv(name);
	if (!value || !*value)
		return error_set(err, -EINVAL, "the variable %s is not set; set it, or use %%p", name);
	buffer_append_text(out, value);
	*next = close + 1;
	return 0;
}

static int append_placeholder(const char **next, struct buffer *out, struct error *err)
{
	struct utsname system;

	switch (*(*next)++) {
	case 'h':
		buffer_append_text(out, uname(&system) == 0 ? system.nodename : "localhost");
		return 0;
	case 'p':
		buffer_printf(out, "%d", getpid());
		return 0;
	case 'q':
		return append_variable(next, out, err);
	case '%':
		buffer_append_text(out, "%");
		return 0;
	default:
		return error_set(err, -EINVAL,
		                 "unknown placeholder; use %%h, %%p, %%q{NAME}, or %%%% for a %%");
	}
}

int output_path_expand(const char *pattern, struct buffer *out, struct error *err)
{
	if (!*pattern)
		return error_set(err, -EINVAL,
		                 "the output path is empty; name a file, or - for standard output");
	for (const char *next = pattern; *next;) {
		size_t plain = strcspn(next, "%");

		buffer_append(out, next, plain);
		next += plain;
		if (!*next)
			break;
		next++;

		int r = append_placeholder(&next, out, err);
		if (r < 0)
			return error_wrap(err, r, "output %s", pattern);
	}
	return out->failed ? error_no_memory(err) : 0;
}

/* From the profile's labels, or else from those of its first sample. */
static const char *comm_of(const struct labelled_profile *process)
{
	const struct profile *profile = process->profile;
	const char *comm = labels_get(&process->labels, "comm");

	if (comm || !profile_sample_count(profile))
		return comm ?: "process";

	const struct profile_label *label = profile_find_label(profile, profile_sample(profile, 1)->labels,
	                                                       profile_find_string(profile, "comm"));
	return label && label->text ? profile_string(profile, label->text) : "process";
}

void output_path_append_process(const struct labelled_profile *process, struct buffer *out)
{
	const char *comm = comm_of(process);

	for (size_t i = 0; comm[i] && i < MAX_NAME_BYTES; i++) {
		bool is_safe = (isascii(comm[i]) && isalnum(comm[i])) || (i > 0 && strchr(".-+", comm[i]));

		buffer_append(out, is_safe ? &comm[i] : "_", 1);
	}
	if (process->pid)
		buffer_printf(out, ".%" PRIu32, process->pid);
}
