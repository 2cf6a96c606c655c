/* What `go version -m` prints about a program built by Go 1.18 or later. */
#pragma once

#include "object/go_image.h"

/* Texts are printable, and "" where the program does not say. */
struct go_build_info {
	char toolchain[48]; /* "go1.21.3" */
	unsigned release;   /* 21, or 0 for a development toolchain */
	char module[256];   /* the main module's path */
	char version[96];   /* the main module's, or else the start of its VCS revision */
};

/* Blocks. Returns -ENOENT if there is none, and -ENOTSUP if it is in the form of an older Go. */
int go_build_info_read(const struct go_image *image, struct go_build_info *ret);
