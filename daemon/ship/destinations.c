#include "ship/destinations.h"

#include "base/text.h"

enum {
	MAX_DESTINATIONS = 64, /* each has a thread */
};

void destinations_done(struct destinations *destinations)
{
	array_each(destination, destinations)
		destination_done(destination);
	array_done(destinations);
}

static bool name_is_taken(const struct destinations *destinations, const char *name)
{
	array_each(other, destinations)
		if (text_equal(other->name, name))
			return true;
	return false;
}

static int check_distinct(const struct destinations *destinations, struct destination *destination,
                          struct error *err)
{
	scoped(free) char *identity = destination_identity(destination);
	char numbered[DESTINATION_NAME_MAX_BYTES + 1];
	int r = 0;

	array_each(other, destinations) {
		scoped(free) char *others = destination_identity(other);

		if (!identity || !others)
			return error_no_memory(err);
		if (text_equal(identity, others) && destination->name_is_supplied)
			return error_set(
				err, -EINVAL,
				"the destination %s is given twice; leave one out, or name the second",
				identity);
		destination->shares_address |= text_equal(identity, others);
	}
	for (unsigned number = 2; r == 0 && name_is_taken(destinations, destination->name); number++) {
		if (!destination->name_is_supplied)
			return error_set(err, -EINVAL, "two destinations are named %s; rename one",
			                 destination->name);
		snprintf(numbered, sizeof(numbered), "%s-%u", destination->protocol->name, number);
		r = destination_set(destination, "name", numbered, err);
	}
	return r;
}

int destinations_add(struct destinations *destinations, struct destination *destination, struct error *err)
{
	int r = destinations->count < MAX_DESTINATIONS ? check_distinct(destinations, destination, err)
	                                               : error_set(err, -EINVAL,
	                                                           "there are over %d destinations; send to "
	                                                           "a collector that passes profiles on",
	                                                           MAX_DESTINATIONS);

	if (r == 0 && array_push(destinations, *destination) < 0)
		r = error_no_memory(err);
	if (r < 0)
		destination_done(destination);
	*destination = (struct destination){ 0 };
	return r;
}

int option_push(const char *value, void *field, struct error *err)
{
	struct destination destination;

	return destination_parse(value, &destination, err) ?: destinations_add(field, &destination, err);
}
