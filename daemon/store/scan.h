/* The one walk over a store that every query is built on. */
#pragma once

#include "store/body.h"
#include "store/dictionary.h"
#include "store/reader.h"
#include "store/series.h"

struct store_reader {
	struct database db;
	int64_t identity;
	struct block_codec codec;
	struct map series;            /* struct known_series, by ID */
	struct dictionary dictionary; /* of the segment that was last read */
	uint64_t scans;

	/* Of the record that is being visited. */
	struct buffer plain;
	struct body body;
};

void reader_forget_series(struct store_reader *reader);

/* A profile, or a roll-up of several, that may hold selected samples. Valid during its visit. */
struct record {
	int64_t segment;
	int64_t segment_start_ns, segment_end_ns; /* none of its profiles lies outside */
	int64_t sequence, interval;               /* 0 for a roll-up */
	const struct series *series;
	uint32_t pid;
	int64_t process_start_ns, period;

	/* Private. */
	sqlite3_stmt *row;
	uint64_t sample_matchers; /* a bit for each matcher that only the samples can answer */
	bool has_body;
};

/* The time and the selected totals of one profile. */
struct record_point {
	int64_t time_ns, duration_ns;
	int64_t totals[PROFILE_MAX_VALUES];
};

enum rollup_use {
	ROLLUPS_NEVER,
	ROLLUPS_FOR_SAMPLES, /* a roll-up's points then have right times, but totals of all its samples */
	ROLLUPS_FOR_LABELS,  /* the same, for a visitor that seldom reads a body */
	ROLLUPS_FOR_POINTS,
};

enum {
	SCAN_STOP = 1
};

struct scan {
	struct store_reader *reader;
	const struct selection *selection;     /* may be NULL */
	int64_t first_sequence, last_sequence; /* 0 leaves that side open; only without roll-ups */
	enum rollup_use rollups;
	const struct kept_labels
		*kept; /* sample labels that a roll-up must not have forgotten; may be NULL */

	/* Returns 0, SCAN_STOP or an error. -EBADMSG skips the record, which is counted and logged. */
	int (*visit)(struct scan *scan, struct record *record, struct error *err);
	void *context;

	uint64_t damaged;

	/* Private. */
	bool has_strings, has_frames;
	struct intern unrolled; /* the processes of this segment whose roll-up cannot answer */
};

/* Without roll-ups, records come in the order of their sequence numbers. Returns 0 or an error. */
int scan_run(struct scan *scan, struct error *err);

/*
 * Decodes the record into the reader's `body`, with its unselected groups marked and its labels
 * checked against the dictionary. Returns whether any group is selected.
 */
int record_read_body(struct scan *scan, struct record *record, struct error *err);

/* Loads the rest of the reader's dictionary. */
int record_read_frames(struct scan *scan, const struct record *record, struct error *err);

/* Returns whether the record has a selected sample. Reads the body only if it takes that. */
int record_is_selected(struct scan *scan, struct record *record, struct error *err);

/* Calls `add` for each profile in the record. */
int record_each_point(struct scan *scan, struct record *record,
                      void (*add)(const struct record_point *point, void *context), void *context,
                      struct error *err);

/* Of a profile. */
int record_to_entry(struct scan *scan, struct record *record, struct store_entry *ret, struct error *err);

/* For both queries of a scan. A roll-up has its timeline in the place of totals, and zeros for the rest. */
enum record_column {
	COLUMN_SERIES,
	COLUMN_PID,
	COLUMN_PROCESS_START,
	COLUMN_PERIOD,
	COLUMN_TOTALS,
	COLUMN_BODY,
	COLUMN_SEQUENCE,
	COLUMN_INTERVAL,
	COLUMN_TIME,
	COLUMN_DURATION,
};

bool kept_labels_have(const struct kept_labels *kept, const char *key);

/* A label's value as matchers see it. `digits` is used for a number. */
const char *stored_label_value(const struct dictionary *dictionary, const struct stored_label *label,
                               char digits[24]);
