#include "label/go_labels.h"

#include <stdio.h>

#include "base/arith.h"

#define CLASH_PREFIX "go_"

/* The offset of `labels` in runtime.g, and what runtime/pprof.labelMap is. */
static const struct layout {
	unsigned first_release, last_release;
	unsigned offset;
	enum go_label_form form;
} layouts[] = {
	{ 18, 20, 360, GO_LABELS_IN_MAP },   { 21, 22, 344, GO_LABELS_IN_MAP },
	{ 23, 23, 352, GO_LABELS_IN_MAP },   { 24, 24, 352, GO_LABELS_IN_SLICE },
	{ 25, 25, 344, GO_LABELS_IN_SLICE }, { 26, 26, 352, GO_LABELS_IN_SLICE },
};

static const struct layout *layout_of(unsigned release)
{
	for (size_t i = 0; i < COUNT_OF(layouts); i++)
		if (layouts[i].first_release <= release && release <= layouts[i].last_release)
			return &layouts[i];
	return NULL;
}

bool go_labels_are_known(unsigned release)
{
	return layout_of(release);
}

unsigned go_labels_place(unsigned release, enum go_label_form *ret_form)
{
	const struct layout *layout = layout_of(release);

	*ret_form = layout ? layout->form : GO_LABELS_NONE;
	return layout ? layout->offset : 0;
}

struct cursor go_labels_of(const struct go_thread *thread, unsigned release)
{
	const struct layout *layout = layout_of(release);
	bool fits = layout && layout->offset == thread->labels_offset && layout->form == thread->label_form;

	return cursor_over(thread->labels, fits ? thread->label_bytes : 0);
}

/* Returns 0 for an empty text, which pprof cannot tell from none. */
static uint32_t add_text(struct profile *profile, const char *prefix, struct cursor text)
{
	char terminated[sizeof(CLASH_PREFIX) + GO_MAX_LABEL_TEXT_BYTES];

	if (!text.left)
		return 0;
	snprintf(terminated, sizeof(terminated), "%s%.*s", prefix, (int)text.left, (const char *)text.next);
	return profile_add_string(profile, terminated);
}

static bool is_taken(const struct profile_label *labels, size_t count, uint32_t key)
{
	for (size_t i = 0; i < count; i++)
		if (labels[i].key == key)
			return true;
	return false;
}

size_t go_labels_append(struct cursor encoded, struct profile *profile, struct profile_label *labels,
                        size_t count)
{
	for (size_t i = 0; i < GO_MAX_LABELS && encoded.left; i++) {
		uint8_t key_size = cursor_u8(&encoded);
		uint8_t value_size = cursor_u8(&encoded);
		struct cursor key = cursor_split(&encoded, key_size);
		struct cursor value = cursor_split(&encoded, value_size);
		struct profile_label label = { add_text(profile, "", key), add_text(profile, "", value) };

		if (is_taken(labels, count, label.key))
			label.key = add_text(profile, CLASH_PREFIX, key);
		if (label.key && label.text && !is_taken(labels, count, label.key))
			labels[count++] = label;
	}
	return count;
}
