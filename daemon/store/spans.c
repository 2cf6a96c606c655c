#include "store/spans.h"

#include <string.h>

#include "base/arith.h"

struct span span_overlap(struct span a, struct span b)
{
	return (struct span){ max(a.first, b.first), min(a.past, b.past) };
}

static int split(struct spans *spans, size_t index, struct span hole)
{
	if (array_reserve(spans, spans->count + 1) < 0)
		return -ENOMEM;

	struct span *span = &spans->items[index];
	memmove(span + 1, span, (spans->count++ - index) * sizeof(*span));
	span[0].past = hole.first;
	span[1].first = hole.past;
	return 0;
}

int spans_remove(struct spans *spans, struct span gone)
{
	size_t kept = 0;

	if (span_is_empty(gone))
		return 0;
	array_each(span, spans)
		if (span->first < gone.first && gone.past < span->past)
			return split(spans, span - spans->items, gone);
	array_each(span, spans) {
		if (span->first < gone.first)
			span->past = min(span->past, gone.first);
		else
			span->first = max(span->first, gone.past);
		if (!span_is_empty(*span))
			spans->items[kept++] = *span;
	}
	spans->count = kept;
	return 0;
}

struct span spans_first_in(const struct spans *spans, struct span bounds)
{
	array_each(span, spans)
		if (!span_is_empty(span_overlap(*span, bounds)))
			return span_overlap(*span, bounds);
	return (struct span){ 0 };
}

struct span spans_last_in(const struct spans *spans, struct span bounds)
{
	for (size_t i = spans->count; i--;)
		if (!span_is_empty(span_overlap(spans->items[i], bounds)))
			return span_overlap(spans->items[i], bounds);
	return (struct span){ 0 };
}

int64_t spans_count_in(const struct spans *spans, struct span bounds)
{
	int64_t count = 0;

	array_each(span, spans) {
		struct span common = span_overlap(*span, bounds);

		count += span_is_empty(common) ? 0 : common.past - common.first;
	}
	return count;
}
