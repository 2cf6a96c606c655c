/* The test writes the rings, to bring about what a kernel does only by chance. */
#include "unit.h"

#include <linux/bpf.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "capture/bpf_record.h"
#include "capture/bpf_ring.h"
#include "capture/perf_merge.h"

enum {
	RING_BYTES = 16384,
	RING_COUNT = 5,
};

struct written_ring {
	struct perf_ring ring;
	struct perf_event_mmap_page control;
	uint64_t words[RING_BYTES / 8];
};

struct bench {
	struct written_ring rings[RING_COUNT];
	struct perf_merge merge;
	struct buffer told; /* "exit@3 loss@5 " */
};

static int set_up(void **state)
{
	struct bench *bench = *state = calloc(1, sizeof(*bench));

	assert_non_null(bench);
	for (struct written_ring *written = bench->rings; written < bench->rings + RING_COUNT; written++)
		written->ring =
			(struct perf_ring){ &written->control, (uint8_t *)written->words, RING_BYTES };
	return perf_merge_init(&bench->merge, RING_COUNT, NULL, 0);
}

static int tear_down(void **state)
{
	struct bench *bench = *state;

	perf_merge_done(&bench->merge);
	buffer_done(&bench->told);
	free(bench);
	return 0;
}

/* Records of exit and of loss are alike: two words, of which the second counts the loss, then the time. */
static void write_record(struct written_ring *written, uint32_t type, uint64_t count, int64_t time_ns)
{
	uint64_t words[] = { type | (uint64_t)32 << 48, 1, count, time_ns };

	for (size_t i = 0; i < COUNT_OF(words); i++, written->control.data_head += 8)
		written->words[written->control.data_head % RING_BYTES / 8] = words[i];
}

static void write_exit(struct written_ring *written, int64_t time_ns)
{
	write_record(written, PERF_RECORD_EXIT, 1, time_ns);
}

static void tell_event(void *told, const struct process_event *event)
{
	assert_int_equal(event->pid, event->kind == EVENT_EXIT);
	buffer_printf(told, "%s@%lld ", event->kind == EVENT_LOSS ? "loss" : "exit",
	              (long long)event->time_ns);
}

static const char *read_until(struct bench *bench, int64_t time_ns)
{
	buffer_truncate(&bench->told, 0);
	perf_merge_begin_pass(&bench->merge);
	for (size_t i = 0; i < RING_COUNT; i++)
		perf_merge_add(&bench->merge, &bench->rings[i].ring);
	perf_merge_deliver_until(&bench->merge, time_ns,
	                         &(struct capture_sink){ NULL, tell_event, &bench->told });
	return buffer_text(&bench->told);
}

static void rings_are_merged_by_time_and_later_records_wait(void **state)
{
	struct bench *bench = *state;
	static const int ring_at_time[] = { 4, 2, 2, 0, 3, 1, 4, 0 };

	bench->rings[2].control.data_head = bench->rings[2].control.data_tail = RING_BYTES - 8;
	for (size_t time = 0; time < COUNT_OF(ring_at_time); time++)
		write_exit(&bench->rings[ring_at_time[time]], time);
	assert_string_equal(read_until(bench, 5), "exit@0 exit@1 exit@2 exit@3 exit@4 exit@5 ");
	assert_string_equal(read_until(bench, 99), "exit@6 exit@7 ");
}

static void a_gap_starts_behind_the_last_record_before_it(void **state)
{
	struct bench *bench = *state;

	write_exit(&bench->rings[0], 1);
	write_exit(&bench->rings[1], 2);
	write_record(&bench->rings[0], PERF_RECORD_LOST, 40, 3);
	write_exit(&bench->rings[0], 4);
	assert_string_equal(read_until(bench, 99), "exit@1 loss@1 exit@2 loss@3 exit@4 ");
	assert_int_equal(bench->merge.events_lost, 40);
}

static void a_full_ring_is_a_gap_before_the_kernel_says_so(void **state)
{
	struct bench *bench = *state;

	while (bench->rings[0].control.data_head < RING_BYTES)
		write_exit(&bench->rings[0], 7);
	int64_t before_ns = monotonic_ns();
	assert_string_equal(strstr(read_until(bench, 99), "loss"), "loss@7 ");
	assert_true(strtoll(read_until(bench, INT64_MAX) + strlen("loss@"), NULL, 10) >= before_ns);
	assert_string_equal(read_until(bench, INT64_MAX), "");
}

static void a_bpf_record_is_not_read_while_it_is_written(void **state)
{
	uint32_t words[16] = { 3, 0, 0, 0, 8 | BPF_RINGBUF_BUSY_BIT };
	struct bpf_ring ring = { &(uint64_t){ 0 }, &(uint64_t){ 32 }, (uint8_t *)words, sizeof(words) };
	struct cursor record;

	assert_true(bpf_ring_peek(&ring, &record) && record.left == 3);
	bpf_ring_consume(&ring);
	assert_false(bpf_ring_peek(&ring, &record) || bpf_ring_has_reached(&ring, bpf_ring_end(&ring)));
	words[4] = 8;
	assert_true(bpf_ring_peek(&ring, &record) && record.left == 8);
	bpf_ring_consume(&ring);
	assert_true(bpf_ring_has_reached(&ring, bpf_ring_end(&ring)));
}

static void add_cgroup_name(struct buffer *bytes, const char *name)
{
	buffer_append(bytes, (char[8]){ 0 }, align_up(bytes->size, 8) - bytes->size);
	buffer_append(bytes, &(struct section){ SECTION_CGROUP_NAME, strlen(name) }, sizeof(struct section));
	buffer_append_text(bytes, name);
}

static void a_cgroup_path_counts_only_if_it_reaches_the_root(void **state)
{
	scoped_value(buffer_done) struct buffer bytes = { 0 };
	static struct bpf_record record;

	buffer_append(&bytes, &(struct sample_record){ 0 }, sizeof(struct sample_record));
	add_cgroup_name(&bytes, "redis.service");
	add_cgroup_name(&bytes, "system.slice");
	assert_false(bpf_record_decode(cursor_over(bytes.bytes, bytes.size - 1), &record));
	assert_true(bpf_record_decode(cursor_over(bytes.bytes, bytes.size), &record));
	assert_null(record.cgroup_path);
	add_cgroup_name(&bytes, "");
	assert_true(bpf_record_decode(cursor_over(bytes.bytes, bytes.size), &record));
	assert_string_equal(record.cgroup_path, "/system.slice/redis.service");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(rings_are_merged_by_time_and_later_records_wait, set_up,
		                                tear_down),
		cmocka_unit_test_setup_teardown(a_gap_starts_behind_the_last_record_before_it, set_up,
		                                tear_down),
		cmocka_unit_test_setup_teardown(a_full_ring_is_a_gap_before_the_kernel_says_so, set_up,
		                                tear_down),
		cmocka_unit_test(a_bpf_record_is_not_read_while_it_is_written),
		cmocka_unit_test(a_cgroup_path_counts_only_if_it_reaches_the_root),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
