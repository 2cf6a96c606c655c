#include <string.h>

#include "base/base64.h"
#include "base/clock.h"
#include "ship/protocol.h"
#include "unit.h"

static struct route route_of(const struct protocol *protocol, enum transport transport)
{
	struct protocol_options options = { .transport = transport };
	struct route route;

	options.project = protocol == &cloud_profiler_protocol ? "my-project" : NULL;
	assert_int_equal(route_init(&route, protocol, &options, 0, NULL), 0);
	return route;
}

/* `headers` are lines that end in '\n'. */
static struct outcome judge(struct route route, long status, const char *headers, const char *body,
                            size_t size)
{
	struct reply reply = REPLY_INIT;

	reply.status = status;
	for (const char *end; (end = strchr(headers, '\n')); headers = end + 1)
		reply_add_header(&reply, headers, end + 1 - headers);
	reply_add_body(&reply, body, size);
	return route_judge(&route, &reply);
}

static struct outcome judge_http(const struct protocol *protocol, long status, const char *body)
{
	return judge(route_of(protocol, TRANSPORT_HTTP), status, "", body, strlen(body));
}

static struct outcome judge_grpc(const struct protocol *protocol, long status, const char *headers)
{
	return judge(route_of(protocol, TRANSPORT_GRPC), status, headers, "", 0);
}

static void test_only_the_profiles_own_faults_are_final(void **state)
{
	static const long outages[] = { 0, 301, 401, 403, 404, 408, 415, 429, 502, 503, 504 };

	for (const struct protocol *const *protocol = all_protocols; *protocol; protocol++) {
		for (size_t i = 0; i < COUNT_OF(outages); i++)
			assert_int_equal(judge_http(*protocol, outages[i], "").kind, OUTCOME_RETRY);
		assert_int_equal(judge_http(*protocol, 204, "").kind, OUTCOME_TAKEN);
		assert_int_equal(judge_http(*protocol, 400, "").kind, OUTCOME_REFUSED);
		assert_int_equal(judge_http(*protocol, 413, "").kind, OUTCOME_TOO_LARGE);
		assert_int_equal(judge_http(*protocol, 500, "").kind,
		                 *protocol == &otlp_protocol ? OUTCOME_REFUSED : OUTCOME_SUSPECT);
		assert_true(judge_http(*protocol, 401, "").unauthenticated);
	}
}

static void test_a_success_from_the_wrong_server_is_none(void **state)
{
	struct outcome page = judge(route_of(&pyroscope_protocol, TRANSPORT_HTTP), 200,
	                            "Content-Type: text/html; charset=utf-8\r\n", "<html>", 6);

	assert_int_equal(page.kind, OUTCOME_RETRY);
	assert_non_null(strstr(page.text, "web page"));
	assert_int_equal(judge_grpc(&parca_protocol, 200, "").kind, OUTCOME_RETRY);
	assert_int_equal(judge_grpc(&parca_protocol, 400, "").kind, OUTCOME_RETRY);
}

static struct outcome judge_page(const struct protocol *protocol, const char *page)
{
	return judge(route_of(protocol, TRANSPORT_HTTP), 400, "Content-Type: text/html\n", page,
	             strlen(page));
}

static void test_a_wrong_scheme_loses_no_profile(void **state)
{
	static const char *const answers[] = {
		"Client sent an HTTP request to an HTTPS server.\n",
		"<title>400 The plain HTTP request was sent to HTTPS port</title>",
		"<title>400 Bad Request</title>You're speaking plain HTTP to an SSL-enabled server port.",
		"Bad Request\r\nThis combination of host and port requires TLS.\r\n",
	};

	for (const struct protocol *const *protocol = all_protocols; *protocol; protocol++) {
		for (size_t i = 0; i < COUNT_OF(answers); i++) {
			struct outcome outcome = judge_page(*protocol, answers[i]);

			assert_int_equal(outcome.kind, OUTCOME_RETRY);
			assert_non_null(strstr(outcome.text, "https://"));
		}

		struct outcome other = judge_page(*protocol, "<html><title>Header too long</title>");
		assert_int_equal(other.kind, OUTCOME_SUSPECT);
		assert_string_equal(other.text, "HTTP 400: Header too long");
	}
}

static void test_grpc_statuses(void **state)
{
	struct outcome refused =
		judge_grpc(&parca_protocol, 0, "Grpc-Status: 3\r\ngrpc-message: a%20b%0A%1b%zz%4\r\n");

	assert_int_equal(refused.kind, OUTCOME_REFUSED);
	assert_string_equal(refused.text, "gRPC INVALID_ARGUMENT: a b ?%zz%4");
	assert_int_equal(judge_grpc(&parca_protocol, 200, "grpc-status:0\n").kind, OUTCOME_TAKEN);
	assert_int_equal(judge_grpc(&parca_protocol, 200, "grpc-status: 99\n").kind, OUTCOME_SUSPECT);
	assert_int_equal(judge_grpc(&parca_protocol, 200, "grpc-status: \n").kind, OUTCOME_SUSPECT);
	assert_int_equal(judge_grpc(&otlp_protocol, 200, "grpc-status: 13\n").kind, OUTCOME_REFUSED);
	assert_int_equal(judge_grpc(&otlp_protocol, 200, "grpc-status: 8\n").kind, OUTCOME_RETRY);
	assert_int_equal(judge_grpc(&otlp_protocol, 200,
	                            "grpc-status: 8\ngrpc-message: received message larger than max\n")
	                         .kind,
	                 OUTCOME_TOO_LARGE);
}

static void test_retry_info_is_read_from_protobuf_and_json(void **state)
{
	static const char status[] = "\x12\x04"
				     "busy"
				     "\x1a\x1e\x0a\x16x/google.rpc.RetryInfo\x12\x04\x0a\x02\x08\x07";
	scoped_value(buffer_done) struct buffer headers = { 0 };

	buffer_append_text(&headers, "grpc-status: 14\ngrpc-status-details-bin: ");
	base64_encode(status, sizeof(status) - 1, BASE64_URL, &headers);
	buffer_append_text(&headers, "\n");
	assert_int_equal(judge_grpc(&otlp_protocol, 200, buffer_text(&headers)).retry_after_ns,
	                 7 * SECOND_NS);

	struct outcome http = judge(route_of(&otlp_protocol, TRANSPORT_HTTP), 503,
	                            "content-type: application/x-protobuf\n", status, sizeof(status) - 1);
	assert_string_equal(http.text, "HTTP 503: busy");

	struct outcome quota = judge_http(
		&cloud_profiler_protocol, 429,
		"{\"error\": {\"message\": \"quota\", \"details\": [1, {\"retryDelay\": \"1.5s\"}]}}");
	assert_string_equal(quota.text, "HTTP 429: quota");
	assert_int_equal(quota.retry_after_ns, 1500 * MILLISECOND_NS);
}

static void test_pyroscope_s_reasons_are_told_apart(void **state)
{
	static const char format[] =
		"{\"message\": \"profile with labels '%0500d' is outside of ingestion window (profile "
		"timestamp: %s, the ingestion window starts at 2030-01-01 10:00:00 and ends soon)\"}";
	char body[1024];

	snprintf(body, sizeof(body), format, 0, "2030-01-01 09:59:59");

	struct outcome old = judge_http(&pyroscope_protocol, 400, body);
	assert_int_equal(old.kind, OUTCOME_TOO_OLD);
	assert_non_null(strstr(old.text, "window starts at"));
	snprintf(body, sizeof(body), format, 0, "2030-01-01 12:00:00");
	assert_int_equal(judge_http(&pyroscope_protocol, 400, body).kind, OUTCOME_REFUSED);
	assert_int_equal(judge_http(&pyroscope_protocol, 429, "exceeded while adding 900 KiB").kind,
	                 OUTCOME_RETRY);
	assert_int_equal(judge_http(&pyroscope_protocol, 429, "exceeded while adding 2.3 MiB").kind,
	                 OUTCOME_TOO_LARGE);
}

static void test_any_cut_of_a_partial_success_is_safe(void **state)
{
	static const char body[] = "\0\0\0\0\x08\x0a\x06\x08\x02\x12\x02no";
	struct route route = route_of(&otlp_protocol, TRANSPORT_GRPC);

	for (size_t size = 0; size < sizeof(body); size++) {
		struct outcome outcome = judge(route, 200, "grpc-status: 0\n", body, size);

		assert_int_equal(outcome.kind, OUTCOME_TAKEN);
		assert_int_equal(outcome.rejected, size == sizeof(body) - 1 ? 2 : 0);
	}
}

static void test_options_that_a_protocol_cannot_have_are_named(void **state)
{
	struct route route;
	struct error err;

	assert_int_equal(route_init(&route, &cloud_profiler_protocol,
	                            &(struct protocol_options){ .project = "../x" }, 0, &err),
	                 -EINVAL);
	assert_non_null(strstr(err.message, "project:"));
	assert_int_equal(route_init(&route, &pyroscope_protocol,
	                            &(struct protocol_options){ .compression = COMPRESSION_ZSTD }, 0, &err),
	                 -EINVAL);
	assert_non_null(strstr(err.message, "compression:"));
	assert_int_equal(route_init(&route, &otlp_protocol, &(struct protocol_options){ 0 }, 4317, NULL), 0);
	assert_true(route.grpc);
}

static void test_base64_there_and_back(void **state)
{
	static const char *const texts[] = { "", "+w==", "+/8=", "+/8A" };

	for (size_t size = 0; size < COUNT_OF(texts); size++) {
		scoped_value(buffer_done) struct buffer text = { 0 };
		scoped_value(buffer_done) struct buffer bytes = { 0 };

		base64_encode("\xfb\xff", size, BASE64_USUAL, &text);
		assert_string_equal(buffer_text(&text), texts[size]);
		assert_true(base64_decode(texts[size], &bytes));
		assert_int_equal(bytes.size, size);
		assert_memory_equal(buffer_text(&bytes), "\xfb\xff", size);
		assert_false(base64_decode("ab!d", &bytes) || base64_decode("a", &bytes));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_only_the_profiles_own_faults_are_final),
		cmocka_unit_test(test_a_success_from_the_wrong_server_is_none),
		cmocka_unit_test(test_a_wrong_scheme_loses_no_profile),
		cmocka_unit_test(test_grpc_statuses),
		cmocka_unit_test(test_retry_info_is_read_from_protobuf_and_json),
		cmocka_unit_test(test_pyroscope_s_reasons_are_told_apart),
		cmocka_unit_test(test_any_cut_of_a_partial_success_is_safe),
		cmocka_unit_test(test_options_that_a_protocol_cannot_have_are_named),
		cmocka_unit_test(test_base64_there_and_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
