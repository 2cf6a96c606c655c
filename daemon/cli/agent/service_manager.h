/* Tells systemd how the agent is doing, by datagrams to $NOTIFY_SOCKET; see sd_notify(3). */
#pragma once

#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

struct service_manager {
	int fd; /* -1 if there is no manager, and then nothing is sent */
	struct sockaddr_un address;
	socklen_t address_size;
	int64_t watchdog_ns; /* 0 if there is no watchdog */
};

#define SERVICE_MANAGER_NONE ((struct service_manager){ .fd = -1 })

/* Takes the manager's variables out of the environment, so call it before starting threads. */
void service_manager_init(struct service_manager *manager);
void service_manager_done(struct service_manager *manager);

/* These never wait, and any thread may call them. `status` is the line that `systemctl status` shows. */
void service_manager_ready(const struct service_manager *manager, const char *status);
void service_manager_status(const struct service_manager *manager, const char *status);
void service_manager_reloading(const struct service_manager *manager);
void service_manager_stopping(const struct service_manager *manager);
void service_manager_feed_watchdog(const struct service_manager *manager);
