/* everprof export: the store's profiles as a folder of files, or their sum as one file. */
#include <inttypes.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/export_folder.h"
#include "cli/output_paths.h"
#include "cli/outputs.h"
#include "cli/paging.h"
#include "cli/selection.h"

#define USAGE                                                                                                \
	"Usage: everprof export [OPTIONS] [-o DIR/]\n"                                                       \
	"       everprof export [OPTIONS] -o FILE...\n\n"                                                    \
	"Writes each selected profile to a folder, with metadata.csv; or their sum, with all labels, to a "  \
	"file."

struct export_settings {
	struct selection_settings selection;
	struct paging_settings paging;
	struct output_settings output;
};

struct export_run {
	const struct paging_settings *paging;
	const struct selection *selection;
	struct store_reader *reader;
	struct export_folder folder;
	char token[STORE_TOKEN_SIZE]; /* to resume from */
	uint64_t written, damaged;
	int64_t next_progress_ns;
	bool finished;
};

static volatile sig_atomic_t interrupted;

static void export_settings_done(struct export_settings *settings)
{
	selection_settings_done(&settings->selection);
	output_settings_done(&settings->output);
}

static void export_run_done(struct export_run *run)
{
	export_folder_done(&run->folder);
}

static void note_interrupt(int signal)
{
	interrupted = true;
}

/* A second signal ends the program at once. */
static void catch_interrupts(void)
{
	struct sigaction action = { .sa_handler = note_interrupt, .sa_flags = SA_RESTART | SA_RESETHAND };

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

static int export_entry(struct export_run *run, const struct store_entry *entry, struct error *err)
{
	scoped(profile_free) struct profile *profile = NULL;

	if (map_get(&run->folder.exported, entry->sequence))
		return 0;

	int r = store_load(run->reader, entry->sequence, run->selection, NULL, &profile, err);
	run->damaged += r == -EBADMSG;
	if (r == -ENOENT || r == -EBADMSG) /* the former has just expired */
		return 0;
	if (r == 0 && (r = export_folder_add(&run->folder, entry, profile, err)) == 0)
		run->written++;
	return r;
}

static int export_page(struct export_run *run, size_t size, struct error *err)
{
	scoped_value(store_page_done) struct store_page page = { 0 };
	int r = store_list(run->reader, run->selection, run->token, size, &page, err);

	if (r < 0)
		return r;
	array_each(entry, &page.entries) {
		if (interrupted)
			return error_set(err, -EINTR, "the export was interrupted");
		if ((r = export_entry(run, entry, err)) < 0)
			return r;
		store_token_after(run->reader, entry->sequence, run->token);
	}
	run->finished = !*page.next_token;
	return 0;
}

static void show_progress(struct export_run *run)
{
	if (!run->written || monotonic_ns() < run->next_progress_ns)
		return;
	log_info("exported %" PRIu64 " profiles so far; resume with --page-token %s", run->written,
	         run->token);
	run->next_progress_ns = monotonic_ns() + SECOND_NS;
}

static int export_pages(struct export_run *run, struct error *err)
{
	int r = 0;

	catch_interrupts();
	for (size_t size; r == 0 && !run->finished && (size = paging_next_size(run->paging, run->written));) {
		show_progress(run);
		r = export_page(run, size, err);
	}
	if (r < 0) {
		struct error cause = *err;

		return error_set(err, r, "%s; %" PRIu64 " profiles are in %s, resume with --page-token %s",
		                 cause.message, run->written, run->folder.path, run->token);
	}
	log_info("exported %" PRIu64 " profiles to %s; %s --page-token %s", run->written, run->folder.path,
	         run->finished ? "get later ones with" : "resume with", run->token);
	if (run->damaged)
		return error_set(err, -EBADMSG,
		                 "%" PRIu64 " profiles are damaged in the store, and were left out",
		                 run->damaged);
	return 0;
}

static int check_not_empty(const struct export_run *run, struct error *err)
{
	scoped_value(store_page_done) struct store_page page = { 0 };
	int r = store_list(run->reader, run->selection, NULL, 1, &page, err);

	if (r == 0 && !page.entries.count)
		return error_set(
			err, -ENODATA,
			"no stored profile matches the selection; 'everprof list' shows what there is");
	return r;
}

static int export_to_folder(const struct export_settings *settings, struct store_reader *reader,
                            const struct selection *selection, const char *path, struct error *err)
{
	scoped_value(export_run_done) struct export_run run = {
		.paging = &settings->paging,
		.selection = selection,
		.reader = reader,
		.folder.metadata_fd = -1,
	};
	bool resumes = settings->paging.token;
	int64_t after = 0;
	int r = resumes ? store_parse_token(reader, settings->paging.token, &after, err)
	                : check_not_empty(&run, err);

	if (r < 0 || (r = export_folder_open(&run.folder, path, after, err)) < 0)
		return r;
	store_token_after(reader, resumes ? after : run.folder.last_sequence, run.token);
	if (!resumes && run.folder.last_number)
		return error_set(
			err, -EEXIST,
			"%s holds an export already; choose another folder, or resume with --page-token %s",
			path, run.token);
	if (selection->from_ns || selection->to_ns)
		selection_echo(selection);
	return export_pages(&run, err);
}

static int export_sum(const struct export_settings *settings, struct store_reader *reader,
                      const struct selection *selection, struct error *err)
{
	scoped(outputs_free) struct outputs *outputs = NULL;
	scoped(profile_free) struct profile *sum = NULL;

	if (settings->paging.token || settings->paging.max_profiles)
		return error_set(
			err, -EINVAL,
			"a file gets the sum of the whole selection; to page, give -o a folder: DIR/");

	int r = outputs_new(&settings->output, "profile.pb.gz", &outputs, err);
	if (r == 0 && outputs_want_processes(outputs))
		return error_set(err, -EINVAL,
		                 "an export goes to one folder, or to files; give -o DIR/ alone");
	if (r < 0 ||
	    (r = store_aggregate(reader, selection, &(struct kept_labels){ .all = true }, &sum, err)) < 0)
		return r;
	selection_echo(selection);
	if ((r = outputs_write(outputs, sum, NULL, false, err)) == 0)
		log_info("wrote their sum to %s", outputs_describe(outputs));
	return r;
}

/* People leave out the slash, so a name without an extension is a folder too. */
static bool names_folder(const char *path)
{
	struct stat status;

	if (text_equal(path, "-"))
		return false;
	return stat(path, &status) == 0 ? S_ISDIR(status.st_mode) : !strchr(path_base_name(path), '.');
}

static int run_export(const struct export_settings *settings, const struct selection *selection,
                      struct error *err)
{
	const struct output_settings *output = &settings->output;
	scoped(store_reader_close) struct store_reader *reader = NULL;
	scoped_value(buffer_done) struct buffer path = { 0 };
	int r = store_reader_open(selection_settings_store(&settings->selection), &reader, err);

	if (r < 0)
		return r;
	if (!output->paths.count)
		buffer_printf(&path, "profiles_%" PRId64, wall_clock_ns() / SECOND_NS);
	else if ((r = output_path_expand(output->paths.items[0], &path, err)) < 0)
		return r;
	if (path.failed)
		return error_no_memory(err);
	if (output->paths.count <= 1 && (!output->format || text_equal(output->format, "pprof")) &&
	    names_folder(buffer_text(&path)))
		return export_to_folder(settings, reader, selection, buffer_text(&path), err);
	return export_sum(settings, reader, selection, err);
}

int command_export(int argc, char **argv)
{
	scoped_value(export_settings_done) struct export_settings settings = { 0 };
	scoped_value(selection_done) struct selection selection = { 0 };
	const struct paging_command command = { "export",         USAGE,          &settings.selection,
		                                &settings.paging, output_options, &settings.output };
	struct error err;
	int r = paging_command_parse(&command, argc, argv, &selection, &err);

	if (r != 0)
		return options_exit_status(r, &err);
	r = run_export(&settings, &selection, &err);
	return r < 0 ? command_fail_by_code(r, &err) : EXIT_SUCCESS;
}
