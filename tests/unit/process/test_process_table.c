#include "unit.h"

#include <sys/resource.h>

#include "base/clock.h"
#include "process/memory.h"
#include "process/process_table.h"

enum {
	PARENT = 10,
	CHILD = 11,
	CODE = 0x400000
};

static void exec_program(struct process_table *table, uint32_t pid, const char *path, uint64_t inode)
{
	process_table_apply(table, &(struct process_event){ EVENT_EXEC, 1, pid, pid, .text = "name" });
	process_table_apply(table,
	                    &(struct process_event){ EVENT_MAP, 1, pid, pid, .start = CODE, .size = 4096,
	                                             .file = { 1, inode }, .text = path });
}

static void fork_child(struct process_table *table)
{
	process_table_apply(
		table, &(struct process_event){ EVENT_FORK, 1, CHILD, CHILD, PARENT, PARENT, .text = "" });
}

static struct process *sample_of(struct process_table *table, uint32_t pid, uint64_t start_time_ns,
                                 uint64_t exec_count)
{
	struct sample sample = {
		.time_ns = 1,
		.weight = 1,
		.pid = pid,
		.tid = pid,
		.start_time_ns = start_time_ns,
		.exec_count = exec_count,
		.fingerprint = { CODE, CODE + 1, 1 },
		.has_user_stack = true,
	};

	return process_table_identify(table, &sample);
}

static const char *path_at_code(const struct space *space)
{
	return space_find(space, CODE) ? space_find(space, CODE)->file->path : "";
}

static void a_view_keeps_the_program_of_its_moment(void **state)
{
	scoped_value(process_table_done) struct process_table table = { 0 };

	exec_program(&table, PARENT, "/bin/first", 1);
	fork_child(&table);
	scoped_value(process_view_done) struct process_view before =
		process_view_now(sample_of(&table, CHILD, 5, 1));
	exec_program(&table, CHILD, "/bin/second", 2);

	assert_string_equal(path_at_code(before.space), "/bin/first");
	assert_string_equal(before.process->program->exe, "/bin/first");
	assert_string_equal(path_at_code(sample_of(&table, CHILD, 5, 2)->space), "/bin/second");
	assert_string_equal(path_at_code(sample_of(&table, PARENT, 4, 1)->space), "/bin/first");
	assert_null(sample_of(&table, CHILD, 5, 2)->snapshot);
}

static void a_sample_reveals_an_exec_or_a_fork_that_went_unseen(void **state)
{
	scoped_value(process_table_done) struct process_table table = { 0 };

	exec_program(&table, PARENT, "/bin/first", 1);
	uint64_t parent_id = sample_of(&table, PARENT, 4, 1)->id;
	fork_child(&table);

	assert_string_equal(path_at_code(sample_of(&table, CHILD, 5, 2)->space), "");
	assert_non_null(sample_of(&table, CHILD, 5, 2)->snapshot);
	assert_int_not_equal(sample_of(&table, PARENT, 9, 1)->id, parent_id);
}

static void after_a_loss_no_mapping_is_trusted(void **state)
{
	scoped_value(process_table_done) struct process_table table = { 0 };

	exec_program(&table, PARENT, "/bin/first", 1);
	process_table_apply(&table, &(struct process_event){ EVENT_LOSS, 2, .text = "" });
	assert_string_equal(path_at_code(sample_of(&table, PARENT, 4, 1)->space), "");
	assert_int_equal(sample_of(&table, PARENT, 4, 1)->snapshot->state, SNAPSHOT_UNREAD);
}

static void an_ended_process_lingers_and_then_leaves_nothing(void **state)
{
	scoped_value(process_table_done) struct process_table table = { 0 };

	exec_program(&table, PARENT, "/bin/first", 1);
	process_table_apply(&table, &(struct process_event){ EVENT_EXIT, 2, PARENT, PARENT, .text = "" });
	process_table_sweep(&table, MILLISECOND_NS);
	assert_non_null(process_table_get(&table, PARENT));
	process_table_sweep(&table, 2 * SECOND_NS);
	assert_int_equal(table.by_pid.count + table.files.count, 0);
}

static void a_long_list_of_mappings_is_only_checked_after_a_loss_for_a_while(void **state)
{
	scoped_value(process_table_done) struct process_table table = { 0 };

	exec_program(&table, PARENT, "/bin/first", 1);
	struct process *process = sample_of(&table, PARENT, 1, 1);
	process->keeps_mappings_until_ns = SECOND_NS;
	process_table_apply(&table, &(struct process_event){ EVENT_LOSS, 1, .text = "" });
	assert_true(!sample_of(&table, PARENT, 1, 1)->space && !process->snapshot->space);
	assert_string_equal(path_at_code(process->snapshot->suspects), "/bin/first");

	process->keeps_mappings_until_ns = 0;
	assert_true(!sample_of(&table, PARENT, 1, 1)->space && !process->snapshot->suspects);
}

static void an_event_that_is_passed_over_leaves_nothing_untrue(void **state)
{
	scoped_value(process_table_done) struct process_table table = { 0 };

	exec_program(&table, PARENT, "/bin/first", 1);
	exec_program(&table, CHILD, "/bin/second", 2);
	process_table_pass_over(&table, &(struct process_event){ EVENT_MAP, 1, PARENT, PARENT, .text = "" });
	process_table_pass_over(&table, &(struct process_event){ EVENT_EXEC, 1, CHILD, CHILD, .text = "" });
	process_table_pass_over(&table, &(struct process_event){ EVENT_MAP, 1, CHILD, CHILD, .text = "" });
	assert_null(process_table_get(&table, PARENT)->space);
	assert_null(process_table_get(&table, CHILD));
}

static void memory_is_read_again_after_a_shortage_of_descriptors(void **state)
{
	static const char original[] = "here";
	struct process_memory *memory = process_memory_new(&(struct process){ .pid = getpid() });
	char copy[sizeof(original)] = "";
	struct rlimit usual;
	int lowest_free = dup(STDERR_FILENO);

	close(lowest_free);
	assert_int_equal(getrlimit(RLIMIT_NOFILE, &usual), 0);

	/* It takes the process's directory, `mem` and `stat`. */
	for (int room = 0; room < 3; room++) {
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ lowest_free + room, usual.rlim_max });
		int r = process_memory_read(memory, (uintptr_t)original, copy, sizeof(copy));
		setrlimit(RLIMIT_NOFILE, &usual);
		assert_int_equal(r, -EMFILE);
	}
	assert_int_equal(process_memory_read(memory, (uintptr_t)original, copy, sizeof(copy)), 0);
	assert_string_equal(copy, original);
	process_memory_unref(memory);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_view_keeps_the_program_of_its_moment),
		cmocka_unit_test(a_sample_reveals_an_exec_or_a_fork_that_went_unseen),
		cmocka_unit_test(after_a_loss_no_mapping_is_trusted),
		cmocka_unit_test(an_ended_process_lingers_and_then_leaves_nothing),
		cmocka_unit_test(a_long_list_of_mappings_is_only_checked_after_a_loss_for_a_while),
		cmocka_unit_test(an_event_that_is_passed_over_leaves_nothing_untrue),
		cmocka_unit_test(memory_is_read_again_after_a_shortage_of_descriptors),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
