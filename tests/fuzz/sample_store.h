/* A small store with one of everything, in the scratch directory, and requests to it. */
#pragma once

#include "store/reader.h"

/* Returns its directory. */
const char *sample_store_create(void);

/* Answers "PATH?QUERY" as the server would, and requires that what claims to be JSON or pprof is that. */
void sample_store_request(struct store_reader *reader, const char *address);
