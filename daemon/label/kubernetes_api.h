/* GET requests to a Kubernetes API server, whose JSON answers are read as they arrive. For one thread. */
#pragma once

#include "label/json_sieve.h"
#include "label/kubernetes_options.h"

struct kubernetes_request {
	const char *path; /* with the query */
	int64_t timeout_ns;
	struct json_sieve *sieve;         /* gets the body of an answer with status 200 */
	void (*on_accept)(void *context); /* may be NULL; called when that status arrives */
	void *context;
};

struct kubernetes_api;

/* Requests end early once `stop_fd` is readable. Wrong options give -EINVAL. */
int kubernetes_api_new(const struct kubernetes_options *options, int stop_fd, struct kubernetes_api **ret,
                       struct error *err);
void kubernetes_api_free(struct kubernetes_api *api);
DEFINE_SCOPED(struct kubernetes_api *, kubernetes_api_free)

const char *kubernetes_api_url(const struct kubernetes_api *api);

/*
 * Returns 0 after a whole answer, -ECANCELED if stopped, -EBADMSG for a body that is not JSON,
 * -ECONNRESET for one that broke off, and otherwise as kubernetes_status_error() does.
 */
int kubernetes_api_get(struct kubernetes_api *api, const struct kubernetes_request *request,
                       struct error *err);

/* Describes an HTTP status and returns -ESTALE for 410, -EACCES for 403, -ENOENT for 404, or -EIO. */
int kubernetes_status_error(long status, const char *message, struct error *err);
