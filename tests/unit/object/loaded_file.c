#include "loaded_file.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/file.h"
#include "unit.h"

int loaded_file_reload(struct loaded_file *file)
{
	scoped(close) int fd = memfd_create("object", MFD_CLOEXEC);

	assert_int_equal(write_all(fd, file->contents.bytes, file->contents.size), 0);
	object_free(take(file->object));
	file->memory = memory_source_of(file->contents.bytes, file->contents.size);
	return object_new(fd, 0, &file->object, NULL);
}

void loaded_file_init(struct loaded_file *file, const char *path)
{
	*file = (struct loaded_file){ 0 };
	if (read_file_at(AT_FDCWD, path, GIB, &file->contents) < 0)
		fail_msg("cannot read %s", path);
	assert_int_equal(loaded_file_reload(file), 0);
}

void loaded_file_done(struct loaded_file *file)
{
	object_free(take(file->object));
	buffer_done(&file->contents);
}
