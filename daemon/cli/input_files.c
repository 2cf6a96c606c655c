#include "cli/input_files.h"

#include "base/clock.h"
#include "base/parse.h"
#include "base/text.h"
#include "profile/merge.h"
#include "profile/pprof.h"
#include "store/timestamp.h"
#include "symbol/local_names.h"
#include "view/filter.h"
#include "view/measure.h"

void profile_list_done(struct profile_list *list)
{
	array_each(profile, list)
		profile_free(*profile);
	array_done(list);
}

int profile_list_add(struct profile_list *list, struct profile *profile, struct error *err)
{
	if (array_push(list, profile) == 0)
		return 0;
	profile_free(profile);
	return error_no_memory(err);
}

static bool is_offset(const char *text)
{
	int64_t offset_ns;

	return text && parse_duration(text, &offset_ns, NULL) == 0;
}

bool settings_name_store(const struct selection_settings *settings)
{
	if (!settings->store && (is_offset(settings->from) || is_offset(settings->to)))
		return false;
	return settings->type || selection_settings_given(settings);
}

static int resolve_time(const char *text, int64_t start_ns, int64_t duration_ns, int64_t *ret_ns,
                        struct error *err)
{
	int64_t offset_ns;

	if (!text)
		return 0;
	if (parse_duration(text + (*text == '-'), &offset_ns, NULL) < 0)
		return timestamp_parse(text, wall_clock_ns(), ret_ns, err) < 0
		               ? error_set(err, -EINVAL,
		                           "'%s' is not a time; write 1.5s from the start, -1.5s from the "
		                           "end, 14:05 or RFC 3339",
		                           text)
		               : 0;
	offset_ns = *text == '-' ? saturating_add(duration_ns, -offset_ns) : offset_ns;
	*ret_ns = max(saturating_add(start_ns, offset_ns), INT64_C(1));
	return 0;
}

static int resolve(const struct selection_settings *settings, int64_t start_ns, int64_t duration_ns,
                   struct selection *selection, struct error *err)
{
	int r = resolve_time(settings->from, start_ns, duration_ns, &selection->from_ns, err);

	if (r == 0)
		r = resolve_time(settings->to, start_ns, duration_ns, &selection->to_ns, err);
	for (size_t i = 0; r == 0 && i < settings->matches.count; i++)
		r = selection_add_matcher(selection, settings->matches.items[i], err);
	return r;
}

int input_files_check(const struct selection_settings *settings, struct error *err)
{
	scoped_value(selection_done) struct selection selection = { 0 };

	if (settings->store)
		return error_set(err, -EINVAL, "give files or --store, not both");
	if (settings->type)
		return error_set(err, -EINVAL,
		                 "--type selects from a store; in a file, --sample-type picks the values");
	return resolve(settings, 0, 0, &selection, err);
}

static int cut(const struct profile *whole, const struct selection_settings *settings, struct profile **ret,
               struct error *err)
{
	scoped_value(selection_done) struct selection selection = { 0 };
	int r = resolve(settings, whole->time_ns, whole->duration_ns, &selection, err);

	if (r == 0)
		r = filter_samples(whole, &selection, ret, err);
	return r;
}

int input_file_read(const char *path, const struct selection_settings *settings, struct profile **ret,
                    int64_t *ret_offset_ns, struct error *err)
{
	scoped(profile_free) struct profile *whole = NULL;
	int r = pprof_read_file(path, &whole, err) ?: local_names_add(&whole, path, err);

	if (r != 0)
		return r;

	int64_t start_ns = whole->time_ns;
	if (!selection_settings_given(settings))
		*ret = take(whole);
	else if ((r = cut(whole, settings, ret, err)) != 0)
		return error_wrap(err, r, "%s", path);
	if (ret_offset_ns && __builtin_sub_overflow((*ret)->time_ns, start_ns, ret_offset_ns))
		*ret_offset_ns = 0;
	return 0;
}

static bool have_same_types(const struct profile *a, const struct profile *b)
{
	for (unsigned i = 0; i < a->type_count && i < b->type_count; i++)
		if (!text_equal(profile_string(a, a->types[i].type), profile_string(b, b->types[i].type)) ||
		    !text_equal(profile_string(a, a->types[i].unit), profile_string(b, b->types[i].unit)))
			return false;
	return a->type_count == b->type_count;
}

static int add_to_sum(struct profile **sum, const struct profile *profile, struct error *err)
{
	struct profile *common;

	if (have_same_types(*sum, profile))
		return profile_merge_into(*sum, profile, err);

	int r = profile_merge((const struct profile *[]){ *sum, profile }, 2, &common, err);
	if (r == 0) {
		profile_free(*sum);
		*sum = common;
	}
	return r;
}

int input_files_merge(const struct text_list *paths, const struct selection_settings *settings,
                      struct profile **ret, int64_t *ret_offset_ns, struct error *err)
{
	scoped(profile_free) struct profile *sum = NULL;
	int r = input_file_read(paths->items[0], settings, &sum, ret_offset_ns, err);

	for (size_t i = 1; r == 0 && i < paths->count; i++) {
		scoped(profile_free) struct profile *profile = NULL;

		r = input_file_read(paths->items[i], settings, &profile, NULL, err);
		if (r == 0 && (r = add_to_sum(&sum, profile, err)) < 0)
			return error_wrap(err, r, "%s", paths->items[i]);
	}
	if (r == 0)
		*ret = take(sum);
	return r;
}

void input_files_describe(const struct text_list *paths, struct buffer *out)
{
	buffer_append_text(out, paths->items[0]);
	if (paths->count > 1)
		buffer_printf(out, " and %zu more", paths->count - 1);
}
