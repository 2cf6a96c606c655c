/* Small profiles, stores made of them, and text to compare them by. */
#pragma once

#include "store/reader.h"
#include "store/writer.h"

/* 2026-04-22T20:00:00Z */
#define HISTORY_START_NS (INT64_C(1776888000) * SECOND_NS)
#define HISTORY_INTERVAL_NS (10 * SECOND_NS)
#define HISTORY_PERIOD_NS INT64_C(52631578)
#define FOREVER_NS (100 * 365 * DAY_NS)

struct profile_batch *batch_at(int64_t time_ns);

/* Adds an empty CPU profile, and returns its entry. */
struct labelled_profile *batch_add(struct profile_batch *batch, const char *service, uint32_t pid);

/* `stack` is "root;caller;leaf". The sample gets the labels pid, tid and thread. */
void add_stack(struct profile *profile, const char *stack, int64_t count, uint32_t pid, uint32_t tid,
               const char *thread);

/* Has one of everything that a profile can hold. */
struct profile *profile_with_everything(uint64_t program_start);

/* All of a profile as sorted lines, which do not depend on its IDs. The caller frees them. */
char *profile_as_text(const struct profile *profile);
