#include "capture/module_watch.h"

#include <fcntl.h>
#include <string.h>

#include "base/arith.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/scope.h"

/* Of the names and addresses. The counts of users change all the time. */
static uint64_t hash_modules(void)
{
	scoped_value(buffer_done) struct buffer list = { 0 };
	uint64_t hash = 0;

	if (read_file_at(AT_FDCWD, "/proc/modules", 4 * MIB, &list) < 0 || !list.size)
		return 0;
	for (char *rest, *line = strtok_r((char *)list.bytes, "\n", &rest); line;
	     line = strtok_r(NULL, "\n", &rest)) {
		const char *address = strstr(line, " 0x");

		hash += hash_bytes(line, strcspn(line, " ")) ^ (address ? strtoull(address, NULL, 16) : 0);
	}
	return hash;
}

void module_watch_init(struct module_watch *watch)
{
	*watch = (struct module_watch){ .uevents_fd =
		                                open("/sys/kernel/uevent_seqnum", O_RDONLY | O_CLOEXEC) };
	module_watch_has_changed(watch);
}

void module_watch_done(struct module_watch *watch)
{
	close_fd(&watch->uevents_fd);
}

bool module_watch_has_changed(struct module_watch *watch)
{
	char text[32] = "";

	if (watch->uevents_fd < 0 || pread(watch->uevents_fd, text, sizeof(text) - 1, 0) <= 0)
		return false;
	uint64_t count = strtoull(text, NULL, 10), hash_before = watch->modules_hash;
	if (count != watch->uevent_count)
		watch->modules_hash = hash_modules();
	watch->uevent_count = count;
	return watch->modules_hash != hash_before;
}
