/* Tells the user why a profile of a Go program is empty or less than whole, and what to do. */
#pragma once

#include "pipeline/sources/go/reader.h"

/* For a Go program whose reader has failed for good. */
void go_notice_failure(const struct go_reader *reader);

void go_notice_limit(const char *comm, enum go_type type);
void go_notice_rate(const char *comm, enum go_type type, enum go_rate_state state);

/* `comm` is of the last program that was looked at, or "", and `result` what its reader came to. */
void go_notice_no_program(unsigned types, const char *comm, int result);
