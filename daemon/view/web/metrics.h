/* Prometheus's text format. A metric whose name ends in _total is a counter, and any other a gauge. */
#pragma once

#include "base/buffer.h"

struct metric {
	struct buffer *out;
	const char *name;
};

/* Names and values in turn. A label whose value is NULL is left out. */
#define METRIC_LABELS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Writes the help and the type. All of the metric's values must follow before the next one begins. */
struct metric metric_begin(struct buffer *out, const char *name, const char *help);

/* `labels` may be NULL. */
void metric_add(const struct metric *metric, double value, const char *const *labels);
void metric_add_count(const struct metric *metric, uint64_t count, const char *const *labels);

/* A whole metric with one value and no labels. */
void metric_append(struct buffer *out, const char *name, double value, const char *help);
void metric_count(struct buffer *out, const char *name, uint64_t count, const char *help);

/* The CPU time and the resident memory of this process, under their usual names. */
void metrics_append_process(struct buffer *out);
