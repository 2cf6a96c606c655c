/* Notices kernel modules that come and go, for which perf has no record. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct module_watch {
	int uevents_fd; /* the kernel's count of device events, which a module adds to */
	uint64_t uevent_count;
	uint64_t modules_hash;
};

void module_watch_init(struct module_watch *watch);
void module_watch_done(struct module_watch *watch);

/* Whether the modules differ from those at the last call. Mostly costs one short read. */
bool module_watch_has_changed(struct module_watch *watch);
