#include "process/startup_files.h"

#include <fcntl.h>
#include <limits.h>

#include "base/arith.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/text.h"
#include "object/machine.h"
#include "object/segments.h"

#define DEFAULT_PATH "/bin:/usr/bin"
#define DEFAULT_LIBRARY_PATH                                                                                 \
	"/lib/" MACHINE_GNU_NAME "-linux-gnu:/usr/lib/" MACHINE_GNU_NAME "-linux-gnu:"                       \
	"/lib64:/usr/lib64:/lib:/usr/lib:/usr/local/lib:/lib/" MACHINE_GNU_NAME "-linux-musl"
#define LIBRARY_CACHE "/etc/ld.so.cache"
#define MAX_CACHE_BYTES (16 * MIB)
#define MAX_IMPORT_BYTES MIB

enum {
	MAX_STARTUP_FILES = 512,
	MAX_DYNAMIC_ENTRIES = 1024,
	MAX_SCRIPT_LINE_BYTES = 256,
};

struct image {
	int fd;
	struct file_source file;
	struct elf_headers headers;
	struct segments segments;
	Elf64_Dyn dynamic[MAX_DYNAMIC_ENTRIES];
	size_t dynamic_count;
	uint64_t texts_offset, texts_size;
};

static void image_done(struct image *image)
{
	close_fd(&image->fd);
	elf_headers_done(&image->headers);
	segments_done(&image->segments);
}

static bool image_open(struct image *image, const char *path)
{
	if ((image->fd = open_regular_at(AT_FDCWD, path)) < 0)
		return false;
	image->file = file_source_of(image->fd, 0, file_stamp_of(image->fd).size);
	if (elf_headers_read(&image->headers, &image->file.source, NULL) < 0 || image->headers.is_32_bit ||
	    segments_init(&image->segments, &image->headers, image->file.source.size) < 0)
		return false;

	const Elf64_Phdr *dynamic = elf_headers_segment(&image->headers, PT_DYNAMIC);
	size_t count = dynamic ? min(dynamic->p_filesz / sizeof(Elf64_Dyn), COUNT_OF(image->dynamic)) : 0;
	if (count &&
	    read_exactly_at(image->fd, image->dynamic, count * sizeof(Elf64_Dyn), dynamic->p_offset) < 0)
		count = 0;
	for (const Elf64_Dyn *entry = image->dynamic; image->dynamic_count < count && entry->d_tag; entry++) {
		if (entry->d_tag == DT_STRTAB)
			image->texts_offset = segments_rest(&image->segments, entry->d_un.d_ptr).offset;
		if (entry->d_tag == DT_STRSZ)
			image->texts_size = entry->d_un.d_val;
		image->dynamic_count++;
	}
	return true;
}

static void read_text(int fd, uint64_t offset, char *out, size_t capacity)
{
	ssize_t size = pread(fd, out, capacity - 1, (off_t)offset);

	out[max(size, 0)] = '\0';
}

/* A static program imports nothing, and Go makes its own system calls. */
static bool may_import(const struct image *image, const char *const *signs, size_t sign_count)
{
	bool is_static = true;

	for (size_t i = 0; i < image->dynamic_count; i++)
		is_static &= image->dynamic[i].d_tag != DT_NEEDED;

	scoped(free) char *texts =
		is_static || image->texts_size > MAX_IMPORT_BYTES ? NULL : malloc(image->texts_size + 1);
	if (!texts || read_exactly_at(image->fd, texts, image->texts_size, image->texts_offset) < 0)
		return true;
	for (struct cursor rest = cursor_over(texts, image->texts_size); rest.left;) {
		const char *name = cursor_text(&rest);

		for (size_t i = 0; i < sign_count; i++)
			if (strstr(name, signs[i]) && !strstr(name, "system_error"))
				return true;
	}
	return false;
}

static bool may_start_processes(const struct image *image)
{
	static const char *const signs[] = { "fork",  "spawn",  "system",  "popen",
		                             "clone", "daemon", "syscall", "_cgo" };

	return may_import(image, signs, COUNT_OF(signs));
}

/* The C and C++ libraries have all the means, but use them only when they are asked to. */
static bool may_bring_code(const struct image *image, const char *path)
{
	static const char *const standard[] = { "libc.so", "libc-2.", "ld-", "libstdc++.", "libc++." };
	static const char *const signs[] = { "execv",   "execl",  "spawn",   "system", "popen",
		                             "wordexp", "dlopen", "dlmopen", "_cgo" };

	for (size_t i = 0; i < COUNT_OF(standard); i++)
		if (text_after(path_base_name(path), standard[i]))
			return false;
	return may_import(image, signs, COUNT_OF(signs));
}

void startup_files_done(struct startup_files *files)
{
	array_each(file, files)
		free(file->path);
	array_done(files);
}

/* Returns whether it is an ELF file for this machine. */
static bool add_file(struct startup_files *files, const char *path, bool is_library)
{
	scoped_value(image_done) struct image image = { .fd = -1 };
	scoped(free) char *real = realpath(path, NULL);

	array_each(file, files) {
		if (real && text_equal(file->path, real)) {
			file->is_library &= is_library;
			return true;
		}
	}
	if (!real || !image_open(&image, real))
		return false;
	if (files->count < MAX_STARTUP_FILES &&
	    array_push(files, (struct startup_file){ real, is_library, may_start_processes(&image),
	                                             may_bring_code(&image, real) }) == 0)
		real = NULL;
	return true;
}

/* $ORIGIN stands for the folder of the file `user`. */
static bool add_from_folders(struct startup_files *files, const char *name, const char *folders,
                             const char *user)
{
	scoped(free) char *list = strdup(folders ?: "");
	char path[PATH_MAX], *rest = list;

	for (const char *folder; (folder = strsep(&rest, ":"));) {
		const char *below = text_after(folder, "$ORIGIN") ?: text_after(folder, "${ORIGIN}");

		snprintf(path, sizeof(path), "%.*s%s/%s", below ? (int)(path_base_name(user) - user) : 0,
		         user, below ?: folder, name);
		if (*folder && add_file(files, path, true))
			return true;
	}
	return false;
}

/* The cache holds each library's path as plain text. The loader picks one by the CPU; we take them all. */
static bool add_from_cache(struct startup_files *files, const char *name)
{
	scoped_value(buffer_done) struct buffer cache = { 0 };
	bool any = false;

	(void)read_file_at(AT_FDCWD, LIBRARY_CACHE, MAX_CACHE_BYTES, &cache);
	for (struct cursor rest = cursor_over(cache.bytes, cache.size); rest.left;) {
		const char *path = cursor_text(&rest);

		if (path[0] == '/' && text_equal(path_base_name(path), name))
			any |= add_file(files, path, true);
	}
	return any;
}

struct search_paths {
	char inherited[PATH_MAX]; /* the program's DT_RPATH */
	char own[PATH_MAX];
	bool own_comes_first;
	const char *program, *user;
};

static void add_library(struct startup_files *files, const char *name, const struct search_paths *paths)
{
	if (strchr(name, '/'))
		add_file(files, name, true);
	else if (!(paths->own_comes_first && add_from_folders(files, name, paths->own, paths->user)) &&
	         !add_from_folders(files, name, paths->inherited, paths->program) &&
	         !add_from_folders(files, name, getenv("LD_LIBRARY_PATH"), paths->program) &&
	         !add_from_folders(files, name, paths->own, paths->user) && !add_from_cache(files, name))
		add_from_folders(files, name, DEFAULT_LIBRARY_PATH, "");
}

static void add_needs(struct startup_files *files, const char *user, struct search_paths *paths)
{
	scoped_value(image_done) struct image image = { .fd = -1 };
	char name[PATH_MAX];

	if (!image_open(&image, user))
		return;
	paths->user = user;
	paths->own[0] = '\0';
	for (const Elf64_Dyn *entry = image.dynamic; entry < image.dynamic + image.dynamic_count; entry++) {
		if (entry->d_tag != DT_RPATH && entry->d_tag != DT_RUNPATH)
			continue;
		read_text(image.fd, image.texts_offset + entry->d_un.d_val, paths->own, sizeof(paths->own));
		paths->own_comes_first = entry->d_tag == DT_RPATH;
		if (paths->own_comes_first && user == paths->program)
			memcpy(paths->inherited, paths->own, sizeof(paths->own));
	}
	for (const Elf64_Dyn *entry = image.dynamic; entry < image.dynamic + image.dynamic_count; entry++) {
		if (entry->d_tag != DT_NEEDED)
			continue;
		read_text(image.fd, image.texts_offset + entry->d_un.d_val, name, sizeof(name));
		add_library(files, name, paths);
	}

	/* musl's loader is its C library. */
	const Elf64_Phdr *loader = elf_headers_segment(&image.headers, PT_INTERP);
	if (loader) {
		read_text(image.fd, loader->p_offset, name, sizeof(name));
		add_file(files, name, true);
	}
}

static bool add_with_libraries(struct startup_files *files, const char *path)
{
	size_t first = files->count;

	if (!add_file(files, path, false))
		return false;
	if (files->count == first)
		return true;

	struct search_paths paths = { .program = files->items[first].path, .user = "" };
	scoped(free) char *preloads = strdup(getenv("LD_PRELOAD") ?: "");
	for (char *rest = preloads, *name; (name = strsep(&rest, ": "));)
		if (*name)
			add_library(files, name, &paths);
	for (size_t i = first; i < files->count; i++)
		add_needs(files, files->items[i].path, &paths);
	return true;
}

static bool find_program(const char *name, char path[PATH_MAX])
{
	scoped(free) char *folders = strdup(getenv("PATH") ?: DEFAULT_PATH);

	snprintf(path, PATH_MAX, "%s", name);
	if (strchr(name, '/'))
		return true;
	for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
		snprintf(path, PATH_MAX, "%s/%s", *folder ? folder : ".", name);
		if (access(path, X_OK) == 0)
			return true;
	}
	return false;
}

bool startup_files_add_program(struct startup_files *files, const char *name)
{
	char path[PATH_MAX];

	return find_program(name, path) && add_with_libraries(files, path);
}

void startup_files_find(char *const *command, struct startup_files *files)
{
	char path[PATH_MAX], line[MAX_SCRIPT_LINE_BYTES], *rest;

	if (!find_program(command[0], path) || add_with_libraries(files, path))
		return;

	scoped(close) int fd = open_regular_at(AT_FDCWD, path);
	read_text(fd, 0, line, sizeof(line));
	line[strcspn(line, "\n")] = '\0';

	/* The second word is the program in "#!/usr/bin/env python3". */
	const char *word = text_after(line, "#!") ? strtok_r(line + 2, " \t", &rest) : NULL;
	for (; word; word = strtok_r(NULL, " \t", &rest))
		startup_files_add_program(files, word);
}
