/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Copies what names a code object. That is done at every sample, as the object or its process may be gone
 * before the daemon looks. The copy is kept only if the daemon does not have it yet.
 */
#pragma once

#include "python_walk.h"

enum {
	PYTHON_CODE_TYPE_NAME = 'c' | 'o' << 8 | 'd' << 16 | 'e' << 24,
	PYTHON_HASH_WORDS = 32,
	PYTHON_WHOLE_TABLE = 1 << 16,

	/* How full the section may get with line tables, and with names. The rest is for bare records. */
	PYTHON_ROOM_FOR_TABLES = MAX_MANAGED_BYTES - 24576,
	PYTHON_ROOM_FOR_NAMES = MAX_MANAGED_BYTES - 8192,
};

/* What the daemon has, by key. */
struct seen_set known_contents;

static __always_inline bool python_is_code(struct python_walk *walk, __u64 object)
{
	const struct python_offsets *at = &walk->settings.layout.at;
	__u64 type = user_word(object + at->object_type);

	if (type && type == walk->code_type)
		return true;
	if ((user_word(user_word(type + at->type_name)) & 0xffffffffff) != PYTHON_CODE_TYPE_NAME)
		return false;
	walk->code_type = type;
	return true;
}

/* Copies to an offset in the draft's record, and pads with zeros. */
__noinline int python_copy(__u64 offset, __u64 address, __u64 size)
{
	struct draft *draft = current_draft();
	char *bytes = draft ? draft_at(draft, offset) : NULL;

	barrier_var(size);
	if (!bytes || size > PYTHON_MAX_TABLE_BYTES)
		return false;
	*(__u64 *)(bytes + (size & ~7ULL)) = 0;
	return bpf_probe_read_user(bytes, size, (void *)address) == 0;
}

/* Returns a struct python_text as a number, or 0. */
__noinline __u32 python_copy_text(__u64 offset, __u64 object, __u64 max_bytes)
{
	struct python_walk *walk = python_current_walk();

	if (!walk)
		return 0;
	const struct python_layout *layout = &walk->settings.layout;
	__u32 state = user_word(object + layout->at.text_state) >> (layout->text_kind_bit & 31);
	__u32 width = state & 7, is_compact = state & 8, is_ascii = state & 16;
	__u64 size = (__u32)user_word(object + layout->at.text_length) * (__u64)width;
	__u64 data = object + (is_ascii ? layout->at.text_ascii_data : layout->at.text_wide_data);

	if (!is_compact || !width || !python_copy(offset, data, at_most(size, max_bytes)))
		return 0;
	return at_most(size, max_bytes) | width << 16 | (size > max_bytes) << 24;
}

__noinline __u64 python_hash_some(__u64 hash, __u64 offset, __u64 count)
{
	struct draft *draft = current_draft();
	const __u64 *words = draft ? draft_at(draft, offset) : NULL;

	for (int i = 0; words && i < PYTHON_HASH_WORDS && i < count; i++)
		hash = seen_mix(hash, words[i]);
	return hash;
}

/* Folds in the draft's bytes from `offset` to `end`, both multiples of 8. */
__noinline __u64 python_hash(__u64 hash, __u64 offset, __u64 end)
{
	for (int i = 0; i < PYTHON_MAX_TABLE_BYTES / 8 / PYTHON_HASH_WORDS && offset < end; i++) {
		hash = python_hash_some(hash, offset, (end - offset) / 8);
		offset += PYTHON_HASH_WORDS * sizeof(__u64);
	}
	return hash;
}

/* A line table is read from its start, at no more than about 6 bytes for an instruction. 3.9's is needed
 * whole. */
static __always_inline __u64 python_table_limit(const struct python_walk *walk, __u32 instruction)
{
	if (walk->settings.layout.minor <= 9)
		return PYTHON_MAX_TABLE_BYTES;
	return instruction < 1024 / 6 ? 1024 : instruction < 4096 / 6 ? 4096 : PYTHON_MAX_TABLE_BYTES;
}

/* Returns how many bytes of the line table were copied to `offset`, with PYTHON_WHOLE_TABLE if that is all.
 */
__noinline __u32 python_copy_table(__u64 offset, __u64 code, __u64 limit)
{
	struct python_walk *walk = python_current_walk();

	if (!walk)
		return 0;
	const struct python_offsets *at = &walk->settings.layout.at;
	__u64 table = user_word(code + at->code_lines);
	__u64 size = user_word(table + at->bytes_size);

	if (!python_copy(offset, table + at->bytes_data, at_most(size, limit)))
		return 0;
	return size > limit ? limit : size | PYTHON_WHOLE_TABLE;
}

/*
 * Describes a code object behind the walk's next record, and sets the walk's key. Returns how many bytes
 * are to be kept, or -1.
 */
__noinline int python_describe(__u64 code, __u64 table_limit)
{
	struct python_walk *walk = python_current_walk();
	struct draft *draft = current_draft();

	if (!walk || !draft || !python_is_code(walk, code))
		return -1;
	const struct python_offsets *at = &walk->settings.layout.at;
	__u64 start = walk->next + sizeof(struct python_record);
	struct python_description *description = draft_at(draft, start);
	if (!description)
		return -1;

	__u64 end = start + sizeof(*description);
	*(__u32 *)&description->name =
		python_copy_text(end, user_word(code + at->code_name), PYTHON_MAX_NAME_BYTES);
	end += python_padded(description->name.bytes);
	*(__u32 *)&description->file =
		python_copy_text(end, user_word(code + at->code_file), PYTHON_MAX_FILE_BYTES);
	end += python_padded(description->file.bytes);
	if (!description->name.character_bytes || !description->file.character_bytes)
		return -1;
	description->first_line = user_word(code + at->code_first_line);
	__u32 table = table_limit ? python_copy_table(end, code, table_limit) : 0;
	description->table_bytes = table;
	description->has_whole_table = table / PYTHON_WHOLE_TABLE;

	/* Before 3.11, what is copied does not tell the class; so the key is that of this one object. */
	__u64 seed = walk->seed;
	if (at->frame_globals)
		seed = seen_mix(seen_mix(seed, code), draft->record.start_stack);
	walk->key = python_hash(seed, start + __builtin_offsetof(struct python_description, name), end);
	walk->key = python_hash(walk->key, end, end + python_padded(description->table_bytes)) | 1;
	if (seen_contains(&known_contents, walk->key))
		return 0;
	description->code_address = code;
	description->globals_address = at->frame_globals ? user_word(walk->frame + at->frame_globals) : 0;
	/* The daemon looks for the class in the process, which must still be there. */
	walk->is_urgent |= at->frame_globals != 0;
	return end + python_padded(description->table_bytes) - start;
}

/* As python_describe(), but keeps within the section's room, and describes nothing twice if it can tell. */
static __always_inline int python_describe_once(struct python_walk *walk, __u64 code, __u32 instruction)
{
	struct python_recent *recent = &walk->recent[seen_mix(0, code) >> (64 - PYTHON_RECENT_BITS)];
	__u64 table_limit = python_table_limit(walk, instruction);
	if (recent->serial == walk->serial && recent->code == code && recent->table_limit >= table_limit) {
		walk->key = recent->key;
		return 0;
	}

	int size = python_describe(code, table_limit);
	if (size > 0 && walk->next - walk->start + size > PYTHON_ROOM_FOR_TABLES) {
		/* Once the daemon has read this sample, the next has room for more. */
		walk->is_urgent = true;
		size = python_describe(code, 0);
	}
	if (size < 0 || (size > 0 && walk->next - walk->start + size > PYTHON_ROOM_FOR_NAMES))
		return -1;
	*recent = (struct python_recent){ walk->serial, code, walk->key, table_limit };
	return size;
}
