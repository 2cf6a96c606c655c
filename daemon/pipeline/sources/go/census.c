#include "pipeline/sources/go/census.h"

#include <dirent.h>
#include <string.h>

#include "capture/cgroup.h"

static void add(void *census, uint32_t pid)
{
	if (pid)
		(void)array_push(&((struct census *)census)->pids, pid);
}

static void list_all(struct census *census)
{
	DIR *directory = opendir("/proc");

	if (!directory)
		return;
	for (struct dirent *entry; (entry = readdir(directory));)
		add(census, strtoul(entry->d_name, NULL, 10));
	closedir(directory);
}

static void run(struct job *job)
{
	struct census *census = (struct census *)job;

	if (census->cgroup_dir)
		cgroup_each_process(census->cgroup_dir, add, census);
	else
		list_all(census);
}

static void census_free(struct job *job)
{
	struct census *census = (struct census *)job;

	array_done(&census->pids);
	free(census->cgroup_dir);
	free(census);
}

struct census *census_new(const char *cgroup_dir)
{
	scoped(free) struct census *census = malloc(sizeof(*census));

	if (!census)
		return NULL;
	*census = (struct census){ { .run = run, .free = census_free },
		                   cgroup_dir ? strdup(cgroup_dir) : NULL };
	return census->cgroup_dir || !cgroup_dir ? take(census) : NULL;
}
