#include "label/cgroup.h"

#include <stdio.h>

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

static bool names_container(const char *path)
{
	return *cgroup_facts_of_path(path).container_id;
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

struct cgroup_facts cgroup_facts_of_lines(const char *lines)
{
	char room[PATH_MAX];

	return cgroup_facts_of_path(cgroup_telling_path(NULL, lines, room));
}
