#include "process/mapped_file.h"

#include "base/hash.h"
#include "base/text.h"

size_t undeleted_length(const char *path)
{
	static const char mark[] = " (deleted)";

	return strlen(path) - (text_ends_with(path, mark) ? sizeof(mark) - 1 : 0);
}

bool mapping_is_anonymous(struct file_identity identity, const char *path)
{
	if (!identity.inode)
		return !text_equal(path, VDSO_PATH);
	return text_after(path, "/anon_hugepage") || text_after(path, "/dev/zero") ||
	       text_after(path, "/SYSV") || text_after(path, "/memfd:doublemapper"); /* .NET's JIT code */
}

struct mapped_file *mapped_file_new(struct file_identity identity, const char *path)
{
	size_t length = undeleted_length(path);
	struct mapped_file *file = calloc(1, sizeof(*file) + length + 1);

	if (!file)
		return NULL;
	file->references = 1;
	file->identity = identity;
	file->key = hash_bytes(&identity, sizeof(identity)) ^ hash_bytes(path, length);
	memcpy(file->path, path, length);
	return file;
}

struct mapped_file *mapped_file_new_copy(const struct mapped_file *original, uint64_t image_start)
{
	struct mapped_file *file = mapped_file_new(original->identity, original->path);

	if (file) {
		file->copy = COPY_SUSPECTED;
		file->image_start = image_start;
	}
	return file;
}

struct mapped_file *mapped_file_share(struct map *shared, struct mapped_file *file)
{
	if (!file || file->copy != COPY_NONE)
		return file;

	struct mapped_file *known = map_get(shared, file->key);
	if (known) {
		mapped_file_ref(known);
		mapped_file_unref(file);
		return known;
	}
	return map_put(shared, file->key, file) == 0 ? mapped_file_ref(file) : file;
}

static bool drop_if_unused(void *value, void *context)
{
	struct mapped_file *file = value;

	if (file->references > 1)
		return false;
	mapped_file_unref(file);
	return true;
}

void mapped_files_drop_unused(struct map *shared)
{
	map_remove_if(shared, drop_if_unused, NULL);
}

struct mapped_file *mapped_file_ref(struct mapped_file *file)
{
	if (file)
		file->references++;
	return file;
}

void mapped_file_unref(struct mapped_file *file)
{
	if (file && --file->references == 0)
		free(file);
}
