#include "cli/targets.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/syscall.h>

static int watch_process(struct targets *targets, uint32_t pid, struct error *err)
{
	scoped(close) int fd = (int)syscall(SYS_pidfd_open, pid, 0);
	struct epoll_event event = { .events = EPOLLIN | EPOLLONESHOT };

	if (fd < 0 && errno == ESRCH)
		return 0;

	/* Before Linux 5.3 its end goes unnoticed. */
	targets->alive++;
	if (fd < 0 && errno == ENOSYS)
		return 0;
	if (fd < 0 || epoll_ctl(targets->fd, EPOLL_CTL_ADD, fd, &event) < 0 ||
	    array_push(&targets->process_fds, fd) < 0)
		return error_errno(err, "watching process %u", pid);
	take_fd(&fd);
	return 0;
}

/* A cgroup that is empty at the start is waited for. */
static bool cgroup_has_ended(struct targets *targets)
{
	char text[256] = "";

	if (pread(targets->cgroup_events_fd, text, sizeof(text) - 1, 0) < 0)
		return true;

	bool populated = strstr(text, "populated 1");
	targets->was_populated |= populated;
	return targets->was_populated && !populated;
}

/* The root cgroup has no such file, and never ends. */
static int watch_cgroup(struct targets *targets, const char *dir, struct error *err)
{
	struct epoll_event event = { .events = EPOLLPRI };
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/cgroup.events", dir);
	targets->cgroup_events_fd = open(path, O_RDONLY | O_CLOEXEC);
	if (targets->cgroup_events_fd < 0)
		close_fd(&targets->fd);
	else if (epoll_ctl(targets->fd, EPOLL_CTL_ADD, targets->cgroup_events_fd, &event) < 0)
		return error_errno(err, "watching %s", path);
	return 0;
}

int targets_watch(struct targets *targets, const struct capture_scope *scope, struct error *err)
{
	int r = 0;

	if (scope->kind == SCOPE_ALL || scope->kind == SCOPE_COMMAND)
		return 0;
	targets->fd = epoll_create1(EPOLL_CLOEXEC);
	if (targets->fd < 0)
		return error_errno(err, "watching for the target's end");
	if (scope->kind == SCOPE_CGROUP)
		return watch_cgroup(targets, scope->cgroup_dir, err);
	for (size_t i = 0; r == 0 && i < scope->pid_count; i++)
		r = watch_process(targets, scope->pids[i], err);
	return r;
}

void targets_done(struct targets *targets)
{
	array_each(fd, &targets->process_fds)
		close(*fd);
	array_done(&targets->process_fds);
	close_fd(&targets->cgroup_events_fd);
	close_fd(&targets->fd);
}

bool targets_have_ended(struct targets *targets)
{
	struct epoll_event event;

	if (targets->fd < 0)
		return false;
	if (targets->cgroup_events_fd >= 0)
		return cgroup_has_ended(targets);
	while (epoll_wait(targets->fd, &event, 1, 0) == 1)
		targets->alive--;
	return !targets->alive;
}
