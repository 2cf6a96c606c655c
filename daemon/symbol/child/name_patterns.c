#include "symbol/child/name_patterns.h"

#include <fnmatch.h>

#include "base/arith.h"
#include "base/text.h"

enum {
	LETTERS_PER_SLIP = 4,
	MAX_SLIPS = 3,
	MAX_NEAR_NAME_BYTES = 256,
};

int name_patterns_add(struct name_patterns *patterns, const char *text, bool wants_near)
{
	struct name_pattern pattern = { text,
		                        UINT64_C(1) << min(patterns->count, (size_t)QUERY_MAX_PATTERNS - 1),
		                        .wants_near = wants_near };

	spelling_letters_of(text, pattern.letters);
	return array_push(patterns, pattern);
}

void name_patterns_done(struct name_patterns *patterns)
{
	array_each(pattern, patterns)
		for (size_t i = 0; i < pattern->near_count; i++)
			free(pattern->near[i].name);
	array_done(patterns);
}

/* Of names with as many slips, the shorter is the nearer. */
static void note_if_near(struct name_pattern *pattern, const char *name)
{
	size_t length = strlen(name), at = 0;

	if (length >= MAX_NEAR_NAME_BYTES)
		return;

	size_t slips = spelling_slips_within(pattern->letters, name),
	       distance = slips * MAX_NEAR_NAME_BYTES + length;
	if (slips > min((strlen(pattern->letters) + 1) / LETTERS_PER_SLIP, (size_t)MAX_SLIPS))
		return;
	for (; at < pattern->near_count && pattern->near[at].distance <= distance; at++)
		if (text_equal(pattern->near[at].name, name))
			return;

	char *copy = at < MAX_NEAR_NAMES ? strdup(name) : NULL;
	if (!copy)
		return;
	if (pattern->near_count == MAX_NEAR_NAMES)
		free(pattern->near[--pattern->near_count].name);
	for (size_t i = pattern->near_count++; i > at; i--)
		pattern->near[i] = pattern->near[i - 1];
	pattern->near[at] = (struct near_name){ copy, distance };
}

/* A mangled name holds the types of the parameters too, so only a pattern that starts like one gets it. */
static bool matches(const char *pattern, const char *name, const char *system_name)
{
	return text_equal(pattern, name) || text_equal(pattern, system_name) ||
	       fnmatch(pattern, name, 0) == 0 || (pattern[0] == '_' && fnmatch(pattern, system_name, 0) == 0);
}

uint64_t name_patterns_match(struct name_patterns *patterns, const char *name, const char *system_name)
{
	uint64_t bits = 0;

	array_each(pattern, patterns) {
		if (matches(pattern->text, name, system_name)) {
			pattern->has_matched = true;
			bits |= pattern->bit;
		} else if (pattern->wants_near && !pattern->has_matched) {
			note_if_near(pattern, name);
		}
	}
	return bits;
}

bool native_name_is_own(const char *name)
{
	static const char *const foreign[] = { "_",
		                               "std::",
		                               "core::",
		                               "alloc::",
		                               "operator new",
		                               "operator delete",
		                               "rust_",
		                               "gimli::",
		                               "addr2line::",
		                               "object::",
		                               "miniz_oxide::",
		                               "adler::",
		                               "rustc_demangle::",
		                               "hashbrown::",
		                               "panic_unwind::",
		                               "compiler_builtins::",
		                               "memchr::" };

	/* Rust's <Type as Trait>::method is of whoever has the type. A built-in one has no path. */
	if (name[0] == '<') {
		name += strspn(name, "<&*[(");
		name = text_after(name, "mut ") ?: text_after(name, "const ") ?: text_after(name, "dyn ") ?: name;
		name += strspn(name, "<&*[(");
		if (name[strcspn(name, ": >")] != ':')
			return false;
	}
	for (size_t i = 0; i < COUNT_OF(foreign); i++)
		if (text_after(name, foreign[i]))
			return false;
	return true;
}

/* In the last part of a package's path, the linker writes a dot as %2e. */
bool go_name_is_own(const char *name, const char *module)
{
	if (text_after(name, "main."))
		return true;
	if (!*module)
		return false;
	for (; *module; module++) {
		const char *escaped = *module == '.' ? text_after(name, "%2e") : NULL;

		if (!escaped && *name != *module)
			return false;
		name = escaped ?: name + 1;
	}
	return *name == '.' || *name == '/';
}
