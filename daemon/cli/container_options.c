#include "cli/container_options.h"

#include "base/text.h"

static int option_server(const char *value, void *field, struct error *err)
{
	if (!text_equal(value, KUBERNETES_IN_CLUSTER) && !text_after(value, "https://") &&
	    !text_after(value, "http://"))
		return error_set(
			err, -EINVAL,
			"'%s' is not an API server; give its https:// URL, or " KUBERNETES_IN_CLUSTER, value);
	return option_text(value, field, err);
}

static int option_node(const char *value, void *field, struct error *err)
{
	size_t length = strspn(value, "abcdefghijklmnopqrstuvwxyz0123456789-.");

	if (!length || length > 253 || value[length])
		return error_set(err, -EINVAL, "'%s' is not a node's name; see `kubectl get nodes`", value);
	return option_text(value, field, err);
}

#define FIELD(name) offsetof(struct containers_options, name)

const struct option container_options[] = {
	{ "kubernetes", 0, "URL", "Label pods from this API server; " KUBERNETES_IN_CLUSTER " in a pod",
	  option_server, FIELD(kubernetes.server) },
	{ "kubernetes-node", 0, "NAME", "This node's name in the cluster", option_node,
	  FIELD(kubernetes.node) },
	{ "kubernetes-token-file", 0, "FILE", "The bearer token (in a pod, the service account's)",
	  option_text, FIELD(kubernetes.token_file) },
	{ "kubernetes-ca-file", 0, "FILE", "The API server's CA (in a pod, the service account's)",
	  option_text, FIELD(kubernetes.ca_file) },
	{ "host-root", 0, "DIR", "The root below which container runtimes keep files (/proc/1/root)",
	  option_text, FIELD(host_root) },
	{ 0 },
};
