/* Fetches missing debug files in the background, one at a time, and remembers what it has tried. */
#pragma once

#include "symbol/elf_file.h"
#include "symbol/symbolizer.h"

struct downloads;

/* Sets `*ret` to NULL if the options name no server. Downloads end when `stop_fd` is readable. */
int downloads_new(const struct symbolizer_options *options, int stop_fd, struct downloads **ret,
                  struct error *err);

/* Make `stop_fd` readable first. */
void downloads_free(struct downloads *downloads);

const char *downloads_dir(const struct downloads *downloads);

/*
 * Sends for a file unless that was tried lately, and never waits. Returns whether a search that began at
 * `searched_ns` is worth repeating: the file is on its way, or has arrived since.
 */
bool downloads_want(struct downloads *downloads, const struct build_id *id, int64_t searched_ns);
