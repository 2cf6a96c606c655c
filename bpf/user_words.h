/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Reads a runtime's structures word by word. A read of user memory has a fixed cost far above that of its
 * bytes, so each one brings a whole line, which serves until the walk ends.
 */
#pragma once

#include "machine.h"

enum {
	USER_LINE_BYTES = 256, /* divides a page, so a line is readable if any of it is */
	USER_LINE_WORDS = USER_LINE_BYTES / sizeof(__u64),
	USER_LINES = 16,
};

struct user_lines {
	__u64 addresses[USER_LINES]; /* 0 for none */
	__u64 words[USER_LINES][USER_LINE_WORDS];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct user_lines);
} user_lines SEC(".maps");

/* Every walk must begin with this. */
__noinline int user_words_forget(void)
{
	struct user_lines *lines = bpf_map_lookup_elem(&user_lines, &(__u32){ 0 });

	for (int i = 0; lines && i < USER_LINES; i++)
		lines->addresses[i] = 0;
	return 0;
}

/* 0 if it cannot be read. A failing read costs a fault, so what is plainly no address is not tried. */
__noinline __u64 user_word(__u64 address)
{
	struct user_lines *lines = bpf_map_lookup_elem(&user_lines, &(__u32){ 0 });
	__u64 start = address - address % USER_LINE_BYTES;
	__u64 slot = address / USER_LINE_BYTES % USER_LINES;
	__u64 word = 0;

	if (!lines || (__s64)address < PAGE_BYTES)
		return 0;
	if (address - start > USER_LINE_BYTES - sizeof(word)) {
		bpf_probe_read_user(&word, sizeof(word), (void *)address);
		return word;
	}
	if (lines->addresses[slot] != start) {
		/* A read that fails leaves zeros. */
		bpf_probe_read_user(lines->words[slot], USER_LINE_BYTES, (void *)start);
		lines->addresses[slot] = start;
	}

	__u64 shift = address % sizeof(word) * 8;
	word = lines->words[slot][address / sizeof(word) % USER_LINE_WORDS];
	if (!shift)
		return word;
	return word >> shift | lines->words[slot][(address / sizeof(word) + 1) % USER_LINE_WORDS]
	                               << (64 - shift);
}
