/* What the views of a report share. Only they include this. */
#pragma once

#include "base/json_writer.h"
#include "view/report.h"
#include "view/text_table.h"

struct report {
	const struct profile *profile;
	const struct report_options *options;
	struct measure measure;
	struct tally whole; /* what shares are of */
	struct terminal terminal;
	struct json_writer *json; /* within the report's object; NULL for text */
};

int report_overview(const struct report *report, struct error *err);
int report_table(const struct report *report, struct error *err);
int report_tree(const struct report *report, struct error *err);
int report_call_tree(const struct report *report, struct error *err); /* only for a text about calls */
int report_flame(const struct report *report, struct error *err);
int report_callers(const struct report *report, struct error *err);
int report_source(const struct report *report, struct error *err);

bool report_is_of_calls(const struct report *report);

/* "Self", or "Calls" where that is what it means. */
const char *report_self_title(const struct report *report);

/* --limit, or else `usual` for text and no limit for JSON. */
size_t report_limit(const struct report *report, size_t usual);

/* A table or an array of the first `limit` rows, and word of the others. A `title` leaves Self out. */
int report_rows(const struct report *report, const struct groups *groups, const struct ranking *ranking,
                size_t limit, const char *title, struct error *err);

/* The members KEY, KEYShare and KEYMargin. */
void report_json_tally(const struct report *report, const char *key, struct tally tally);

/* Fails as report_begin_subjects() would if the subject names nothing, and prints nothing. */
int report_check_subject(const struct report *report, struct error *err);

/* Ranks the profile by `groups`, keeps the rows that the subject names, and opens the array of them. */
int report_begin_subjects(const struct report *report, struct groups *groups, struct ranking *subjects,
                          size_t *ret_hidden, struct error *err);

/* The heading of one of those rows; in JSON, the start of its object. */
void report_begin_subject(const struct report *report, const struct group *group,
                          const struct ranking_row *row);
void report_end_subjects(const struct report *report, size_t hidden);
