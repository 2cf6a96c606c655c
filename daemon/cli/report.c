/* everprof report: tables, trees and flame graphs of files or of the store. */
#include "view/report.h"

#include "base/arith.h"
#include "cli/commands.h"
#include "cli/input_store.h"
#include "cli/outputs.h"
#include "cli/view_options.h"
#include "store/timestamp.h"
#include "view/terminal.h"

struct report_command {
	struct view_settings view;
	struct selection_settings selected;
	struct output_settings output;
	bool tree, flame, inverted;
	const char *source, *source_dir;
	double min_share;
	struct text_list paths;

	struct selection selection;
	struct outputs *outputs;
	struct profile *profile;
	struct store_totals totals;
	struct tally whole;
	struct buffer title;
	struct report_options options;
};

static void report_command_done(struct report_command *command)
{
	view_settings_done(&command->view);
	selection_settings_done(&command->selected);
	output_settings_done(&command->output);
	array_done(&command->paths);
	selection_done(&command->selection);
	outputs_free(command->outputs);
	profile_free(command->profile);
	store_totals_done(&command->totals);
	buffer_done(&command->title);
}

#define FIELD(name) offsetof(struct report_command, name)

static const struct option report_options[] = {
	{ "tree", 0, NULL, "A call tree", option_flag, FIELD(tree) },
	{ "flame", 0, NULL, "A flame graph", option_flag, FIELD(flame) },
	{ "bottom-up", 0, NULL, "Start either from the functions that were running", option_flag,
	  FIELD(inverted) },
	{ "min-share", 0, "PERCENT", "Hide smaller branches of the tree (default 0.5%)", option_percent,
	  FIELD(min_share) },
	{ "source", 0, "FUNCTION", "Its source, with the time of each line", option_text, FIELD(source) },
	{ "source-dir", 0, "DIR", "Where the source is, if it has moved", option_text, FIELD(source_dir) },
	{ 0 },
};

static const char usage[] =
	"Usage: everprof report [OPTIONS] [FILE...]\n\n"
	"Shows where the time went, in pprof files (profile.pb.gz by default; several are\n"
	"merged) or in a selection from the store.\n\n"
	"  everprof report --callers malloc\n"
	"  everprof report --from -15m --match service_name=api --flame\n"
	"  everprof report --from 1.5s --to 2s timeline.pb.gz    (from record --timeline)\n"
	"  everprof report -o profile.html";

static int choose_view(struct report_command *command, struct error *err)
{
	const struct view_settings *view = &command->view;
	bool tree = command->tree || (command->inverted && !command->flame);

	if (tree + command->flame + !!view->callers + !!command->source > 1)
		return error_set(err, -EINVAL,
		                 "--tree, --flame, --callers and --source are different views; give one");
	if (view->by && command->source)
		return error_set(err, -EINVAL, "--source always shows lines; leave --by out");
	command->options = (struct report_options){
		.view = tree              ? VIEW_TREE
		        : command->flame  ? VIEW_FLAME
		        : view->callers   ? VIEW_CALLERS
		        : command->source ? VIEW_SOURCE
		                          : VIEW_TABLE,
		.grouping = view_grouping(view),
		.order = view->order,
		.inverted = command->inverted,
		.subject = view->callers ?: command->source,
		.source_dir = command->source_dir,
		.limit = view->limit,
		.min_share = command->min_share,
		.unfiltered = frame_filter_is_set(&view->filter) ? &command->whole : NULL,
	};
	return 0;
}

static int choose_input(struct report_command *command, struct error *err)
{
	if (!command->paths.count && settings_name_store(&command->selected))
		return selection_resolve(&command->selected, "cpu", &command->selection, err);
	if (!command->paths.count && array_push(&command->paths, "profile.pb.gz") < 0)
		return error_no_memory(err);
	return input_files_check(&command->selected, err);
}

static int parse(struct report_command *command, int argc, char **argv, struct error *err)
{
	const struct option_group groups[] = {
		{ "Views other than the table", report_options, command },
		{ "What to count", view_options, &command->view },
		{ "Selection", selection_options, &command->selected },
		{ "Output", output_options, &command->output },
	};
	const struct command_syntax syntax = { "report", usage, groups, COUNT_OF(groups),
		                               .takes_operands = true };

	return options_parse(&syntax, argc, argv, &command->paths, err)
	               ?: choose_view(command, err)
	               ?: choose_input(command, err);
}

static int read_files(struct report_command *command, struct error *err)
{
	int r = input_files_merge(&command->paths, &command->selected, &command->profile,
	                          &command->options.offset_ns, err);

	input_files_describe(&command->paths, &command->title);
	if (r == 0 && !profile_sample_count(command->profile) && selection_settings_given(&command->selected))
		return error_set(err, -ENODATA, "%s: no sample is selected; widen --from, --to or --match",
		                 buffer_text(&command->title));
	return r;
}

/* The services' charts get the columns that their numbers and names leave. */
static size_t chart_steps(void)
{
	size_t width = terminal_of(stdout).width ?: SIZE_MAX;

	return width >= 120 ? 60 : width >= 100 ? 40 : 24;
}

static int read_store(struct report_command *command, struct error *err)
{
	scoped(store_reader_close) struct store_reader *reader = NULL;
	int r = store_reader_open(selection_settings_store(&command->selected), &reader, err);

	selection_describe(&command->selection, &command->title);
	if (r < 0)
		return r;
	r = input_store_sum(reader, &command->selection, command->options.grouping, &command->profile, err);
	if (r < 0)
		return error_wrap(err, r, "%s", buffer_text(&command->title));
	if (command->options.view != VIEW_TABLE)
		return 0;
	command->options.totals = &command->totals;
	return input_store_overview(reader, &command->selection, command->view.sample_type, chart_steps(),
	                            &command->totals, err);
}

static int print(FILE *out, bool json, void *context, struct error *err)
{
	const struct report_command *command = context;
	struct report_options options = command->options;

	options.grouping.by_waiter =
		!json && options.view == VIEW_TABLE && view_is_by_waiter(&command->view, command->profile);
	return report_print_view(out, json, command->profile, &options, err);
}

static int run(struct report_command *command, struct error *err)
{
	int r = command->paths.count ? read_files(command, err) : read_store(command, err);

	if (r == 0)
		r = view_check_grouping(&command->view, command->profile, err);
	if (r == 0)
		r = view_narrow(&command->view, &command->profile, &command->whole, err);
	if (r < 0)
		return r;
	if (command->options.unfiltered && !profile_sample_count(command->profile))
		return error_set(
			err, -ENODATA,
			"the patterns leave no sample; 'everprof report --limit 0' lists the functions");

	if (command->paths.count && command->profile->time_ns > 0)
		buffer_printf(&command->title, ", %s", timestamp_local(command->profile->time_ns).text);
	command->options.title = buffer_text(&command->title);
	outputs_set_printer(command->outputs, print, command);
	return outputs_write(command->outputs, command->profile, NULL, false, err);
}

int command_report(int argc, char **argv)
{
	scoped_value(report_command_done) struct report_command command = { .min_share = 0.005 };
	struct error err;
	int r = parse(&command, argc, argv, &err);

	if (r != 0)
		return options_exit_status(r, &err);
	r = outputs_new(&command.output, "-", &command.outputs, &err);
	if (r == 0 && outputs_want_processes(command.outputs))
		r = error_set(&err, -EINVAL,
		              "a report is one file; give -o a file's name, or see 'everprof export'");
	if (r < 0)
		return command_fail_by_code(r, &err);
	return run(&command, &err) < 0 ? command_fail(EXIT_FAILURE, &err) : EXIT_SUCCESS;
}
