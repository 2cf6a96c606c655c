#include "label/process_labels.h"

#include <ctype.h>
#include <sys/utsname.h>

#include "base/arith.h"
#include "base/text.h"
#include "label/cgroup.h"
#include "label/script.h"

enum {
	VERSION_DIGITS = 12, /* of a build ID */
	MAX_KEY_BYTES = 128,
	MAX_VALUE_BYTES = 1024,
};

static int host_labels_add(struct labels *labels)
{
	struct utsname names;

	return uname(&names) == 0 ? labels_set(labels, "host", names.nodename) : 0;
}

/* An exec through a descriptor or /proc/self/exe gives the program no name of its own. */
static bool is_nameless(const char *exec_name)
{
	return text_after(exec_name, "/proc/") || text_after(exec_name, "/dev/fd/") ||
	       !*path_base_name(exec_name);
}

static const char *started_name(const struct process *process)
{
	const struct program *program = process->program;
	const char *exe_name = program->exe ? path_base_name(program->exe) : NULL;
	const char *comm = *program->exec_comm ? program->exec_comm : process->comm;

	if (program->exec_name)
		return is_nameless(program->exec_name) ? exe_name ?: comm
		                                       : path_base_name(program->exec_name);

	/* A comm is the start of that name. */
	return exe_name && strlen(comm) == COMM_BYTES - 1 && text_after(exe_name, comm) ? exe_name : comm;
}

/* `cgroup` is the caller's to spoil. */
static const char *service_name(const struct process *process, struct cgroup_facts *cgroup)
{
	const struct program *program = process->program;

	if (program->service_variable)
		return program->service_variable;
	if (program->is_kernel_thread || !process->pid)
		return "kernel";
	if (cgroup->is_system_service) {
		*strrchr(cgroup->unit, '.') = 0;
		return cgroup->unit;
	}

	const char *script =
		program->exe ? script_name(program->exe, program->arguments.bytes, program->arguments.size)
			     : NULL;
	const char *name = script ?: started_name(process);
	return *name ? name : "unknown";
}

static int add_version(struct labels *labels, const struct object *executable)
{
	char digits[VERSION_DIGITS + 1];

	if (!executable)
		return 0;
	if (*object_version(executable))
		return labels_set(labels, "version", object_version(executable));
	snprintf(digits, sizeof(digits), "%s", object_build_id(executable));
	return labels_set(labels, "version", digits);
}

static int set_bounded(struct labels *labels, const char *key, const char *value)
{
	char bounded[MAX_VALUE_BYTES + 1];

	snprintf(bounded, sizeof(bounded), "%s", value ?: "");
	return labels_set(labels, key, bounded);
}

int process_labels_add(struct labels *labels, const struct process *process, const char *cgroup_path,
                       const struct object *executable)
{
	char room[PATH_MAX];
	struct cgroup_facts cgroup =
		cgroup_facts_of_path(cgroup_telling_path(cgroup_path, process->program->cgroup_lines, room));

	if (labels_set(labels, "comm", process->comm) < 0 ||
	    set_bounded(labels, "exe", process->program->exe) < 0 ||
	    labels_set(labels, "systemd_unit", cgroup.unit) < 0 ||
	    labels_set(labels, "container_id", cgroup.container_id) < 0 ||
	    set_bounded(labels, "service_name", service_name(process, &cgroup)) < 0)
		return -ENOMEM;
	return add_version(labels, executable);
}

static void join_arguments(const struct buffer *arguments, char *out, size_t size)
{
	size_t length = min(arguments->size, size - 1);

	while (length && !arguments->bytes[length - 1])
		length--;
	for (size_t i = 0; i < length; i++)
		out[i] = (char)(arguments->bytes[i] ?: ' ');
	out[length] = '\0';
}

/* Only those that are read, as they set apart processes that could share a profile. */
static int add_meta_labels(struct subject *subject, const struct process *process,
                           const struct object *executable, const struct relabel_rules *rules)
{
	char pid[16], parent_pid[16], command_line[PROGRAM_MAX_ARGUMENT_BYTES + 1];
	const char *const labels[][2] = {
		{ "__meta_process_pid", pid },
		{ "__meta_process_ppid", process->parent_pid ? parent_pid : NULL },
		{ "__meta_process_cgroup", subject->cgroup_path },
		{ "__meta_process_cmdline", command_line },
		{ "__meta_process_build_id", executable ? object_build_id(executable) : NULL },
	};

	snprintf(pid, sizeof(pid), "%u", process->pid);
	snprintf(parent_pid, sizeof(parent_pid), "%u", process->parent_pid);
	join_arguments(&process->program->arguments, command_line, sizeof(command_line));
	for (size_t i = 0; i < COUNT_OF(labels); i++)
		if (relabel_rules_read(rules, labels[i][0]) &&
		    labels_set(&subject->labels, labels[i][0], labels[i][1]) < 0)
			return -ENOMEM;
	return 0;
}

int subject_init(struct subject *subject, const struct process *process, const char *cgroup_path,
                 const struct object *executable, const struct relabel_rules *rules)
{
	char room[PATH_MAX];

	*subject = (struct subject){
		.cgroup_path = strdup(cgroup_telling_path(cgroup_path, process->program->cgroup_lines, room)),
		.names_its_service = process->program->service_variable,
	};
	if (!subject->cgroup_path || host_labels_add(&subject->labels) < 0 ||
	    process_labels_add(&subject->labels, process, cgroup_path, executable) < 0)
		return -ENOMEM;
	return rules && rules->count ? add_meta_labels(subject, process, executable, rules) : 0;
}

static bool is_valid_key(const char *key)
{
	if (!isalpha((unsigned char)*key) || strlen(key) > MAX_KEY_BYTES)
		return false;
	for (; *key; key++)
		if (!isalnum((unsigned char)*key) && !strchr("_-./", *key))
			return false;
	return true;
}

int labels_parse_assignment(struct labels *labels, const char *text, struct error *err)
{
	const char *equals = strchr(text, '=');

	if (!equals || !equals[1])
		return error_set(err, -EINVAL, "'%s' has no value; write KEY=VALUE", text);

	scoped(free) char *key = strndup(text, equals - text);
	if (!key)
		return error_no_memory(err);
	if (!is_valid_key(key))
		return error_set(
			err, -EINVAL,
			"'%s' is not a label name; use a letter, then up to %d letters, digits and _-./", key,
			MAX_KEY_BYTES - 1);
	if (text_equal(key, "pid") || text_equal(key, "tid") || text_equal(key, "thread") ||
	    text_equal(key, "timestamp"))
		return error_set(err, -EINVAL,
		                 "'%s' is a label that samples have already; choose another name", key);
	if (strlen(equals + 1) > MAX_VALUE_BYTES || !text_is_utf8(equals + 1))
		return error_set(err, -EINVAL, "the value of '%s' must be UTF-8 of at most %d bytes", key,
		                 MAX_VALUE_BYTES);
	return labels_set(labels, key, equals + 1) < 0 ? error_no_memory(err) : 0;
}
