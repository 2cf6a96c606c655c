/* A process that does what its arguments say, in order. See `steps` below. */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

static void run_steps(char **words);

static void *library;

static void require(int condition, const char *what)
{
	if (!condition) {
		perror(what);
		exit(99);
	}
}

__attribute__((noipa)) static void WORK(char **words)
{
	burn(atof(words[0]));
}

static void announce(char **words)
{
	require(write(STDOUT_FILENO, "ready\n", 6) == 6, "write");
}

static void await_line(char **words)
{
	for (char byte = 0; byte != '\n' && read(STDIN_FILENO, &byte, 1) == 1;)
		;
}

static void rename_thread(char **words)
{
	prctl(PR_SET_NAME, words[0]);
}

static void remove_file(char **words)
{
	require(unlink(words[0]) == 0, "unlink");
}

static void change_root(char **words)
{
	require(chroot(words[0]) == 0, "chroot");
}

static void exec_rest(char **words)
{
	require(execv(words[0], words) == 0, "exec");
}

static void fork_and_wait(char **words)
{
	pid_t child = fork();

	if (child)
		_exit(waitpid(child, NULL, 0) != child);
}

/* Each child burns for a moment and ends. */
static void fork_many(char **words)
{
	for (long i = 0; i < atol(words[0]); i++) {
		pid_t child = fork();

		if (!child) {
			WORK((char *[]){ "0.5" });
			_exit(0);
		}
		waitpid(child, NULL, 0);
	}
}

static void *thread_main(void *words)
{
	run_steps(words);
	exit(0);
}

static void leave_to_thread(char **words)
{
	pthread_t thread;

	pthread_create(&thread, NULL, thread_main, words);
	pthread_exit(NULL);
}

static void load(char **words)
{
	if (library)
		dlclose(library);
	library = dlopen(words[0], RTLD_NOW);
	require(library != NULL, words[0]);
}

static void load_from_memory(char **words)
{
	int memory = memfd_create("plugin", 0);
	char path[64];

	require(sendfile(memory, open(words[0], O_RDONLY), NULL, 1 << 30) > 0, "sendfile");
	snprintf(path, sizeof(path), "/proc/self/fd/%d", memory);
	load((char *[]){ path });
	close(memory);
}

static void call_library(char **words)
{
	((void (*)(double))dlsym(library, "run_library"))(atof(words[0]));
	__asm__ volatile("");
}

struct text {
	char *start;
	size_t size, file_offset;
};

static int find_text(struct dl_phdr_info *info, size_t size, void *context)
{
	struct link_map *map;

	dlinfo(library, RTLD_DI_LINKMAP, &map);
	for (const ElfW(Phdr) *header = info->dlpi_phdr; header < info->dlpi_phdr + info->dlpi_phnum;
	     header++) {
		size_t lead = header->p_vaddr % 4096;

		if (info->dlpi_addr == map->l_addr && header->p_type == PT_LOAD && (header->p_flags & PF_X))
			*(struct text *)context =
				(struct text){ (char *)info->dlpi_addr + header->p_vaddr - lead,
				               (lead + header->p_memsz + 4095) / 4096 * 4096,
				               header->p_offset - lead };
	}
	return 0;
}

static struct text library_text(void)
{
	struct text text;

	dl_iterate_phdr(find_text, &text);
	return text;
}

/* Puts anonymous memory in the place of the library's code, filled from this file. */
static void copy_text(char **words)
{
	struct text text = library_text();

	require(mmap(text.start, text.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
	             -1, 0) != MAP_FAILED,
	        "mmap");
	madvise(text.start, text.size, MADV_HUGEPAGE);
	require(pread(open(words[0], O_RDONLY), text.start, text.size, text.file_offset) > 0, "pread");
	require(mprotect(text.start, text.size, PROT_READ | PROT_EXEC) == 0, "mprotect");
}

/* Maps the library's code anew from a file that holds the library at an offset, as Android's loader does. */
static void map_text(char **words)
{
	struct text text = library_text();

	require(mmap(text.start, text.size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED,
	             open(words[0], O_RDONLY), atol(words[1]) + text.file_offset) != MAP_FAILED,
	        "mmap");
}

/* Moves the library's code elsewhere with mremap, of which the kernel sends no event, and runs it there. */
static void call_moved(char **words)
{
	struct text text = library_text();
	char *spin = dlsym(library, "count_down");
	char *place = mmap(NULL, text.size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	require(mremap(text.start, text.size, text.size, MREMAP_MAYMOVE | MREMAP_FIXED, place) == place,
	        "mremap");
	for (double end = thread_cpu_ms() + atof(words[0]); thread_cpu_ms() < end;)
		((void (*)(int))(place + (spin - text.start)))(100000);
	_exit(0);
}

/* Alternating permissions keep the kernel from merging them. */
static void make_mappings(char **words)
{
	for (long i = 0; i < atol(words[0]); i++)
		require(mmap(NULL, 4096, i % 2 ? PROT_READ : PROT_READ | PROT_EXEC,
		             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED,
		        "mmap");
}

static void flood_with_events(char **words)
{
	for (long i = 0; i < atol(words[0]); i++)
		munmap(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
}

static const struct step {
	const char *name;
	int word_count;
	void (*run)(char **words);
} steps[] = {
	{ "burn", 1, WORK }, /* MILLISECONDS */
	{ "ready", 0, announce },
	{ "wait", 0, await_line },
	{ "name", 1, rename_thread },
	{ "unlink", 1, remove_file },
	{ "chroot", 1, change_root },
	{ "exec", 0, exec_rest },
	{ "fork", 0, fork_and_wait }, /* the child goes on */
	{ "children", 1, fork_many },
	{ "thread", 0, leave_to_thread }, /* the main thread ends */
	{ "load", 1, load },              /* unloads the one before */
	{ "load-memfd", 1, load_from_memory },
	{ "call", 1, call_library }, /* MILLISECONDS */
	{ "call-moved", 1, call_moved },
	{ "copy-text", 1, copy_text },
	{ "map-text", 2, map_text }, /* FILE OFFSET */
	{ "mappings", 1, make_mappings },
	{ "flood", 1, flood_with_events },
	{ 0 },
};

__attribute__((noipa)) static void run_steps(char **words)
{
	while (*words) {
		const struct step *step = steps;

		while (step->name && strcmp(step->name, *words) != 0)
			step++;
		require(step->name != NULL, *words);
		step->run(words + 1);
		words += 1 + step->word_count;
	}
}

int main(int argc, char **argv)
{
	run_steps(argv + 1);
	return 0;
}
