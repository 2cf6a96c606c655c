/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Attached to nothing. The daemon runs these to ask the kernel's own symbol table, in place of reading it. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

char licence[] SEC("license") = "Dual BSD/GPL";

/* Each program reads one of these and writes the other. */
__u64 address;
char text[640];

/* Writes "name [module]", "name", or the address in hexadecimal. */
SEC("syscall")
int name_of_address(void *context)
{
	static const char format[] = "%ps";
	__u64 argument = address;

	return bpf_snprintf(text, sizeof(text), format, &argument, sizeof(argument)) < 0;
}

/* Fails where /proc/kallsyms would hide the address. */
SEC("syscall")
int address_of_name(void *context)
{
	__u64 found = 0;
	long r = bpf_kallsyms_lookup_name(text, sizeof(text), 0, &found);

	address = found;
	return r < 0;
}
