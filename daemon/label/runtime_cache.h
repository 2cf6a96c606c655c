/* Remembers what the runtimes' files say of each container, and has workers read them. For one thread. */
#pragma once

#include <sys/types.h>

#include "base/scope.h"
#include "label/cgroup.h"
#include "profile/labels.h"

struct runtime_facts {
	struct labels labels; /* empty if no runtime knows the container */
	bool is_being_read;
	int64_t first_asked_ns;
};

struct runtime_cache;

/* With NULL, the root is that of process 1 if we may look there, and otherwise our own. */
int runtime_cache_new(const char *host_root, struct runtime_cache **ret, struct error *err);
void runtime_cache_free(struct runtime_cache *cache);
DEFINE_SCOPED(struct runtime_cache *, runtime_cache_free)

/* Readable when a read has ended. */
int runtime_cache_fd(const struct runtime_cache *cache);

/* Never waits. Takes the results, forgets what is long unused, and returns whether a read has ended. */
bool runtime_cache_collect(struct runtime_cache *cache, int64_t now_ns);

/* Starts a read if the container is new. The result lasts until the next call of any of these functions. */
const struct runtime_facts *runtime_cache_get(struct runtime_cache *cache, const char *id, uid_t user,
                                              int64_t now_ns);
