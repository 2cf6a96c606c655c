#include "cli/child.h"

#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/scope.h"
#include "cli/commands.h"

enum {
	MAX_VARIABLES_BYTES = 32768
};

static _Noreturn void wait_and_exec(int channel_fd, char *const *argv)
{
	static char variables[MAX_VARIABLES_BYTES + 1];

	if (TEMP_FAILURE_RETRY(read(channel_fd, variables, MAX_VARIABLES_BYTES)) <= 0)
		_exit(EXIT_OWN_FAILURE);
	for (char *variable = variables; *variable; variable += strlen(variable) + 1)
		putenv(variable);
	execvp(argv[0], argv);

	int code = errno;
	(void)send(channel_fd, &code, sizeof(code), MSG_NOSIGNAL);
	_exit(EXIT_NOT_FOUND);
}

int child_fork(struct child *child, char *const *argv, struct error *err)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return error_errno(err, "starting %s", argv[0]);

	scoped(close) int own_fd = ends[0], childs_fd = ends[1];
	pid_t pid = fork();
	if (pid < 0)
		return error_errno(err, "starting %s", argv[0]);
	if (pid == 0) {
		close(own_fd);
		wait_and_exec(childs_fd, argv);
	}

	/* If we were started ignoring it, the kernel would throw the exit status away. */
	signal(SIGCHLD, SIG_DFL);
	*child = (struct child){ pid, take_fd(&own_fd), argv[0] };
	return 0;
}

int child_release(struct child *child, const struct buffer *variables, struct error *err)
{
	scoped(close) int fd = take_fd(&child->channel_fd);
	bool fits = !variables->failed && variables->size < MAX_VARIABLES_BYTES;
	int code;

	/* A successful exec closes the other end. So does the child's death, which shows in its status. */
	if (send(fd, fits ? buffer_text(variables) : "", fits ? variables->size + 1 : 1, MSG_NOSIGNAL) < 0 ||
	    TEMP_FAILURE_RETRY(read(fd, &code, sizeof(code))) != sizeof(code))
		return 0;
	waitpid(child->pid, NULL, 0);
	child->pid = 0;
	if (code == ENOENT)
		return error_set(err, -ENOENT, "%s: command not found; check its name, PATH and any #! line",
		                 child->name);
	if (code == EACCES)
		return error_set(err, -EACCES, "%s: not executable; check its permissions", child->name);
	return error_code(err, -code, "%s: cannot be run", child->name);
}

bool child_has_ended(struct child *child)
{
	if (child->pid && waitpid(child->pid, &child->wait_status, WNOHANG) == child->pid)
		child->pid = 0;
	return !child->pid;
}

void child_done(struct child *child)
{
	if (child->channel_fd < 0)
		return;
	shutdown(child->channel_fd, SHUT_RDWR);
	close_fd(&child->channel_fd);
	waitpid(child->pid, NULL, 0);
}
