#include <string.h>

#include "base/arith.h"
#include "ship/destinations.h"
#include "unit.h"

/* `keys` holds pairs of a key and its text, and ends with NULL. */
static int make(struct destination *destination, const char *const *keys, struct error *err)
{
	int r = 0;

	for (; r == 0 && *keys; keys += 2)
		r = destination_set(destination, keys[0], keys[1], err);
	return r ?: destination_finish(destination, err);
}

#define LOCAL "kind", "pyroscope", "url", "http://localhost"

static void test_mistakes_are_named_and_secrets_are_not(void **state)
{
	static const struct {
		const char *words, *keys[9];
	} cases[] = {
		{ "no kind", { "url", "http://localhost" } },
		{ "no url", { "kind", "pyroscope" } },
		{ "not valid", { "url", "ftp://me:secret@localhost" } },
		{ "not valid", { "url", "http://me:12/secret@localhost" } },
		{ "not valid", { "proxy_url", "me:secret@localhost" } },
		{ "one line", { "headers", "X-Key: secret\r\nX-Other: 1" } },
		{ "header's name", { "headers", "a secret" } },
		{ "itself", { "headers", "Content-Type: secret" } },
		{ "out of range", { "timeout", "0" } },
		{ "needs a username", { LOCAL, "password_file", "/p" } },
		{ "several credentials", { LOCAL, "token_file", "/t", "headers", "authorization: secret" } },
		{ "needs a cert_file", { LOCAL, "key_file", "/k" } },
		{ "https://", { LOCAL, "cert_file", "/c" } },
		{ "for cloud-profiler", { LOCAL, "token_url", "http://localhost/?secret" } },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		scoped_value(destination_done) struct destination destination = { 0 };
		struct error err;

		assert_int_equal(make(&destination, cases[i].keys, &err), -EINVAL);
		if (!strstr(err.message, cases[i].words) || strstr(err.message, "secret"))
			fail_msg("case %zu: %s", i, err.message);
	}
}

static int add(struct destinations *destinations, const char *const *keys)
{
	struct destination destination = { 0 };

	assert_int_equal(make(&destination, keys, NULL), 0);
	return destinations_add(destinations, &destination, NULL);
}

static void test_a_list_has_each_name_and_identity_once(void **state)
{
	scoped_value(destinations_done) struct destinations list = { 0 };

	assert_int_equal(add(&list, (const char *[]){ LOCAL, NULL }), 0);
	assert_int_equal(add(&list, (const char *[]){ LOCAL, "url", "http://a:b@localhost/", NULL }),
	                 -EINVAL);
	assert_int_equal(add(&list, (const char *[]){ LOCAL, "tenant", "a", NULL }), 0);
	assert_string_equal(list.items[1].name, "pyroscope-2");
	assert_int_equal(add(&list, (const char *[]){ LOCAL, "name", "other", "username", "b", NULL }), 0);

	scoped(free) char *identity = destination_identity(&list.items[2]);
	assert_string_equal(identity, "pyroscope=localhost as other");
	assert_int_equal(add(&list, (const char *[]){ LOCAL, "tenant", "b", "name", "pyroscope", NULL }),
	                 -EINVAL);
}

static void test_a_copy_is_equal_until_it_changes(void **state)
{
	scoped_value(destination_done) struct destination original = { 0 }, copy = { 0 };

	assert_int_equal(
		make(&original, (const char *[]){ LOCAL, "types", "cpu", "spread", "1s", NULL }, NULL), 0);
	assert_int_equal(destination_copy(&copy, &original, NULL), 0);
	assert_true(destination_equal(&copy, &original));
	assert_int_equal(destination_set_entry(&copy, "headers", "X-A", "b", NULL), 0);
	assert_false(destination_equal(&copy, &original));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_mistakes_are_named_and_secrets_are_not),
		cmocka_unit_test(test_a_list_has_each_name_and_identity_once),
		cmocka_unit_test(test_a_copy_is_equal_until_it_changes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
