#include "label/cgroup.h"

#include <stdio.h>

#include "base/scope.h"
#include "base/text.h"

/* Runtimes name a cgroup ID, RUNTIME-ID, RUNTIME-ID.scope or SLICE:RUNTIME:ID. */
static const char *find_container_id(const char *name)
{
	size_t length = strlen(name) - (text_ends_with(name, ".scope") ? strlen(".scope") : 0);

	/* conmon watches a container from outside. */
	if (length < CONTAINER_ID_DIGITS || strstr(name, "conmon-"))
		return NULL;

	const char *id = name + length - CONTAINER_ID_DIGITS;
	bool starts_word = id == name || id[-1] == '-' || id[-1] == ':';
	return starts_word && strspn(id, "0123456789abcdef") == CONTAINER_ID_DIGITS ? id : NULL;
}

struct cgroup_facts cgroup_facts_of_path(const char *path)
{
	struct cgroup_facts facts = { 0 };
	bool within_slices = true;
	char name[NAME_MAX + 1];

	for (size_t length; *path; path += length + (path[length] == '/')) {
		length = strcspn(path, "/");
		snprintf(name, sizeof(name), "%.*s", (int)length, path);
		if (!*name || text_equal(name, "..") || text_ends_with(name, ".slice"))
			continue;

		bool is_service = text_ends_with(name, ".service");
		if (is_service || text_ends_with(name, ".scope")) {
			snprintf(facts.unit, sizeof(facts.unit), "%s", name);
			facts.is_system_service = is_service && within_slices && !text_after(name, "user@");
		}
		within_slices = false;

		const char *id = find_container_id(name);
		if (id) {
			memcpy(facts.container_id, id, CONTAINER_ID_DIGITS);
			facts.is_system_service = false;
		}
	}
	return facts;
}

/* The kubelet names a cgroup podUID, or PARENT-podUID.slice with `_` for each `-` of the UID. */
static bool find_pod_uid(const char *name, char uid[POD_UID_BYTES])
{
	const char *in_slice = strstr(name, "-pod");
	const char *start = text_after(name, "pod") ?: in_slice ? in_slice + strlen("-pod") : "";
	size_t length = strspn(start, "0123456789abcdef_-");

	if ((length != 32 && length != 36) || (start[length] && !text_after(start + length, ".slice")))
		return false;
	for (size_t i = 0; i < length; i++)
		uid[i] = start[i] == '_' ? '-' : start[i];
	uid[length] = 0;
	return true;
}

static uid_t user_of_slice(const char *name)
{
	const char *digits = text_after(name, "user-");
	char *end = NULL;
	unsigned long user = digits ? strtoul(digits, &end, 10) : 0;

	return user && user <= UINT32_MAX && text_equal(end, ".slice") ? user : 0;
}

static struct cgroup_container *add_level(struct cgroup_nesting *nesting)
{
	if (nesting->count < CGROUP_MAX_NESTING)
		nesting->count++;
	return memset(&nesting->levels[nesting->count - 1], 0, sizeof(struct cgroup_container));
}

struct cgroup_nesting cgroup_nesting_of_path(const char *path)
{
	struct cgroup_nesting nesting = { 0 };
	struct cgroup_container *open_pod = NULL;
	char name[NAME_MAX + 1], uid[POD_UID_BYTES];

	for (size_t length; *path; path += length + (path[length] == '/')) {
		length = strcspn(path, "/");
		snprintf(name, sizeof(name), "%.*s", (int)length, path);
		if (!nesting.count && !nesting.user)
			nesting.user = user_of_slice(name);
		if (find_pod_uid(name, uid)) {
			open_pod = add_level(&nesting);
			memcpy(open_pod->pod_uid, uid, strlen(uid));
		}

		const char *id = find_container_id(name);
		if (id)
			memcpy((take(open_pod) ?: add_level(&nesting))->id, id, CONTAINER_ID_DIGITS);
	}
	return nesting;
}

static bool names_container(const char *path)
{
	return cgroup_nesting_of_path(path).count;
}

const char *cgroup_telling_path(const char *path, const char *lines, char room[PATH_MAX])
{
	const char *best = path ?: "";
	bool unified_is_used = *best && !text_equal(best, "/");
	char line[PATH_MAX];

	for (size_t length; lines && *lines && !names_container(best);
	     lines += length + (lines[length] == '\n')) {
		length = strcspn(lines, "\n");
		snprintf(line, sizeof(line), "%.*s", (int)length, lines);

		/* Lines for single controllers often stop at a unit's ancestor. */
		const char *candidate = strchrnul(line, '/');
		bool is_unified = text_after(line, "0::");
		bool is_systemd = is_unified || strstr(line, ":name=systemd:");
		bool tells = unified_is_used ? !is_unified && names_container(candidate)
		                             : names_container(candidate) ||
		                                       (is_systemd && *cgroup_facts_of_path(candidate).unit);
		if (tells)
			best = memcpy(room, candidate, strlen(candidate) + 1);
	}
	return best;
}

/* An old runtime on a hybrid host leaves its containers in its own unit. */
bool cgroup_may_hide_container(const char *path)
{
	return text_equal(path, "/") || text_ends_with(path, "/containerd.service") ||
	       text_ends_with(path, "/docker.service") || text_ends_with(path, "/crio.service");
}
