/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The record that is being built. Each CPU has its own, as the kernel never nests these programs.
 * Functions that are not static are verified once, however often they are called; they take only
 * numbers, and so look the draft up again.
 */
#pragma once

#include "kernel.h"
#include "settings.h"

enum {
	PLAIN_PROGRAM_SLOTS = 16
};

/* Where the copy of a stack has got to. */
struct stack_copy {
	__u64 next, end;
	__u64 bytes_allowed, reads_allowed;
	__u64 cost_bytes; /* a page that cannot be read costs as much as one that can */
	bool by_page;
	bool is_shortened;
	bool has_hole;
};

struct draft {
	/* These outlast a sample. */
	__u64 budget_bytes, budget_time_ms;
	__u64 plain_programs[PLAIN_PROGRAM_SLOTS]; /* see sending.h */

	struct stack_copy copy;
	__u64 size;            /* of the record so far */
	__u64 last_section_at; /* 0 if there is none */
	struct sample_record record;
	/* The sections follow. */
};

_Static_assert(sizeof(struct draft) + sizeof(struct section) + MAX_READ_BYTES <= DRAFT_OVERHEAD_BYTES,
               "a read at the end of the longest record fits");

/* The daemon sets both sizes. A per-CPU map cannot have values this large. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, DRAFT_OVERHEAD_BYTES);
} drafts SEC(".maps");

static __always_inline struct draft *current_draft(void)
{
	__u32 cpu = bpf_get_smp_processor_id();

	return bpf_map_lookup_elem(&drafts, &cpu);
}

/* Leaves the record's fixed part to the caller. */
static __always_inline void draft_begin(struct draft *draft)
{
	draft->copy = (struct stack_copy){};
	draft->size = sizeof(draft->record);
	draft->last_section_at = 0;
}

/* At least a section's header and MAX_READ_BYTES of room, or NULL. */
static __always_inline void *draft_at(struct draft *draft, __u64 offset)
{
	barrier_var(offset);
	if (offset > settings.max_record_bytes)
		return NULL;
	return (void *)&draft->record + offset;
}

static __always_inline __u64 draft_next_section_at(const struct draft *draft)
{
	return (draft->size + 7) & ~7ULL;
}

/* Where the next section would go. Put its bytes behind it, then call draft_add_section(). */
static __always_inline struct section *draft_next_section(struct draft *draft)
{
	return draft_at(draft, draft_next_section_at(draft));
}

static __always_inline bool draft_add_section(struct draft *draft, struct section *section, __u32 kind,
                                              __u64 address, __u64 size)
{
	__u64 at = draft_next_section_at(draft);

	if (at + sizeof(*section) + size > settings.max_record_bytes)
		return false;
	*section = (struct section){ .kind = kind, .size = size, .address = address };
	draft->last_section_at = at;
	draft->size = at + sizeof(*section) + size;
	return true;
}

/*
 * Adds up to MAX_READ_BYTES of user memory, all or nothing. The last section grows if the bytes
 * continue it. Returns whether they were added.
 */
__noinline int draft_add_user_memory(__u32 kind, __u64 address, __u64 size)
{
	struct draft *draft = current_draft();

	if (!draft || size > MAX_READ_BYTES)
		return false;
	struct section *last = draft_at(draft, draft->last_section_at);
	if (last && draft->last_section_at && last->kind == kind && last->address + last->size == address) {
		void *end = draft_at(draft, draft->size);

		if (!end || bpf_probe_read_user(end, size, (void *)address) ||
		    draft->size + size > settings.max_record_bytes)
			return false;
		last->size += size;
		draft->size += size;
		return true;
	}
	struct section *section = draft_next_section(draft);
	if (!section || bpf_probe_read_user(section + 1, size, (void *)address))
		return false;
	return draft_add_section(draft, section, kind, address, size);
}
