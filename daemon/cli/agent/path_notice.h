/*
 * Tells cheaply that a file cannot have changed, where the kernel can vouch for that: on a local file system,
 * with no symbolic link that leads out of the file's folder. It never wakes anybody.
 */
#pragma once

#include <stdbool.h>

/* Returns a descriptor, or -1. */
int path_notice_open(void);

/* Call it before each reading of the file. May block. Returns whether the next change will be noticed. */
bool path_notice_arm(int fd, const char *path);

/* Whether anything has happened since the last call. Does not block. */
bool path_notice_take(int fd);
