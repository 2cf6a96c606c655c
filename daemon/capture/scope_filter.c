#include "capture/scope_filter.h"

#include "base/text.h"
#include "capture/cgroup.h"

enum {
	PID_LIMIT = 1 << 22 /* the highest pid_max */
};

static bool is_pid(uint32_t pid)
{
	return pid > 0 && pid < PID_LIMIT;
}

static bool is_member(const struct scope_filter *filter, uint32_t pid)
{
	return is_pid(pid) && (!filter->members || (filter->members[pid / 8] >> (pid % 8) & 1));
}

static void set_member(struct scope_filter *filter, uint32_t pid, bool member)
{
	if (filter->members && is_pid(pid) && is_member(filter, pid) != member)
		filter->members[pid / 8] ^= 1 << (pid % 8);
}

int scope_filter_init(struct scope_filter *filter, const struct capture_scope *scope)
{
	*filter = (struct scope_filter){ .kind = scope->kind };
	if (scope->kind == SCOPE_ALL)
		return 0;
	if (!(filter->members = calloc(PID_LIMIT / 8, 1)))
		return -ENOMEM;
	for (size_t i = 0; i < scope->pid_count; i++)
		set_member(filter, scope->pids[i], true);
	if (scope->kind == SCOPE_COMMAND)
		filter->awaits_exec = scope->pids[0];
	if (scope->kind == SCOPE_COMM)
		snprintf(filter->comm, sizeof(filter->comm), "%s", scope->comm);
	if (scope->kind == SCOPE_CGROUP && !(filter->cgroup_dir = strdup(scope->cgroup_dir)))
		return -ENOMEM;
	return 0;
}

void scope_filter_done(struct scope_filter *filter)
{
	free(take(filter->members));
	free(take(filter->cgroup_dir));
}

/* A PID stays a member after its exit, which goes on for a while. Its next fork decides anew. */
static void follow_event(struct scope_filter *filter, const struct process_event *event)
{
	bool names_process =
		event->kind == EVENT_EXEC || (event->kind == EVENT_RENAME && event->pid == event->tid);

	if (event->kind == EVENT_FORK && event->pid != event->parent_pid)
		set_member(filter, event->pid, is_member(filter, event->parent_pid));
	if (names_process && filter->kind == SCOPE_COMM && text_equal(event->text, filter->comm))
		set_member(filter, event->pid, true);
	if (event->kind == EVENT_LOSS || (event->kind == EVENT_EXEC && event->pid == filter->awaits_exec))
		filter->awaits_exec = 0;
}

bool scope_filter_takes_event(struct scope_filter *filter, const struct process_event *event)
{
	follow_event(filter, event);
	if (event->kind == EVENT_LOSS || event->kind == EVENT_CGROUP || event->kind == EVENT_KERNEL_CODE)
		return true;
	/* Any process may be moved into the cgroup. Those of other PID namespaces come as 0. */
	return filter->kind == SCOPE_CGROUP ? is_pid(event->pid) : is_member(filter, event->pid);
}

bool scope_filter_has(const struct scope_filter *filter, uint32_t pid)
{
	return is_member(filter, pid) && pid != filter->awaits_exec;
}

void scope_filter_add(struct scope_filter *filter, uint32_t pid)
{
	set_member(filter, pid, true);
}

static void add_process(void *filter, uint32_t pid)
{
	set_member(filter, pid, true);
}

void scope_filter_read_cgroup(struct scope_filter *filter)
{
	if (filter->kind != SCOPE_CGROUP)
		return;
	memset(filter->members, 0, PID_LIMIT / 8);
	cgroup_each_process(filter->cgroup_dir, add_process, filter);
}
