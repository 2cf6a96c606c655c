#include "symbol/kernel_lookup.h"

#include <bpf/bpf.h>

#include "base/hash.h"
#include "base/map.h"
#include "base/scope.h"
#include "base/text.h"

#include "kernel_symbols.skel.h"

#define SYSTEM_CALL_ENTRY "__x64_sys_"

struct kernel_lookup {
	struct kernel_symbols_bpf *programs;
	uint64_t text_start, text_end;
	struct map is_entry; /* by the hash of a system call's alias: 1 + the answer */
};

DEFINE_SCOPED(struct kernel_lookup *, kernel_lookup_free)

static bool run(const struct bpf_program *program)
{
	LIBBPF_OPTS(bpf_test_run_opts, options);

	return bpf_prog_test_run_opts(bpf_program__fd(program), &options) == 0 && options.retval == 0;
}

/* Returns 0 if there is none. Before Linux 6.2 this goes through all symbols. */
static uint64_t address_of(const struct kernel_lookup *lookup, const char *prefix, const char *name)
{
	struct kernel_symbols_bpf *programs = lookup->programs;

	/* The kernel wants a NUL in the last byte. */
	memset(programs->bss->text, 0, sizeof(programs->bss->text));
	snprintf(programs->bss->text, sizeof(programs->bss->text), "%s%s", prefix, name);
	return run(programs->progs.address_of_name) ? programs->bss->address : 0;
}

struct kernel_lookup *kernel_lookup_new(void)
{
	scoped(kernel_lookup_free) struct kernel_lookup *lookup = calloc(1, sizeof(*lookup));

	if (!lookup || !(lookup->programs = kernel_symbols_bpf__open_and_load()))
		return NULL;
	lookup->text_start = address_of(lookup, "", "_stext");
	lookup->text_end = address_of(lookup, "", "_etext");
	return lookup->text_start && lookup->text_end ? take(lookup) : NULL;
}

void kernel_lookup_free(struct kernel_lookup *lookup)
{
	if (!lookup)
		return;
	kernel_symbols_bpf__destroy(lookup->programs);
	map_done(&lookup->is_entry);
	free(lookup);
}

bool kernel_lookup_is_in_image(const struct kernel_lookup *lookup, uint64_t address)
{
	return address >= lookup->text_start && address < lookup->text_end;
}

/* A system call without arguments has several names for one address, of which the kernel may tell any. */
static void prefer_system_call_entry(struct kernel_lookup *lookup, char name[KERNEL_NAME_MAX_BYTES])
{
	const char *call = text_after(name, "__do_sys_") ?: text_after(name, "__ia32_sys_");
	char entry[KERNEL_NAME_MAX_BYTES];

	if (!call)
		return;

	uint64_t key = hash_bytes(name, strlen(name));
	uintptr_t known = (uintptr_t)map_get(&lookup->is_entry, key);
	if (!known) {
		uint64_t start = address_of(lookup, "", name);

		known = 1 + (start && start == address_of(lookup, SYSTEM_CALL_ENTRY, call));
		(void)map_put(&lookup->is_entry, key, (void *)known); /* at worst it is asked again */
	}
	if (known == 1)
		return;
	snprintf(entry, sizeof(entry), SYSTEM_CALL_ENTRY "%s", call);
	memcpy(name, entry, sizeof(entry));
}

bool kernel_lookup_find(struct kernel_lookup *lookup, uint64_t address, char name[KERNEL_NAME_MAX_BYTES])
{
	struct kernel_symbols_bpf *programs = lookup->programs;
	const char *text = programs->bss->text;

	programs->bss->address = address;
	if (!run(programs->progs.name_of_address) || text_after(text, "0x"))
		return false;

	size_t length = strcspn(text, " ");
	if (!length || length >= KERNEL_NAME_MAX_BYTES)
		return false;
	memcpy(name, text, length);
	name[length] = '\0';
	prefer_system_call_entry(lookup, name);
	return true;
}
