#include "ship/trial.h"

#include "base/clock.h"
#include "ship/link.h"
#include "ship/url.h"

#define TRIAL_NAME "everprof-doctor"

static void fill_profile(struct profile *profile)
{
	struct profile_function function = { .name = profile_add_string(profile, TRIAL_NAME) };
	struct profile_line line = { profile_add_function(profile, &function) };
	uint32_t location =
		profile_add_location(profile, (struct profile_location){ .line_count = 1 }, &line);

	profile_add_type(profile, "samples", "count");
	profile_add_type(profile, "cpu", "nanoseconds");
	profile->period_type = profile->types[1];
	profile->period = MILLISECOND_NS;
	profile->duration_ns = SECOND_NS;
	profile->time_ns = wall_clock_ns() - profile->duration_ns;
	profile_add_sample(profile, (struct profile_sample){ profile_add_stack(profile, &location, 1) },
	                   (const int64_t[]){ 1, profile->period });
}

static int make_body(const struct route *route, struct buffer *body, struct error *err)
{
	scoped(profile_free) struct profile *profile = profile_new();
	scoped_value(labels_done) struct labels labels = { 0 };

	if (!profile || labels_set(&labels, "service_name", TRIAL_NAME) < 0)
		return error_no_memory(err);
	fill_profile(profile);
	return profile_check(profile, err)
	               ?: route_encode(route, &(struct shipment){ "cpu", &labels, profile }, 1, body, err);
}

static const char *remedy_for(const struct attempt *attempt)
{
	if (attempt->outcome.unauthenticated || attempt->cause == 403)
		return "check the credentials and the tenant";
	if (attempt->outcome.kind == OUTCOME_TOO_OLD)
		return "check this machine's clock";
	if (attempt->overloaded)
		return "raise the collector's rate limit, or try again later";
	if (attempt->cause == -ECONNREFUSED || attempt->cause == -ETIMEDOUT)
		return "check that the collector runs, and the URL's host and port, firewalls and proxies";
	if (attempt->cause / 100 == 3 || attempt->cause == 404 || attempt->cause == 405)
		return "check the kind, and give the server's base URL; redirects are not followed";
	return NULL;
}

bool destination_try(const struct destination *destination, struct error *detail, const char **ret_remedy)
{
	scoped(free) char *url = url_public(destination->url);
	scoped_value(link_close) struct link link = { 0 };
	scoped_value(buffer_done) struct buffer body = { 0 };
	int64_t started_ns = monotonic_ns();

	*ret_remedy = NULL;
	if (link_open(&link, destination, (struct http_watch){ 0 }, detail) < 0 ||
	    make_body(&link.route, &body, detail) < 0)
		return false;

	struct attempt attempt = link_send(&link, &body);
	if (attempt.outcome.kind != OUTCOME_TAKEN || attempt.outcome.rejected) {
		error_write(detail, 0, "%s: %s", url ?: "", attempt.outcome.text);
		*ret_remedy = remedy_for(&attempt);
		return false;
	}
	error_write(detail, 0, "%s took a profile of the service " TRIAL_NAME " in %lld ms (%s)", url ?: "",
	            (long long)((monotonic_ns() - started_ns) / MILLISECOND_NS),
	            destination->protocol->schema);
	return true;
}
