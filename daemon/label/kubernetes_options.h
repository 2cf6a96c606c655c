#pragma once

#define KUBERNETES_IN_CLUSTER "in-cluster"

struct kubernetes_options {
	const char *server;     /* a URL or KUBERNETES_IN_CLUSTER; NULL to do without */
	const char *node;       /* whose pods are watched */
	const char *token_file; /* NULL for the service account's in the cluster, and otherwise none */
	const char *ca_file; /* NULL for the service account's in the cluster, and otherwise the system's */
};
