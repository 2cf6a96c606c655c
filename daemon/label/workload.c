#include "label/workload.h"

#include "base/arith.h"
#include "base/text.h"

enum {
	CRON_SUFFIX_DIGITS = 8 /* minutes since 1970 */
};

static json_t *find_controller(json_t *metadata)
{
	json_t *owners = json_object_get(metadata, "ownerReferences");

	for (size_t i = 0; i < json_array_size(owners); i++)
		if (json_is_true(json_object_get(json_array_get(owners, i), "controller")))
			return json_array_get(owners, i);
	return NULL;
}

/* Cuts "-SUFFIX" off the name, if it ends so. */
static void cut_suffix(char *name, const char *suffix)
{
	size_t length = strlen(name), cut = strlen(suffix) + 1;

	if (*suffix && length > cut && text_ends_with(name, suffix) && name[length - cut] == '-')
		name[length - cut] = 0;
}

static void cut_schedule_time(char *name)
{
	char *dash = strrchr(name, '-');

	if (dash && dash != name && strlen(dash + 1) == CRON_SUFFIX_DIGITS &&
	    strspn(dash + 1, "0123456789") == CRON_SUFFIX_DIGITS)
		*dash = 0;
}

static const char *name_without_owner(json_t *metadata)
{
	json_t *labels = json_object_get(metadata, "labels");
	const char *choices[] = { json_text(labels, "app.kubernetes.io/name"), json_text(labels, "app"),
		                  json_text(metadata, "generateName") };

	for (size_t i = 0; i < COUNT_OF(choices); i++)
		if (*choices[i])
			return choices[i];
	return json_text(metadata, "name");
}

struct workload workload_of_pod(json_t *metadata)
{
	json_t *controller = find_controller(metadata), *labels = json_object_get(metadata, "labels");
	struct workload workload = { json_text(controller, "kind"), json_text(controller, "name") };
	const char *kind = workload.controller_kind, *owner = workload.controller_name;
	bool is_static = text_equal(kind, "Node");

	snprintf(workload.name, sizeof(workload.name), "%s",
	         is_static ? json_text(metadata, "name")
	         : *owner  ? owner
	                   : name_without_owner(metadata));
	if (is_static) {
		cut_suffix(workload.name, owner);
	} else if (text_equal(kind, "ReplicaSet")) {
		cut_suffix(workload.name, json_text(labels, "pod-template-hash"));
		cut_suffix(workload.name, json_text(labels, "rollouts-pod-template-hash"));
	} else if (text_equal(kind, "Job")) {
		cut_schedule_time(workload.name);
	} else if (text_ends_with(workload.name, "-")) {
		workload.name[strlen(workload.name) - 1] = 0;
	}
	return workload;
}
