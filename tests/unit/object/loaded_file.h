/* An ELF file in memory, with its object, for tests to read or to damage. */
#pragma once

#include "base/buffer.h"
#include "object/object.h"

struct loaded_file {
	struct buffer contents;
	struct memory_source memory;
	struct object *object;
};

/* Fails the test if the file cannot be read or is no object. */
void loaded_file_init(struct loaded_file *file, const char *path);
void loaded_file_done(struct loaded_file *file);

/* Makes the object anew from the contents as they now are. Returns what object_new() does. */
int loaded_file_reload(struct loaded_file *file);
