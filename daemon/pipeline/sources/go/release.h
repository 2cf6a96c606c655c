/* What differs between the releases of Go whose records can be read. */
#pragma once

#include <stdbool.h>

#include "go_thread.h"

#define GO_KNOWN_RELEASES "1.18 to 1.26"

struct go_layout {
	/* Offsets in runtime.g. Its stack's bounds come first, and each saved SP is followed by the PC. */
	unsigned saved_sp, saved_link, syscall_sp, status, start_pc, labels;
	enum go_label_form label_form;
	bool scales_mutex_late; /* the records hold the sampled waits alone */
};

/* For Go 1.`release`. Returns false if that is not known. */
bool go_layout_of(unsigned release, struct go_layout *ret);
