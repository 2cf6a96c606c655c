#include "cli/agent/service_manager.h"

#include <inttypes.h>
#include <stddef.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/parse.h"
#include "base/scope.h"
#include "base/text.h"

enum {
	MESSAGE_BYTES = 1024
};

static int open_socket(struct service_manager *manager, const char *name)
{
	size_t length = strlen(name);

	if ((name[0] != '/' && name[0] != '@') || length >= sizeof(manager->address.sun_path))
		return -EAFNOSUPPORT;
	manager->address.sun_family = AF_UNIX;
	memcpy(manager->address.sun_path, name, length);
	if (name[0] == '@')
		manager->address.sun_path[0] = '\0';
	manager->address_size = offsetof(struct sockaddr_un, sun_path) + length;
	manager->fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	return manager->fd < 0 ? negative_errno() : 0;
}

static int64_t read_watchdog_ns(void)
{
	const char *period = getenv("WATCHDOG_USEC"), *owner = getenv("WATCHDOG_PID");
	uint64_t microseconds;

	if (!period || parse_number(period, 1, INT64_MAX / 1000, &microseconds, NULL) < 0 ||
	    (owner && strtol(owner, NULL, 10) != getpid()))
		return 0;
	return (int64_t)microseconds * 1000;
}

void service_manager_init(struct service_manager *manager)
{
	const char *name = getenv("NOTIFY_SOCKET");

	*manager = SERVICE_MANAGER_NONE;
	if (!name || !*name)
		return;

	int r = open_socket(manager, name);
	if (r < 0)
		log_warning("the service manager will hear nothing: NOTIFY_SOCKET=%s: %s", name,
		            strerror(-r));
	else
		manager->watchdog_ns = read_watchdog_ns();
	unsetenv("NOTIFY_SOCKET");
	unsetenv("WATCHDOG_USEC");
	unsetenv("WATCHDOG_PID");
}

void service_manager_done(struct service_manager *manager)
{
	close_fd(&manager->fd);
}

/* Not connected, since a manager that executes itself anew makes a new socket. */
static void send_message(const struct service_manager *manager, const char *message)
{
	if (manager->fd >= 0 && sendto(manager->fd, message, strlen(message), MSG_NOSIGNAL,
	                               (const struct sockaddr *)&manager->address, manager->address_size) < 0)
		log_warning_once("cannot notify the service manager: %s", strerror(errno));
}

/* A line break in the status would start another assignment. */
static void send_with_status(const struct service_manager *manager, const char *assignments,
                             const char *status)
{
	char message[MESSAGE_BYTES];

	snprintf(message, sizeof(message), "%sSTATUS=%s", assignments, status);
	text_make_printable(message + strlen(assignments));
	send_message(manager, message);
}

void service_manager_ready(const struct service_manager *manager, const char *status)
{
	send_with_status(manager, "READY=1\n", status);
}

void service_manager_status(const struct service_manager *manager, const char *status)
{
	send_with_status(manager, "", status);
}

void service_manager_reloading(const struct service_manager *manager)
{
	char message[MESSAGE_BYTES];

	snprintf(message, sizeof(message), "RELOADING=1\nMONOTONIC_USEC=%" PRId64, monotonic_ns() / 1000);
	send_message(manager, message);
}

void service_manager_stopping(const struct service_manager *manager)
{
	send_with_status(manager, "STOPPING=1\n", "Storing the last interval");
}

void service_manager_feed_watchdog(const struct service_manager *manager)
{
	send_message(manager, "WATCHDOG=1");
}
