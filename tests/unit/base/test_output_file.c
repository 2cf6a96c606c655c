#include "unit.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/output_file.h"

enum {
	CALLER = 4242,
	STRANGER = 4343
};

static int enter_new_directory(void **state)
{
	char name[] = "output-XXXXXX";

	unsetenv("SUDO_UID");
	return mkdtemp(name) ? chdir(name) : -1;
}

static int leave_directory(void **state)
{
	return chdir("..");
}

static void needs_root(void)
{
	if (geteuid() != 0) {
		print_message("only root can make files that belong to other users\n");
		skip();
	}
}

static int put(const char *path, const char *text, unsigned flags)
{
	return output_file_write(path, text, strlen(text), flags, NULL);
}

static void assert_holds(const char *path, const char *expected)
{
	scoped_value(buffer_done) struct buffer content = { 0 };

	assert_int_equal(read_file_at(AT_FDCWD, path, KIB, &content), 0);
	assert_string_equal(buffer_text(&content), expected);
}

static struct stat status_of(const char *path)
{
	struct stat status;

	assert_int_equal(lstat(path, &status), 0);
	return status;
}

static int entry_count(void)
{
	DIR *directory = opendir(".");
	int count = -2;

	while (directory && readdir(directory))
		count++;
	if (directory)
		closedir(directory);
	return count;
}

static void a_new_file_is_private_and_an_old_one_keeps_its_mode(void **state)
{
	assert_int_equal(output_file_check("out", NULL), 0);
	assert_int_equal(output_directory_check("a/b", NULL), 0);
	assert_int_equal(entry_count(), 0);
	assert_int_equal(put("out", "first", OUTPUT_KEEP_OLD), 0);
	assert_int_equal(status_of("out").st_mode & ALLPERMS, 0600);

	assert_int_equal(chmod("out", 0644), 0);
	assert_int_equal(put("out", "second", OUTPUT_KEEP_OLD), 0);
	assert_int_equal(put("out", "third", 0), 0);
	assert_int_equal(status_of("out").st_mode & ALLPERMS, 0644);
	assert_holds("out", "third");
	assert_holds("out.old", "first");
	assert_int_equal(entry_count(), 2);
}

/* The limit on file sizes makes the write fail, or kills the writer, after its first bytes. */
static int wait_status_of_cut_write(sighandler_t on_limit)
{
	int status = 0;
	pid_t child = fork();

	if (child == 0) {
		signal(SIGXFSZ, on_limit);
		setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
		setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 4, 4 });
		_exit(-put("out", "much too long", OUTPUT_KEEP_OLD));
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	return status;
}

static void a_failed_or_killed_write_leaves_only_the_earlier_file(void **state)
{
	assert_int_equal(put("out", "earlier", 0), 0);
	assert_int_equal(WEXITSTATUS(wait_status_of_cut_write(SIG_IGN)), EFBIG);
	assert_int_equal(entry_count(), 1);
	assert_int_equal(WTERMSIG(wait_status_of_cut_write(SIG_DFL)), SIGXFSZ);
	assert_holds("out", "earlier");

	/* On a file system without unnamed files, a hidden draft stays behind. */
	scoped(close) int unnamed = open(".", O_TMPFILE | O_WRONLY, 0600);
	assert_int_equal(entry_count(), unnamed < 0 ? 2 : 1);
}

static void streams_are_written_in_place(void **state)
{
	char path[32], got[8] = "";

	assert_int_equal(mkfifo("fifo", 0600), 0);
	scoped(close) int fifo = open("fifo", O_RDWR | O_NONBLOCK);
	assert_int_equal(put("fifo", "early", OUTPUT_SKIP_STREAMS), 0);
	assert_int_equal(put("fifo", "final", OUTPUT_KEEP_OLD), 0);
	assert_int_equal(read(fifo, got, sizeof(got) - 1), 5);
	assert_string_equal(got, "final");
	assert_true(S_ISFIFO(status_of("fifo").st_mode));

	scoped(close) int redirected = output_file_open_append("log", NULL);
	assert_int_equal(write_all(redirected, "1", 1), 0);
	snprintf(path, sizeof(path), "/dev/fd/%d", redirected);
	assert_int_equal(put(path, "2", 0), 0);
	assert_int_equal(write_all(redirected, "3", 1), 0);
	assert_holds("log", "123");
}

static void ones_own_links_are_followed(void **state)
{
	assert_int_equal(output_directory_make("a//b/", NULL), 0);
	assert_int_equal(
		symlink("a/b", "folder") | symlink("../target", "a/b/link") | symlink("loop", "loop"), 0);
	assert_int_equal(put("folder/link", "through", 0), 0);
	assert_holds("a/target", "through");
	assert_true(S_ISLNK(status_of("a/b/link").st_mode));
	assert_int_equal(put("loop", "", 0), -ELOOP);
}

static void bad_paths_are_explained(void **state)
{
	struct error err;

	assert_int_equal(output_file_check("missing/out", &err), -ENOENT);
	assert_string_equal(err.message,
	                    "cannot write missing/out: there is no directory missing; create it first");
	assert_int_equal(output_file_check(".", NULL), -EISDIR);
	assert_int_equal(put("file", "", 0), 0);
	assert_int_equal(output_directory_check("file", NULL), -ENOTDIR);
}

static void what_another_user_planted_is_refused(void **state)
{
	needs_root();
	assert_int_equal(put("victim", "precious", 0), 0);
	assert_int_equal(symlink("victim", "link") | symlink(".", "folder") | mkfifo("fifo", 0666), 0);
	assert_int_equal(
		lchown("link", STRANGER, 0) | lchown("folder", STRANGER, 0) | lchown("fifo", STRANGER, 0), 0);

	assert_int_equal(put("link", "overwritten", 0), -EACCES);
	assert_int_equal(put("folder/victim", "overwritten", 0), -EACCES);
	assert_int_equal(output_file_open_append("link", NULL), -EACCES);
	assert_int_equal(output_directory_make("folder/new", NULL), -EACCES);
	assert_int_equal(output_file_check("fifo", NULL), -EACCES);
	assert_int_equal(link("victim", "hard"), 0);
	assert_int_equal(output_file_open_append("hard", NULL), -EMLINK);
	assert_int_equal(put("hard", "replaced", 0), 0);
	assert_holds("victim", "precious");
}

static void under_sudo_files_go_to_the_caller(void **state)
{
	needs_root();
	setenv("SUDO_UID", "4242", 1);
	setenv("SUDO_GID", "4242", 1);
	assert_int_equal(output_directory_make("a/b", NULL), 0);
	assert_int_equal(put("a/b/out", "", 0), 0);
	assert_int_equal(close(output_file_open_append("a/log", NULL)), 0);
	assert_int_equal(status_of("a").st_uid, CALLER);
	assert_int_equal(status_of("a/log").st_uid, CALLER);
	assert_int_equal(status_of("a/b/out").st_uid, CALLER);
	assert_int_equal(status_of("a/b/out").st_gid, CALLER);
	assert_int_equal(status_of(".").st_uid, 0);
}

#define in_new_directory(test) cmocka_unit_test_setup_teardown(test, enter_new_directory, leave_directory)

int main(void)
{
	const struct CMUnitTest tests[] = {
		in_new_directory(a_new_file_is_private_and_an_old_one_keeps_its_mode),
		in_new_directory(a_failed_or_killed_write_leaves_only_the_earlier_file),
		in_new_directory(streams_are_written_in_place),
		in_new_directory(ones_own_links_are_followed),
		in_new_directory(bad_paths_are_explained),
		in_new_directory(what_another_user_planted_is_refused),
		in_new_directory(under_sudo_files_go_to_the_caller),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
