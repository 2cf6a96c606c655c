#include "pipeline/sources/go/release.h"

#include "base/arith.h"
#include "label/go_labels.h"

enum {
	SAVED_SP_AT = 56,
	START_PC_TO_LABELS = 48,
	LAST_WITH_LATE_SCALING = 19,
};

static const struct {
	unsigned first_release, last_release;
	unsigned saved_link, syscall_sp, status;
} rows[] = {
	{ 18, 22, 96, 112, 144 },
	{ 23, 24, 96, 112, 152 },
	{ 25, 26, 88, 104, 144 },
};

bool go_layout_of(unsigned release, struct go_layout *ret)
{
	enum go_label_form form;
	unsigned labels = go_labels_place(release, &form);

	for (size_t i = 0; labels && i < COUNT_OF(rows); i++) {
		if (release < rows[i].first_release || release > rows[i].last_release)
			continue;
		*ret = (struct go_layout){
			.saved_sp = SAVED_SP_AT,
			.saved_link = rows[i].saved_link,
			.syscall_sp = rows[i].syscall_sp,
			.status = rows[i].status,
			.start_pc = labels - START_PC_TO_LABELS,
			.labels = labels,
			.label_form = form,
			.scales_mutex_late = release <= LAST_WITH_LATE_SCALING,
		};
		return true;
	}
	return false;
}
