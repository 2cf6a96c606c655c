#include "unit.h"

#include <math.h>

#include "base/json_writer.h"

static void commas_stand_between_values_only(void **state)
{
	scoped_value(buffer_done) struct buffer out = { 0 };
	struct json_writer json = { .out = &out };

	jw_begin_object(&json);
	jw_begin_array(jw_key(&json, "a"));
	jw_int(&json, INT64_MIN);
	jw_begin_object(&json);
	jw_end_object(&json);
	jw_double(&json, 0.25);
	jw_double(&json, NAN);
	jw_end_array(&json);
	jw_bool(jw_key(&json, "b"), true);
	jw_string(jw_key(&json, "c"), NULL);
	jw_end_object(&json);
	assert_string_equal(buffer_text(&out),
	                    "{\"a\":[-9223372036854775808,{},0.25,null],\"b\":true,\"c\":null}");
}

static void text_cannot_leave_a_string_or_a_script_element(void **state)
{
	scoped_value(buffer_done) struct buffer out = { 0 };
	struct json_writer json = { .out = &out };

	jw_string(&json, "\"\\</script>&\033\xc2\x9b\u2028é\U0001f525\xff\xe2\x82");
	assert_string_equal(buffer_text(&out),
	                    "\"\\\"\\\\\\u003c/script\\u003e\\u0026\\u001b\\u009b\\u2028é\U0001f525"
	                    "\\ufffd\\ufffd\\ufffd\"");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(commas_stand_between_values_only),
		cmocka_unit_test(text_cannot_leave_a_string_or_a_script_element),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
