#include "process/memory.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "base/descriptors.h"
#include "process/procfs.h"

struct process_memory {
	atomic_uint references;
	uint32_t pid;
	struct image_fingerprint fingerprint;

	pthread_mutex_t lock; /* for opening */
	bool was_opened;
	int directory_fd, memory_fd; /* or negative errnos */
};

struct process_memory *process_memory_new(const struct process *process)
{
	struct process_memory *memory = malloc(sizeof(*memory));

	if (memory)
		*memory = (struct process_memory){
			1,      process->pid, process->fingerprint, PTHREAD_MUTEX_INITIALIZER, false,
			-ESRCH, -ESRCH
		};
	return memory;
}

struct process_memory *process_memory_ref(struct process_memory *memory)
{
	memory->references++;
	return memory;
}

void process_memory_unref(struct process_memory *memory)
{
	if (!memory || --memory->references)
		return;
	close_fd(&memory->directory_fd);
	close_fd(&memory->memory_fd);
	free(memory);
}

/* The descriptor of `mem` stays with the address space that it was opened on. */
static void open_checked(struct process_memory *memory, unsigned shortages)
{
	scoped(close) int directory_fd = procfs_open(memory->pid);
	struct procfs_status status;

	if (directory_fd < 0)
		return;

	scoped(close) int memory_fd = openat(directory_fd, "mem", O_RDONLY | O_CLOEXEC);
	int code = memory_fd < 0 ? open_failure() : 0;
	int failure = code == -EACCES || code == -EPERM ? -EACCES : -ESRCH;
	if (procfs_read_status(directory_fd, &status) < 0 ||
	    (memory_fd >= 0 && memory->fingerprint.start_code &&
	     memcmp(&memory->fingerprint, &status.fingerprint, sizeof(status.fingerprint)) != 0) ||
	    descriptor_shortages() != shortages)
		return;
	memory->directory_fd = take_fd(&directory_fd);
	memory->memory_fd = memory_fd >= 0 ? take_fd(&memory_fd) : failure;
}

/* Returns false if there were no descriptors for it, and then the next call tries again. */
static bool open_once(struct process_memory *memory)
{
	unsigned shortages = descriptor_shortages();

	pthread_mutex_lock(&memory->lock);
	if (!memory->was_opened)
		open_checked(memory, shortages);

	bool was_opened = memory->was_opened = descriptor_shortages() == shortages;
	pthread_mutex_unlock(&memory->lock);
	return was_opened;
}

int process_memory_read(struct process_memory *memory, uint64_t address, void *bytes, size_t size)
{
	if (!open_once(memory))
		return -EMFILE;
	if (memory->memory_fd < 0)
		return memory->memory_fd;
	if (address > INT64_MAX)
		return -EFAULT;

	ssize_t count = pread(memory->memory_fd, bytes, size, (off_t)address);
	return (size_t)count == size ? 0 : count == 0 ? -ESRCH : -EFAULT;
}

int process_memory_directory(struct process_memory *memory)
{
	return open_once(memory) ? memory->directory_fd : -EMFILE;
}
