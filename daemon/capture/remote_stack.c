#include "capture/remote_stack.h"

#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/log.h"
#include "capture/secret_memory.h"

enum {
	MAX_REMOTE_STACK_BYTES = 1 << 20,
	MAX_REMOTE_RECORD_BYTES = MAX_REMOTE_STACK_BYTES + RECORD_OVERHEAD_BYTES,
	MAX_SCRATCH_MAPS = 8,
	/* Runtimes are read word by word, and a system call costs as much as copying a line. */
	CACHE_LINE_BYTES = 2048,
	CACHE_LINES = 64,
};

/* What settings.h declares for the kernel. The pace of the passes is our budget. */
static const struct sampler_settings settings = { .max_stack_bytes = MAX_REMOTE_STACK_BYTES,
	                                          .max_record_bytes = MAX_REMOTE_RECORD_BYTES };
static const struct sampler_pace pace = { .budget_bytes_per_ms = MAX_REMOTE_STACK_BYTES };

#include "labels.h"
#include "managed_frames.h"
#include "stack_copy.h"

struct cache_line {
	uint64_t serial, address;
	bool is_readable;
	uint8_t bytes[CACHE_LINE_BYTES];
};

struct remote_stack {
	int managed_programs_fd;
	struct managed_program program;
	struct scratch {
		const void *map;
		void *value;
	} scratch[MAX_SCRATCH_MAPS];

	uint64_t serial; /* of the record */
	uint64_t uid_gid;
	struct task_struct task;
	struct mm_struct mm;
	struct file executable;
	struct dentry executable_entry;
	struct cache_line lines[CACHE_LINES];

	struct draft draft;
	uint8_t sections[MAX_REMOTE_RECORD_BYTES + DRAFT_OVERHEAD_BYTES];
};

/* The kernel's helpers take no context. Set during remote_stack_complete(). */
static __thread struct remote_stack *current;

struct remote_stack *remote_stack_new(int managed_programs_fd)
{
	struct remote_stack *remote = secret_memory_map(sizeof(*remote), PROT_READ | PROT_WRITE, -1, 0);

	if (remote)
		remote->managed_programs_fd = managed_programs_fd;
	return remote;
}

void remote_stack_free(struct remote_stack *remote)
{
	for (size_t i = 0; remote && i < MAX_SCRATCH_MAPS; i++)
		free(remote->scratch[i].value);
	secret_memory_unmap(remote, sizeof(*remote));
}

static struct managed_program *find_managed_program(const void *key)
{
	union bpf_attr request;

	memset(&request, 0, sizeof(request));
	request.map_fd = current->managed_programs_fd;
	request.key = (uintptr_t)key;
	request.value = (uintptr_t)&current->program;
	return syscall(SYS_bpf, BPF_MAP_LOOKUP_ELEM, &request, sizeof(request)) == 0 ? &current->program
	                                                                             : NULL;
}

/* Any other map is a runtime's scratch space, of one value. */
static void *remote_lookup(const void *map, size_t value_bytes, const void *key)
{
	if (map == &drafts)
		return (uint8_t *)current + offsetof(struct remote_stack, draft);
	if (map == &managed_programs)
		return find_managed_program(key);
	for (struct scratch *slot = current->scratch; slot < current->scratch + MAX_SCRATCH_MAPS; slot++) {
		if (!slot->map)
			*slot = (struct scratch){ map, calloc(1, value_bytes) };
		if (slot->map == map)
			return slot->value;
	}
	return NULL;
}

static struct task_struct *bpf_get_current_task_btf(void)
{
	return &current->task;
}

static __u64 bpf_get_current_uid_gid(void)
{
	return current->uid_gid;
}

static __u64 bpf_ktime_get_ns(void)
{
	return monotonic_ns();
}

static bool read_directly(void *to, size_t size, uint64_t address)
{
	ssize_t count = process_vm_readv(current->task.pid, &(struct iovec){ to, size }, 1,
	                                 &(struct iovec){ (void *)address, size }, 1, 0);

	if (count < 0 && errno == EPERM)
		log_warning_once("the stacks of some waiting threads cannot be read, and end in the kernel; "
		                 "run as root, or grant CAP_SYS_PTRACE");
	return (size_t)count == size;
}

static bool read_cached(void *to, size_t size, uint64_t address)
{
	uint64_t start = align_down(address, CACHE_LINE_BYTES);
	struct cache_line *line = &current->lines[start / CACHE_LINE_BYTES % CACHE_LINES];

	if (line->serial != current->serial || line->address != start) {
		line->serial = current->serial;
		line->address = start;
		line->is_readable = read_directly(line->bytes, sizeof(line->bytes), start);
	}
	if (line->is_readable)
		memcpy(to, line->bytes + (address - start), size);
	return line->is_readable;
}

static long bpf_probe_read_user(void *to, size_t size, const void *address)
{
	uint64_t from = (uintptr_t)address;
	bool is_in_one_line = range_fits(from % CACHE_LINE_BYTES, size, CACHE_LINE_BYTES);

	if (!size || (is_in_one_line ? read_cached(to, size, from) : read_directly(to, size, from)))
		return 0;
	memset(to, 0, size);
	return -EFAULT;
}

static long bpf_probe_read_user_str(void *to, size_t size, const void *address)
{
	char *text = to;

	for (size_t i = 0; i < size; i++) {
		if (!read_cached(&text[i], 1, (uintptr_t)address + i))
			return -EFAULT;
		if (!text[i])
			return (long)i + 1;
	}
	return (long)size;
}

struct sample_record *remote_stack_record(struct remote_stack *remote)
{
	return (void *)((uint8_t *)remote + offsetof(struct remote_stack, draft.record));
}

static void imitate_task(struct remote_stack *remote, const struct task_facts *facts)
{
	const struct sample_record *record = &remote->draft.record;

	remote->uid_gid = facts->uid_gid;
	remote->executable_entry.d_name.name = (const unsigned char *)facts->executable_name;
	remote->executable.f_path.dentry = &remote->executable_entry;
	remote->mm = (struct mm_struct){
		.start_stack = record->start_stack,
		.arg_start = facts->arg_start,
		.arg_end = facts->arg_end,
		.env_start = facts->env_start,
		.env_end = facts->env_end,
		.exe_file = &remote->executable,
	};
	remote->task = (struct task_struct){
		.flags = facts->flags,
		.mm = &remote->mm,
		.pid = (int)record->tid,
		.tgid = (int)record->pid,
		.vfork_done = facts->is_in_vfork ? (void *)remote : NULL,
		.sas_ss_sp = facts->signal_stack,
		.sas_ss_size = facts->signal_stack_bytes,
		.robust_list = (void *)facts->robust_list,
	};
	set_thread_pointer(&remote->task, facts->thread_pointer);
}

struct cursor remote_stack_complete(struct remote_stack *remote, const struct sighting *sighting,
                                    const struct task_facts *facts)
{
	struct draft *draft = &remote->draft;
	const struct sample_record *record = remote_stack_record(remote);

	draft_begin(draft);
	draft->size = sighting->record_bytes;
	draft->budget_bytes = MAX_REMOTE_STACK_BYTES;
	if (record->flags & SAMPLE_HAS_USER_STACK) {
		current = remote;
		remote->serial++;
		imitate_task(remote, facts);
		copy_user_stack(0);
		add_managed_frames(program_key_of(record->pid, record->start_time_ns, record->exec_count));
		if (sighting->flags & SIGHTING_WANTS_STARTUP)
			add_startup();
		current = NULL;
	}
	return cursor_over(record, draft->size);
}
