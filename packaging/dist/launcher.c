/*
 * The tarball's bin/everprof, a static program. It starts lib/everprof on the loader and the libraries
 * beside that, wherever the folder is.
 *
 * It maps the loader into its own process, as the kernel would, instead of calling exec. The process then
 * keeps its name and command line, and /proc/self/exe stays a program that starts everprof, which is how
 * the symbol child is made. The loader gets an empty environment, so that LD_PRELOAD and the like reach
 * the profiled command and not us.
 */
#include <elf.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "handover.h"
#include "loader.h"

#define REMEDY "unpack the whole tarball on a file system that allows programs, and link to bin/everprof"

enum {
	EXIT_OWN_FAILURE = 125,
	MAX_SEGMENTS = 32,
	MAX_EXTRA_WORDS = 256, /* the loader's options and the auxiliary vector */
};

struct loader {
	Elf64_Ehdr header;
	Elf64_Phdr segments[MAX_SEGMENTS];
	char *base;
};

static _Noreturn void fail(const char *path)
{
	errx(EXIT_OWN_FAILURE, "cannot load %s: %s; " REMEDY, path, strerror(errno));
}

static void find_in_lib(const char *name, char path[PATH_MAX])
{
	char top[PATH_MAX] = "";

	if (readlink("/proc/self/exe", top, sizeof(top) - 1) < 0)
		errx(EXIT_OWN_FAILURE, "cannot read /proc/self/exe: %s; mount /proc", strerror(errno));
	for (int level = 0; level < 2 && strchr(top, '/'); level++)
		*strrchr(top, '/') = '\0';
	errno = ENAMETOOLONG;
	if (snprintf(path, PATH_MAX, "%s/lib/%s", top, name) >= PATH_MAX || access(path, R_OK) < 0)
		fail(path);
}

static int read_headers(int fd, struct loader *loader)
{
	const Elf64_Ehdr *header = &loader->header;

	errno = ENOEXEC;
	if (read(fd, &loader->header, sizeof(*header)) != sizeof(*header) ||
	    memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_phnum > MAX_SEGMENTS)
		return -1;

	ssize_t size = header->e_phnum * sizeof(Elf64_Phdr);
	return pread(fd, loader->segments, size, header->e_phoff) == size ? 0 : -1;
}

/* The pages past the file's part are already there, and zero. */
static int map_segment(int fd, char *base, const Elf64_Phdr *segment)
{
	size_t page_bytes = getpagesize();
	size_t lead = segment->p_vaddr % page_bytes, file_end = segment->p_vaddr + segment->p_filesz;
	int protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
	                 (segment->p_flags & PF_X ? PROT_EXEC : 0);

	if (mmap(base + segment->p_vaddr - lead, lead + segment->p_filesz, protection,
	         MAP_PRIVATE | MAP_FIXED, fd, segment->p_offset - lead) == MAP_FAILED)
		return -1;
	if (segment->p_memsz > segment->p_filesz)
		memset(base + file_end, 0, -file_end % page_bytes);
	return 0;
}

static void map_loader(const char *path, struct loader *loader)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	size_t span = 0;

	if (fd < 0 || read_headers(fd, loader) < 0)
		fail(path);

	const Elf64_Phdr *end = loader->segments + loader->header.e_phnum;
	for (const Elf64_Phdr *segment = loader->segments; segment < end; segment++)
		if (segment->p_type == PT_LOAD)
			span = segment->p_vaddr + segment->p_memsz;
	loader->base = mmap(NULL, span, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (loader->base == MAP_FAILED)
		fail(path);
	for (const Elf64_Phdr *segment = loader->segments; segment < end; segment++)
		if (segment->p_type == PT_LOAD && map_segment(fd, loader->base, segment) < 0)
			fail(path);
	close(fd);
}

/* What the kernel would have said if it had started the loader itself. */
static uintptr_t auxiliary_value(const Elf64_auxv_t *entry, const struct loader *loader)
{
	switch (entry->a_type) {
	case AT_PHDR:
		return (uintptr_t)loader->base + loader->header.e_phoff;
	case AT_PHNUM:
		return loader->header.e_phnum;
	case AT_ENTRY:
		return (uintptr_t)loader->base + loader->header.e_entry;
	default:
		return entry->a_un.a_val;
	}
}

/* The kernel's vector follows the environment. */
static void write_auxiliary_vector(uintptr_t *next, char **environment, const struct loader *loader)
{
	char **end = environment;

	while (*end)
		end++;
	*next++ = AT_REAL_ENVIRONMENT;
	*next++ = (uintptr_t)environment;
	for (const Elf64_auxv_t *entry = (const void *)(end + 1); entry->a_type != AT_NULL; entry++) {
		*next++ = entry->a_type;
		*next++ = auxiliary_value(entry, loader);
	}
	next[0] = next[1] = AT_NULL;
}

static _Noreturn void enter(const struct loader *loader, char *const *options, int argc, char **argv)
{
	uintptr_t *stack = __builtin_alloca_with_align((argc + MAX_EXTRA_WORDS) * sizeof(*stack), 128);
	uintptr_t *next = stack + 1;

	while (*options)
		*next++ = (uintptr_t)*options++;
	for (int i = 1; i < argc; i++)
		*next++ = (uintptr_t)argv[i];
	stack[0] = next - stack - 1;
	*next++ = 0; /* the end of the arguments */
	*next++ = 0; /* and of the environment */
	write_auxiliary_vector(next, argv + argc + 1, loader);

	enter_loader(stack, loader->base + loader->header.e_entry);
}

int main(int argc, char **argv)
{
	char loader_path[PATH_MAX], program[PATH_MAX];
	struct loader loader;

	/* Whoever can change lib/, or link this file elsewhere, would gain the privileges. */
	if (getauxval(AT_SECURE))
		errx(EXIT_OWN_FAILURE, "the tarball's program must not be setuid or have file capabilities; "
		                       "use sudo, or install the package");
	find_in_lib(LOADER_NAME, loader_path);
	find_in_lib("everprof", program);
	map_loader(loader_path, &loader);
	enter(&loader,
	      (char *[]){ loader_path, "--inhibit-cache", "--library-path", "$ORIGIN", "--argv0", "everprof",
	                  program, NULL },
	      argc, argv);
}
