/*
 * A folder of numbered pprof files, and metadata.csv with a line for each. A line is written after
 * its file, so the lines are the record from which an export resumes, however it ended.
 */
#pragma once

#include "base/map.h"
#include "store/reader.h"

struct export_folder {
	const char *path;
	int metadata_fd;
	uint64_t last_number;  /* of the files */
	int64_t last_sequence; /* on the last line; 0 if there is none */
	struct map exported;   /* the sequence numbers above `after` that earlier runs wrote */
};

/* Creates the folder, or reads what it holds. Start from `{ .metadata_fd = -1 }`. */
int export_folder_open(struct export_folder *folder, const char *path, int64_t after, struct error *err);
void export_folder_done(struct export_folder *folder);

int export_folder_add(struct export_folder *folder, const struct store_entry *entry,
                      const struct profile *profile, struct error *err);
