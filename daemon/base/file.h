/* Whole reads and writes, and wary opens. All return a negative errno on failure. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"

/* Exactly `size` bytes, or -ERANGE if the file ends first. */
int read_exactly_at(int fd, void *bytes, size_t size, uint64_t offset);
int write_all(int fd, const void *bytes, size_t size);

/* Appends all that is left to read. Past `limit` bytes: -EFBIG, with the first `limit` appended. */
int read_to_end(int fd, size_t limit, struct buffer *out);
int read_file_at(int dir_fd, const char *path, size_t limit, struct buffer *out);

/*
 * Opens someone else's file for reading and returns the descriptor. Anything but a regular file is
 * refused with -ENODEV before it is opened, as opening a device or a FIFO has effects of its own.
 */
int open_regular_at(int dir_fd, const char *path);

/* The same, with the path and its symbolic links resolved as if `root_fd` were the root. */
int open_regular_in_root(int root_fd, const char *path);

/* What tells one content of a file from another, short of reading it. All zeros: no file. */
struct file_stamp {
	uint64_t device, inode, size, modified_ns;
};

struct file_stamp file_stamp_of(int fd);
bool file_stamp_equal(struct file_stamp a, struct file_stamp b);

/* Whether only this kernel changes the file's file system, so that what it has in memory is current. */
bool file_is_local(int fd);

struct file_glance {
	struct file_stamp stamp;
	int64_t changed_ns;
	bool has_name;
};

/*
 * What the kernel has in memory of a local file; zeros after a failure. fstat() could wait even there, since
 * the layers of an overlay may be on FUSE or NFS.
 */
struct file_glance file_glance_at(int fd);
