/* /metrics, in Prometheus's text format. Anyone may read it, so it names no process. */
#pragma once

#include "base/buffer.h"
#include "store/writer.h"

/* `writer` may be NULL. */
void metrics_append(struct store_writer *writer, struct buffer *out);
