#include "unit.h"

#include <string.h>

#include "label/cgroup.h"
#include "label/process_labels.h"
#include "label/script.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define OUTER "ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff"

static void cgroup_paths(void **state)
{
	static const struct {
		const char *path, *unit, *container_id;
		bool is_system_service;
	} cases[] = {
		{ "/", "", "" },
		{ "/system.slice/redis.service", "redis.service", "", true },
		{ "/../../system.slice/system-pg.slice/pg@15.service/workers", "pg@15.service", "", true },
		{ "/user.slice/user-7.slice/session-3.scope", "session-3.scope", "" },
		{ "/user.slice/user-7.slice/user@7.service/app.slice/x.service", "x.service", "" },
		{ "/system.slice/docker-" ID ".scope", "docker-" ID ".scope", ID },
		{ "/system.slice/containerd.service/kubepods-pod1.slice:cri-containerd:" ID,
		  "containerd.service", ID },
		{ "/docker/" OUTER "/kubepods/burstable/pod1/" ID "/init", "", ID },
		{ "/libpod_parent/libpod-conmon-" ID, "", "" },
		{ "/a" ID, "", "" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct cgroup_facts facts = cgroup_facts_of_path(cases[i].path);

		assert_string_equal(facts.unit, cases[i].unit);
		assert_string_equal(facts.container_id, cases[i].container_id);
		assert_int_equal(facts.is_system_service, cases[i].is_system_service);
	}
}

static struct cgroup_facts facts_of_lines(const char *lines)
{
	char room[PATH_MAX];

	return cgroup_facts_of_path(cgroup_telling_path(NULL, lines, room));
}

static void cgroup_lines_of_old_hierarchies(void **state)
{
	struct cgroup_facts service = facts_of_lines(
		"4:cpu:/user.slice/user@7.service\n1:name=systemd:/system.slice/a.service\n0::/\n");
	struct cgroup_facts container =
		facts_of_lines("4:cpu:/docker/" ID "\n0::/system.slice/containerd.service");

	assert_string_equal(service.unit, "a.service");
	assert_string_equal(container.container_id, ID);
}

static void scripts(void **state)
{
	static const char *const cases[][3] = {
		{ "/usr/bin/python3.11", "python3 -u -W error /srv/app.py -m x", "app.py" },
		{ "/usr/bin/python3.11", "python3 -m http.server 80", "http.server" },
		{ "/usr/bin/python3.11", "python3 -mcelery", "celery" },
		{ "/usr/bin/python3.11", "python3 -uc secret", "" },
		{ "/jdk/bin/java", "java -Xmx1g -cp lib/a.jar com.example.Main", "com.example.Main" },
		{ "/jdk/bin/java", "java @options -jar /opt/shop.jar", "shop.jar" },
		{ "/usr/bin/node", "node -r hook server.js", "server.js" },
		{ "/usr/bin/dash", "sh -ec secret", "" },
		{ "/usr/bin/bash", "-bash", "" },
		{ "/usr/bin/sha256sum", "sha256sum file", "" },
		{ "/usr/bin/redis-server", "redis-server redis.conf", "" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		scoped(free) char *arguments = strdup(cases[i][1]);
		size_t size = strlen(arguments) + 1;

		for (char *space = arguments; (space = strchr(space, ' '));)
			*space++ = 0;
		assert_string_equal(script_name(cases[i][0], arguments, size) ?: "", cases[i][2]);
	}
	assert_null(script_name("python3", "python3\0cut-sho", 15));
}

static void assert_service(const struct process *process, const char *cgroup_path, const char *expected)
{
	scoped_value(labels_done) struct labels labels = { 0 };

	assert_int_equal(process_labels_add(&labels, process, cgroup_path, NULL), 0);
	assert_string_equal(labels_get(&labels, "service_name"), expected);
}

static void the_service_name_comes_from_the_best_source(void **state)
{
	static const uint8_t arguments[] = "py\0job.py", environment[] = "A=1\0OTEL_SERVICE_NAME=checkout";
	struct process *process = process_new(1, 1, NULL);

	process->program->exe = strdup("/usr/bin/python3");
	program_learn_startup(process->program,
	                      &(struct startup){ .exec_name = { 0, 7, (const uint8_t *)"/bin/py" } });
	assert_service(process, NULL, "py");
	program_learn_startup(process->program,
	                      &(struct startup){ .arguments = { 0, sizeof(arguments), arguments } });
	assert_service(process, "/user.slice/session-1.scope", "job.py");
	assert_service(process, "/system.slice/batch.service", "batch");
	program_learn_startup(process->program,
	                      &(struct startup){ .environment = { 0, sizeof(environment), environment } });
	assert_service(process, "/system.slice/batch.service", "checkout");
	process_unref(process);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cgroup_paths),
		cmocka_unit_test(cgroup_lines_of_old_hierarchies),
		cmocka_unit_test(scripts),
		cmocka_unit_test(the_service_name_comes_from_the_best_source),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
