#include "view/class_name.h"

#include <ctype.h>

#include "base/arith.h"
#include "base/text.h"

size_t stripped_object_length(const char *function)
{
	const char *plus = strrchr(function, '+');
	const char *digits = plus ? text_after(plus, "+0x") : NULL;

	return digits && *digits && !digits[strspn(digits, "0123456789abcdef")] ? plus - function : 0;
}

/* Whether a dot starts what a compiler appends to a copy of a function, or Go to a closure. */
static bool starts_suffix(const char *dot)
{
	static const char *const words[] = { "cold",       "constprop", "isra", "llvm",
		                             "localalias", "lto_priv",  "part", "func",
		                             "gowrap",     "deferwrap", "abi" };

	for (size_t i = 0; i < COUNT_OF(words); i++) {
		const char *rest = text_after(dot + 1, words[i]);

		if (rest && (!*rest || *rest == '.' || isdigit((unsigned char)*rest)))
			return true;
	}
	return isdigit((unsigned char)dot[1]) && !strchr(dot, '/');
}

/* Operators end the search, as their brackets do not pair up. */
static bool is_operator(const char *name)
{
	const char *rest = text_after(name, "operator");

	return rest && !isalnum((unsigned char)*rest) && *rest != '_';
}

size_t class_name_length(const char *function, const char *file)
{
	size_t depth = 0, last_colons = 0, last_dot = 0;

	if (stripped_object_length(function) || text_ends_with(file, ".c"))
		return 0;
	for (const char *at = function; *at; at++) {
		if (strchr("<([{", *at)) {
			depth++;
		} else if (strchr(">)]}", *at)) {
			depth -= depth && at[-1] != '-'; /* not Rust's arrow */
		} else if (!depth && text_after(at, "::")) {
			if (text_after(at, "::{"))
				break;
			last_colons = at - function;
			if (is_operator(at + 2))
				break;
		} else if (!depth && *at == '.') {
			if (starts_suffix(at))
				break;
			last_dot = at - function;
		}
	}
	return last_colons ? last_colons : last_dot;
}
