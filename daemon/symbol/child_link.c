#include "symbol/child_link.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/scope.h"

/*
 * The limits of one question. On a busy machine the clock says little, so they go by the child's CPU time,
 * of which it gets more with more memory to fill.
 */
#define BASE_CPU_NS (4 * SECOND_NS)
#define BUDGET_BYTES_PER_CPU_SECOND (64 * MIB)
#define MAX_STALL_NS (2 * SECOND_NS)
/* A child that has been asked nothing yet can only be waiting for the disk that holds our libraries. */
#define MAX_STARTING_STALL_NS (15 * SECOND_NS)
#define MAX_WAIT_PER_CPU_TIME 6

enum {
	CHECK_EVERY_MS = 250,
	EXIT_WAIT_MS = 250,
};

struct watch {
	int64_t checked_ns, waited_ns, stalled_ns, max_stall_ns;
	int64_t start_cpu_ns, cpu_ns;
};

struct child_link child_link_of(uint64_t memory_budget_bytes, int stop_fd)
{
	return (struct child_link){ memory_budget_bytes, stop_fd, .socket_fd = -1, .pid_fd = -1 };
}

static int64_t child_cpu_ns(const struct child_link *link)
{
	clockid_t clock;

	return clock_getcpuclockid(link->pid, &clock) == 0 ? clock_read_ns(clock) : 0;
}

/* A child that waits its turn for a CPU has not stalled. */
static bool child_is_runnable(const struct child_link *link)
{
	scoped_value(buffer_done) struct buffer status = { 0 };
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/status", link->pid);
	return read_file_at(AT_FDCWD, path, MIB, &status) >= 0 && strstr(buffer_text(&status), "\nState:\tR");
}

static struct watch watch_start(const struct child_link *link, int64_t max_stall_ns)
{
	int64_t cpu_ns = child_cpu_ns(link);

	return (struct watch){ monotonic_ns(), .max_stall_ns = max_stall_ns, .start_cpu_ns = cpu_ns,
		               .cpu_ns = cpu_ns };
}

static bool watch_expired(struct watch *watch, const struct child_link *link)
{
	int64_t now_ns = monotonic_ns(), cpu_ns = child_cpu_ns(link);
	int64_t extra_seconds = min(link->memory_budget_bytes / BUDGET_BYTES_PER_CPU_SECOND, UINT64_C(600));
	int64_t max_cpu_ns = BASE_CPU_NS + extra_seconds * SECOND_NS;
	/* If this thread was frozen or starved, the child probably was too. */
	int64_t step_ns = min(now_ns - watch->checked_ns, CHECK_EVERY_MS * MILLISECOND_NS);

	watch->waited_ns += step_ns;
	watch->stalled_ns = cpu_ns == watch->cpu_ns ? watch->stalled_ns + step_ns : 0;
	if (watch->stalled_ns >= watch->max_stall_ns && child_is_runnable(link))
		watch->stalled_ns = 0;
	watch->checked_ns = now_ns;
	watch->cpu_ns = cpu_ns;
	return cpu_ns - watch->start_cpu_ns > max_cpu_ns || watch->stalled_ns >= watch->max_stall_ns ||
	       watch->waited_ns > MAX_WAIT_PER_CPU_TIME * max_cpu_ns;
}

static int receive(const struct child_link *link, struct watch *watch, void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		struct pollfd events[] = { { link->socket_fd, POLLIN }, { link->stop_fd, POLLIN } };

		poll(events, COUNT_OF(events), CHECK_EVERY_MS);
		if (events[1].revents)
			return -ECANCELED;

		ssize_t got = recv(link->socket_fd, (char *)bytes + done, size - done, MSG_DONTWAIT);
		if (got == 0 || (got < 0 && errno != EAGAIN))
			return -EPIPE;
		done += max(got, 0);
		if (done < size && watch_expired(watch, link))
			return -ETIMEDOUT;
	}
	return 0;
}

static void reap_earlier(struct child_link *link)
{
	for (size_t i = link->unreaped.count; i-- > 0;)
		if (waitpid(link->unreaped.items[i], NULL, WNOHANG) != 0)
			link->unreaped.items[i] = link->unreaped.items[--link->unreaped.count];
}

/* Returns the wait status, or 0 if it is not to be had. */
static int kill_and_reap(struct child_link *link)
{
	int status = 0;

	if (link->pid_fd >= 0)
		syscall(SYS_pidfd_send_signal, link->pid_fd, SIGKILL, NULL, 0);
	else
		kill(link->pid, SIGKILL);
	poll(&(struct pollfd){ link->pid_fd, POLLIN }, 1, EXIT_WAIT_MS);
	reap_earlier(link);
	if (waitpid(link->pid, &status, WNOHANG) == 0)
		(void)array_push(&link->unreaped, link->pid);
	close_fd(&link->pid_fd);
	close_fd(&link->socket_fd);
	link->pid = 0;
	link->reply_count = 0;
	return status;
}

void child_link_stop(struct child_link *link)
{
	if (link->pid)
		kill_and_reap(link);
}

void child_link_done(struct child_link *link)
{
	child_link_stop(link);
	array_done(&link->unreaped);
}

static int spawn(struct child_link *link, int child_socket_fd)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	char budget[24];
	sigset_t no_signals;

	snprintf(budget, sizeof(budget), "%" PRIu64, link->memory_budget_bytes);
	sigemptyset(&no_signals);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
	posix_spawnattr_setsigmask(&attributes, &no_signals);
	posix_spawn_file_actions_init(&actions);

	int r = posix_spawn_file_actions_adddup2(&actions, child_socket_fd, STDIN_FILENO)
	                ?: posix_spawn(&link->pid, "/proc/self/exe", &actions, &attributes,
	                               (char *[]){ "everprof", SYMBOL_CHILD_COMMAND, budget,
	                                           link->is_thrifty ? SYMBOL_CHILD_THRIFTY : NULL, NULL },
	                               (char *[]){ NULL });
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	if (r != 0)
		link->pid = 0;
	return -r;
}

int child_link_start(struct child_link *link, struct error *err)
{
	int sockets[2];
	char greeting = 0;

	/* An idle child has nothing to say: if the socket is readable, it has died. */
	if (link->pid && poll(&(struct pollfd){ link->socket_fd, POLLIN }, 1, 0) == 0)
		return 0;
	child_link_stop(link);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) < 0)
		return error_errno(err, "cannot start the process that reads symbols");

	int r = spawn(link, sockets[1]);
	close(sockets[1]);
	if (r < 0) {
		close(sockets[0]);
		return error_code(err, r, "cannot start the process that reads symbols");
	}
	link->socket_fd = sockets[0];
	link->pid_fd = syscall(SYS_pidfd_open, link->pid, 0);

	struct watch watch = watch_start(link, MAX_STARTING_STALL_NS);
	r = receive(link, &watch, &greeting, 1);
	if (r < 0 || greeting != CHILD_READY) {
		child_link_stop(link);
		return error_set(err, r ?: -EPROTO, "the process that reads symbols did not come up");
	}
	return 0;
}

/* A question is far smaller than the socket's buffer, so it goes whole or not at all. */
static int send_question(const struct child_link *link, struct question question,
                         const int fds[QUESTION_FILE_COUNT], const uint64_t *addresses)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(QUESTION_FILE_COUNT * sizeof(int))];
	} control = { .bytes = { 0 } };
	struct iovec parts[] = { { &question, sizeof(question) },
		                 { (void *)addresses, question.address_count * sizeof(*addresses) } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = COUNT_OF(parts) };
	size_t fd_bytes = 0;

	for (int i = 0; fds && i < QUESTION_FILE_COUNT; i++) {
		if (fds[i] < 0)
			continue;
		memcpy(control.bytes + CMSG_LEN(fd_bytes), &fds[i], sizeof(int));
		fd_bytes += sizeof(int);
		question.attached |= 1U << i;
	}
	if (fd_bytes) {
		control.header.cmsg_len = CMSG_LEN(fd_bytes);
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		message.msg_control = &control;
		message.msg_controllen = CMSG_SPACE(fd_bytes);
	}

	ssize_t sent = sendmsg(link->socket_fd, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
	return sent == (ssize_t)(parts[0].iov_len + parts[1].iov_len) ? 0 : -EPIPE;
}

static int receive_reply(const struct child_link *link, struct buffer *reply)
{
	struct watch watch = watch_start(link, MAX_STALL_NS);
	uint32_t size = 0;
	int r = receive(link, &watch, &size, sizeof(size));

	if (r < 0)
		return r;
	if (size > REPLY_MAX_BYTES)
		return -EBADMSG;

	void *bytes = buffer_extend(reply, size);
	return bytes ? receive(link, &watch, bytes, size) : -ENOMEM;
}

int child_link_ask(struct child_link *link, struct question question, const int fds[QUESTION_FILE_COUNT],
                   const uint64_t *addresses, struct buffer *reply)
{
	int r = send_question(link, question, fds, addresses) ?: receive_reply(link, reply);

	if (r == 0) {
		link->reply_count++;
		return 0;
	}

	int status = kill_and_reap(link);
	return WIFEXITED(status) && WEXITSTATUS(status) == CHILD_EXIT_NO_MEMORY ? -ENOMEM : r;
}

void child_link_forget(struct child_link *link, uint64_t file_id)
{
	struct pollfd room = { link->socket_fd, POLLOUT };

	/* A flood of these must leave room for a question. The child forgets unused files anyway. */
	if (link->pid && poll(&room, 1, 0) == 1)
		(void)send_question(link, (struct question){ file_id, .kind = QUESTION_FORGET }, NULL, NULL);
}
