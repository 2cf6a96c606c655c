/* The workload that a pod belongs to, told from the pod's own metadata: no other object is read. */
#pragma once

#include "label/json_sieve.h"

struct workload {
	const char *controller_kind, *controller_name; /* the pod's direct owner; borrowed, or "" */
	char name[254];
};

struct workload workload_of_pod(json_t *metadata);
