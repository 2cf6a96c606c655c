#include "label/go_labels.h"

#include <string.h>

#include "unit.h"

#define ENCODED(text) text, sizeof(text) - 1

enum {
	RELEASE = 26,
	OFFSET = 352,
};

struct fixture {
	struct profile *profile;
	struct go_thread *thread;
	struct profile_label labels[1 + GO_MAX_LABELS];
};

static int set_up(void **state)
{
	struct fixture *fixture = *state = calloc(1, sizeof(*fixture));

	assert_non_null(fixture);
	fixture->profile = profile_new();
	fixture->thread = calloc(1, sizeof(struct go_thread) + GO_MAX_LABEL_BYTES);
	assert_non_null(fixture->thread);
	fixture->thread->labels_offset = OFFSET;
	fixture->thread->label_form = GO_LABELS_IN_SLICE;
	fixture->labels[0] =
		(struct profile_label){ profile_add_string(fixture->profile, "pid"), .number = 1 };
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;

	profile_free(fixture->profile);
	free(fixture->thread);
	free(fixture);
	return 0;
}

/* Returns how many labels were added to the one that is there. */
static size_t append(struct fixture *fixture, unsigned release, const char *bytes, size_t size)
{
	memcpy(fixture->thread->labels, bytes, size);
	fixture->thread->label_bytes = size;
	return go_labels_append(go_labels_of(fixture->thread, release), fixture->profile, fixture->labels,
	                        1) -
	       1;
}

static void assert_label(const struct fixture *fixture, size_t index, const char *key, const char *text)
{
	assert_string_equal(profile_string(fixture->profile, fixture->labels[index].key), key);
	assert_string_equal(profile_string(fixture->profile, fixture->labels[index].text), text);
}

static void a_taken_key_gets_a_prefix(void **state)
{
	assert_int_equal(append(*state, RELEASE, ENCODED("\3\4pidmine\1\2kvv")), 2);
	assert_label(*state, 1, "go_pid", "mine");
	assert_label(*state, 2, "k", "vv");
}

static void empty_and_cut_labels_are_left_out(void **state)
{
	assert_int_equal(append(*state, RELEASE, ENCODED("\0\1v\1\0k\1\1x\xff\1\11kshort")), 1);
	assert_label(*state, 1, "x", "?");
}

static void labels_from_the_wrong_place_are_discarded(void **state)
{
	assert_int_equal(append(*state, 23, ENCODED("\1\1kv")), 0); /* the same offset, but a map */
	assert_int_equal(append(*state, 25, ENCODED("\1\1kv")), 0); /* the same form, but elsewhere */
	assert_int_equal(append(*state, 999, ENCODED("\1\1kv")), 0);
	assert_int_equal(append(*state, 0, ENCODED("\1\1kv")), 0);
	assert_int_equal(append(*state, RELEASE, ENCODED("\1\1kv")), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_taken_key_gets_a_prefix, set_up, tear_down),
		cmocka_unit_test_setup_teardown(empty_and_cut_labels_are_left_out, set_up, tear_down),
		cmocka_unit_test_setup_teardown(labels_from_the_wrong_place_are_discarded, set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
