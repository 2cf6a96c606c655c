#include "pipeline/sources/go/notices.h"

#include "base/log.h"
#include "pipeline/sources/go/goroutines.h"

#define SKIPPED "the heap, mutex, block and goroutine profiles of %s are skipped: "

static const char *name_of(enum go_type type)
{
	return type_describe(go_profile_type(type))->name;
}

void go_notice_failure(const struct go_reader *reader)
{
	const char *toolchain = reader->program.build.toolchain;

	if (reader->result == -ENOTSUP)
		log_warning_once(
			SKIPPED
			"it was built by %s, and this everprof knows the records of Go " GO_KNOWN_RELEASES,
			reader->comm, toolchain[0] ? toolchain : "a Go before 1.18");
	else if (reader->result == -EACCES)
		log_warning_once(SKIPPED
		                 "its memory may not be read; that takes CAP_SYS_PTRACE, or being its "
		                 "user and, under Yama, its ancestor",
		                 reader->comm);
	else if (reader->result == -ESRCH)
		log_warning_once(SKIPPED "it ended before its records could be read", reader->comm);
	else
		log_warning_once(SKIPPED GO_TABLE_DAMAGE, reader->comm);
}

void go_notice_limit(const char *comm, enum go_type type)
{
	if (type == GO_GOROUTINE)
		log_warning_once(
			"%s has had more than %d goroutines at once; so many are read, by chance, and "
			"weighed to stand for all",
			comm, GO_MAX_GOROUTINES_READ);
	else
		log_warning_once(
			"the %s profile of %s lacks some stacks: its runtime has more than %d records",
			name_of(type), comm, GO_MAX_BUCKETS);
}

void go_notice_rate(const char *comm, enum go_type type, enum go_rate_state state)
{
	static const struct {
		const char *cause, *line;
	} remedies[] = {
		[GO_HEAP] = { "its rate is 0, as Go's linker sets it where nothing reads the profile",
		              "runtime.MemProfileRate = 512 * 1024" },
		[GO_MUTEX] = { "its rate is 0, as it is by default", "runtime.SetMutexProfileFraction(100)" },
		[GO_BLOCK] = { "its rate is 0, as it is by default",
		               "runtime.SetBlockProfileRate(1_000_000)" },
	};

	if (state == GO_RATE_NOT_FOUND)
		log_warning_once(
			"the %s profile of %s is skipped: the variables that hold it were not found in "
			"the code of its Go runtime",
			name_of(type), comm);
	else if (state == GO_RATE_OFF && type != GO_GOROUTINE)
		log_warning_once(
			"the Go program %s keeps no %s profile: %s; this line in main() turns it on: %s",
			comm, name_of(type), remedies[type].cause, remedies[type].line);
}

static const char *why_not(int result)
{
	return result == -ENOENT   ? "is not a Go program"
	       : result == -EACCES ? "may not be read by this user"
	                           : "ended before it could be read";
}

void go_notice_no_program(unsigned types, const char *comm, int result)
{
	char reason[COMM_BYTES + 64] = "there is no Go program among the processes";

	if (comm[0])
		snprintf(reason, sizeof(reason), "%s %s", comm, why_not(result));
	if (types & PROFILE_BLOCK)
		log_warning_once("block is a profile that Go's runtime keeps, and %s; for the waits of any "
		                 "program use --type offcpu or mutex",
		                 reason);
	if (types & PROFILE_GOROUTINE)
		log_warning_once(
			"goroutine is a profile that Go's runtime keeps, and %s; for the threads of any "
			"program use --type wall",
			reason);
}
