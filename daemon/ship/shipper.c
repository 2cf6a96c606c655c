#include "ship/shipper.h"

#include "base/arith.h"
#include "base/clock.h"
#include "base/text.h"
#include "ship/delivery.h"
#include "ship/http.h"
#include "ship/protocol.h"

static const struct protocol *const protocols[] = { &pyroscope_protocol };

struct shipper {
	ARRAY(struct delivery *) deliveries;
};

/* No message repeats the URL, which may hold a password. */
int destination_parse(const char *text, struct destination *ret, struct error *err)
{
	size_t length = strcspn(text, "=:/@");
	scoped_value(buffer_done) struct buffer kinds = { 0 };

	if (text[length] != '=')
		return error_set(err, -EINVAL,
		                 "a destination is KIND=URL, such as pyroscope=http://localhost:4040");
	for (size_t i = 0; i < COUNT_OF(protocols); i++) {
		const char *name = protocols[i]->name;

		buffer_printf(&kinds, "%s%s", i ? ", " : "", name);
		if (strlen(name) != length || strncmp(name, text, length) != 0)
			continue;

		scoped(free) char *url = http_public_url(text + length + 1);
		if (!url)
			return error_set(
				err, -EINVAL,
				"the URL for %s is not valid; write it as http://HOST:PORT or https://HOST",
				name);
		*ret = (struct destination){ protocols[i], text + length + 1 };
		return 0;
	}
	return error_set(err, -EINVAL, "unknown kind of destination '%.*s'; the kinds are: %s", (int)length,
	                 text, buffer_text(&kinds));
}

/* Two such would share one position. */
static int check_distinct(const struct destination *a, const struct destination *b, struct error *err)
{
	scoped(free) char *url_a = http_public_url(a->url);
	scoped(free) char *url_b = http_public_url(b->url);

	if (a->protocol == b->protocol && url_a && url_b && text_equal(url_a, url_b))
		return error_set(err, -EINVAL, "the destination %s is given twice; leave one out", url_a);
	return 0;
}

int shipper_start(const char *store_dir, const struct destination *destinations, size_t count,
                  struct shipper **ret, struct error *err)
{
	scoped(shipper_free) struct shipper *shipper = calloc(1, sizeof(*shipper));
	int r;

	if (!shipper || array_reserve(&shipper->deliveries, count) < 0)
		return error_no_memory(err);
	for (size_t i = 0; i < count; i++)
		for (size_t earlier = 0; earlier < i; earlier++)
			if ((r = check_distinct(&destinations[earlier], &destinations[i], err)) < 0)
				return r;
	for (size_t i = 0; i < count; i++) {
		if ((r = delivery_start(store_dir, &destinations[i], &shipper->deliveries.items[i], err)) < 0)
			return r;
		shipper->deliveries.count++;
	}
	*ret = take(shipper);
	return 0;
}

void shipper_wake(struct shipper *shipper)
{
	array_each(delivery, &shipper->deliveries)
		delivery_wake(*delivery);
}

void shipper_stop(struct shipper *shipper, int64_t timeout_ns)
{
	int64_t deadline_ns = monotonic_ns() + timeout_ns;

	array_each(delivery, &shipper->deliveries)
		delivery_set_deadline(*delivery, deadline_ns);
	array_each(delivery, &shipper->deliveries)
		delivery_join(*delivery);
}

void shipper_free(struct shipper *shipper)
{
	if (!shipper)
		return;
	array_each(delivery, &shipper->deliveries)
		delivery_free(*delivery);
	array_done(&shipper->deliveries);
	free(shipper);
}

struct ship_counts shipper_counts(struct shipper *shipper, size_t index)
{
	return delivery_counts(shipper->deliveries.items[index]);
}
