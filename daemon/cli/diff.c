/* everprof diff: what changed between two sets of files, or two selections from the store. */
#include "view/diff.h"

#include <math.h>

#include "base/arith.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/input_store.h"
#include "cli/outputs.h"
#include "cli/view_options.h"
#include "profile/merge.h"
#include "profile/state_column.h"
#include "view/stripped.h"

struct diff_side {
	struct selection_settings selected;
	struct text_list paths;
	struct selection selection;
	struct profile_list profiles;
	struct intern builds;
	struct buffer title;
};

struct diff_command {
	struct view_settings view;
	struct output_settings output;
	struct text_list operands;
	struct diff_side *open_side; /* that of the last --base or --new */
	const char *normalize;
	struct comparison_options options;

	struct diff_side sides[SIDE_COUNT];
	struct runs runs[SIDE_COUNT];
	struct outputs *outputs;
	struct comparison comparison;
};

static void diff_command_done(struct diff_command *command)
{
	view_settings_done(&command->view);
	output_settings_done(&command->output);
	array_done(&command->operands);
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		selection_settings_done(&command->sides[side].selected);
		array_done(&command->sides[side].paths);
		selection_done(&command->sides[side].selection);
		profile_list_done(&command->sides[side].profiles);
		intern_done(&command->sides[side].builds);
		buffer_done(&command->sides[side].title);
		array_done(&command->runs[side]);
	}
	outputs_free(command->outputs);
	comparison_done(&command->comparison);
}

/* Gives the operands since the last --base or --new to that option's side. */
static int assign_operands(struct diff_command *command, struct error *err)
{
	if (command->operands.count && !command->open_side)
		return error_set(err, -EINVAL, "'%s' is on neither side; give --base FILE... --new FILE...",
		                 command->operands.items[0]);
	array_each(path, &command->operands)
		if (array_push(&command->open_side->paths, *path) < 0)
			return error_no_memory(err);
	command->operands.count = 0;
	return 0;
}

static int open_side(struct diff_command *command, enum side side, const char *path, struct error *err)
{
	int r = assign_operands(command, err);

	command->open_side = &command->sides[side];
	return r ?: option_text_list(path, &command->open_side->paths, err);
}

static int option_base(const char *value, void *command, struct error *err)
{
	return open_side(command, SIDE_BASE, value, err);
}

static int option_new(const char *value, void *command, struct error *err)
{
	return open_side(command, SIDE_NEW, value, err);
}

#define FIELD(name) offsetof(struct diff_command, name)

static const struct option diff_options[] = {
	{ "base", 0, "FILE...", "The runs from before", option_base, 0 },
	{ "new", 0, "FILE...", "The runs from after", option_new, 0 },
	{ "normalize", 0, "HOW", "none (default for files), duration (for the store) or total", option_text,
	  FIELD(normalize) },
	{ "fail-above", 0, "PERCENT", "Exit with 3 if anything clearly grew by more", option_percent,
	  FIELD(options.fail_above) },
	{ "min-share", 0, "PERCENT", "Smaller functions cannot fail (default 1%)", option_percent,
	  FIELD(options.min_share) },
	{ 0 },
};

static const char usage[] = "Usage: everprof diff [OPTIONS] --base FILE... --new FILE...\n"
			    "       everprof diff [OPTIONS] BASE-SELECTION SELECTION\n\n"
			    "Shows what changed, and whether it is more than noise. Each file is one run.\n\n"
			    "  everprof diff --base old/*.pb.gz --new new/*.pb.gz --fail-above 10%\n"
			    "  everprof diff --base-from -2h --base-to -1h --from -1h\n"
			    "  everprof diff --base-match version=1.4 --match version=1.5";

static int choose_files(struct diff_command *command, struct error *err)
{
	struct diff_side *base = &command->sides[SIDE_BASE], *new = &command->sides[SIDE_NEW];

	if (!base->paths.count || !new->paths.count)
		return error_set(err, -EINVAL, "--%s is missing; give --base FILE... --new FILE...",
		                 base->paths.count ? "new" : "base");
	if (!base->selected.from && !base->selected.to) {
		base->selected.from = new->selected.from;
		base->selected.to = new->selected.to;
	}
	if (!base->selected.matches.count)
		array_each(match, &new->selected.matches)
			if (array_push(&base->selected.matches, *match) < 0)
				return error_no_memory(err);
	return input_files_check(&base->selected, err) ?: input_files_check(&new->selected, err);
}

static int choose_selections(struct diff_command *command, struct error *err)
{
	struct diff_side *base = &command->sides[SIDE_BASE], *new = &command->sides[SIDE_NEW];

	if (!selection_settings_given(&base->selected))
		return error_set(err, -EINVAL,
		                 "nothing to compare; give --base FILE... --new FILE..., or for the store "
		                 "--base-from, --base-to or --base-match");
	command->options.runs_are_parts = true;
	return selection_resolve(&new->selected, "cpu", &new->selection, err)
	               ?: selection_resolve_base(&base->selected, &new->selected, "cpu", &base->selection,
	                                         err);
}

static int choose_options(struct diff_command *command, struct error *err)
{
	struct comparison_options *options = &command->options;
	const char *name = command->normalize ?: options->runs_are_parts ? "duration" : "none";

	options->grouping = view_grouping(&command->view);
	options->order = command->view.order;
	options->subject = command->view.callers;
	for (options->normalize = NORMALIZE_NONE; options->normalize <= NORMALIZE_TOTAL; options->normalize++)
		if (text_equal(name, normalize_name(options->normalize)))
			return 0;
	return error_set(err, -EINVAL, "--normalize: '%s' is not none, duration or total", name);
}

static int parse(struct diff_command *command, int argc, char **argv, struct error *err)
{
	const struct option_group groups[] = {
		{ "Comparison", diff_options, command },
		{ "What to count", view_options, &command->view },
		{ "Selection", selection_options, &command->sides[SIDE_NEW].selected },
		{ "Base selection", base_selection_options, &command->sides[SIDE_BASE].selected },
		{ "Output", output_options, &command->output },
	};
	const struct command_syntax syntax = { "diff", usage, groups, COUNT_OF(groups),
		                               .takes_operands = true };
	int r = options_parse(&syntax, argc, argv, &command->operands, err) ?: assign_operands(command, err);

	if (r == 0)
		r = command->open_side ? choose_files(command, err) : choose_selections(command, err);
	return r ?: choose_options(command, err);
}

static int read_files(struct diff_side *side, struct error *err)
{
	input_files_describe(&side->paths, &side->title);
	array_each(path, &side->paths) {
		struct profile *profile;
		int r = input_file_read(*path, &side->selected, &profile, NULL, err)
		                ?: profile_list_add(&side->profiles, profile, err);

		if (r < 0)
			return r;
		/* A run that went wrong must not pass for a fast one. */
		if (!profile_sample_count(profile))
			return error_set(err, -ENODATA, "%s has no samples%s", *path,
			                 selection_settings_given(&side->selected) ? " that are selected"
			                                                           : "; record it again");
	}
	return 0;
}

/* A state, such as memory in use, is compared at the ends of the ranges, and does not grow with their length.
 */
static void keep_end_of_state(struct diff_command *command, struct profile_list *parts)
{
	struct profile *last = parts->items[parts->count - 1];

	if (!sample_type_is_state(command->view.sample_type
	                                  ?: measure_of(last, measure_default_type(last)).name))
		return;
	last->duration_ns += last->time_ns - parts->items[0]->time_ns;
	last->time_ns = parts->items[0]->time_ns;
	for (size_t i = 0; i + 1 < parts->count; i++)
		profile_free(parts->items[i]);
	parts->items[0] = last;
	parts->count = 1;
	if (!command->normalize)
		command->options.normalize = NORMALIZE_NONE;
}

static int read_store(struct diff_command *command, struct diff_side *side, struct error *err)
{
	scoped(store_reader_close) struct store_reader *reader = NULL;
	int r = store_reader_open(selection_settings_store(&command->sides[SIDE_NEW].selected), &reader, err);

	if (r < 0)
		return r;
	selection_describe(&side->selection, &side->title);
	r = input_store_parts(reader, &side->selection, command->options.grouping, &side->profiles, err);
	if (r < 0)
		return error_wrap(err, r, "%s", buffer_text(&side->title));
	keep_end_of_state(command, &side->profiles);
	return 0;
}

/* An empty profile with the sample types that every run has. */
static int find_common_types(const struct diff_command *command, struct profile **ret, struct error *err)
{
	scoped(array) ARRAY(const struct profile *) all = { 0 };

	for (enum side side = 0; side < SIDE_COUNT; side++)
		array_each(profile, &command->sides[side].profiles)
			if (array_push(&all, *profile) < 0)
				return error_no_memory(err);
	return profile_new_common(all.items, all.count, ret, err);
}

/* Gives a profile the common types and comparable names, narrows it, and adds it as a run. */
static int prepare_run(struct diff_command *command, enum side side, struct profile **profile,
                       const struct profile *common, struct error *err)
{
	scoped(profile_free) struct profile *converted = NULL;
	struct view_settings view = command->view;
	struct profile *renamed;
	struct tally whole;
	int r = profile_new_common(&common, 1, &converted, err) ?: profile_merge_into(converted, *profile, err)
	        ?: stripped_merge_other_builds(converted, &command->sides[!side].builds, &renamed, err);

	if (r != 0)
		return r;
	profile_free(*profile);
	*profile = renamed;
	view.sample_type = view.sample_type ?: measure_of(common, measure_default_type(common)).name;
	r = view_narrow(&view, profile, &whole, err);
	if (r == 0 && array_push(&command->runs[side], (struct run){ *profile, (double)whole.value }) < 0)
		return error_no_memory(err);
	return r;
}

static int prepare_runs(struct diff_command *command, struct error *err)
{
	scoped(profile_free) struct profile *common = NULL;
	bool has_grouping = false, has_samples = false;
	int r = find_common_types(command, &common, err);

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		array_each(profile, &command->sides[side].profiles) {
			r = r
			            ?: stripped_collect_builds(&command->sides[side].builds, *profile) < 0
			               ? error_no_memory(err)
			               : 0;
			has_grouping = r < 0 || has_grouping ||
			               view_check_grouping(&command->view, *profile, err) == 0;
		}
	}
	if (r < 0 || !has_grouping)
		return r ?: -ENOENT;
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		array_each(profile, &command->sides[side].profiles) {
			if ((r = prepare_run(command, side, profile, common, err)) < 0)
				return r;
			has_samples |= profile_sample_count(*profile) > 0;
		}
	}
	return has_samples ? 0 : error_set(err, -ENODATA, "the patterns leave no sample on either side");
}

/* A gate judges every function, so its table has them all. */
static bool is_by_waiter(const struct diff_command *command)
{
	return isnan(command->options.fail_above) &&
	       view_is_by_waiter(&command->view, command->runs[SIDE_BASE].items[0].profile);
}

static int print_by_waiter(FILE *out, const struct diff_command *command, struct diff_view view,
                           struct error *err)
{
	scoped_value(comparison_done) struct comparison comparison = { 0 };
	struct comparison_options options = command->options;

	options.grouping.by_waiter = true;
	view.comparison = &comparison;
	return comparison_build(&comparison, command->runs, &options, err)
	               ?: diff_print_text(out, &view, err);
}

static int print(FILE *out, bool json, void *context, struct error *err)
{
	const struct diff_command *command = context;
	struct diff_view view = {
		.comparison = &command->comparison,
		.titles = { buffer_text(&command->sides[SIDE_BASE].title),
		            buffer_text(&command->sides[SIDE_NEW].title) },
		.limit = command->view.limit,
	};

	if (json)
		return diff_print_json(out, &view, err);
	return is_by_waiter(command) ? print_by_waiter(out, command, view, err)
	                             : diff_print_text(out, &view, err);
}

static int run(struct diff_command *command, struct error *err)
{
	scoped(profile_free) struct profile *difference = NULL;
	int r = 0;

	for (struct diff_side *side = command->sides; r == 0 && side < command->sides + SIDE_COUNT; side++)
		r = side->paths.count ? read_files(side, err) : read_store(command, side, err);
	r = r ?: prepare_runs(command, err) ?: comparison_build(&command->comparison, command->runs, &command->options, err);
	if (r == 0 && outputs_want_profile(command->outputs))
		r = comparison_profile(&command->comparison, command->runs, &difference, err);
	outputs_set_printer(command->outputs, print, command);
	return r ?: outputs_write(command->outputs, difference, NULL, false, err);
}

int command_diff(int argc, char **argv)
{
	scoped_value(diff_command_done) struct diff_command command = { .options = { .min_share = 0.01,
		                                                                     .fail_above = NAN } };
	struct error err;
	int r = parse(&command, argc, argv, &err);

	if (r != 0)
		return options_exit_status(r, &err);
	r = outputs_new(&command.output, "-", &command.outputs, &err);
	if (r == 0 && outputs_want_processes(command.outputs))
		r = error_set(&err, -EINVAL, "a diff is one file; give -o a file's name");
	if (r < 0)
		return command_fail_by_code(r, &err);
	if (run(&command, &err) < 0)
		return command_fail(EXIT_FAILURE, &err);
	return command.comparison.regression_count ? EXIT_REGRESSION : EXIT_SUCCESS;
}
