#include "runtime/jit/name.h"

#include <ctype.h>

#include "base/arith.h"
#include "base/text.h"
#include "profile/julia_name.h"

static char *after(char *text, const char *prefix)
{
	return (char *)text_after(text, prefix);
}

static char *after_any(char *text, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (after(text, *prefixes))
			return after(text, *prefixes);
	return NULL;
}

/* Ends the text at `separator`, which may be NULL, and returns what followed it. */
static char *cut_at(char *separator)
{
	if (!separator)
		return "";
	*separator = 0;
	return separator + 1;
}

/* Cuts off a separator with nothing but digits after it, and returns their value, or 0. */
static uint32_t cut_number(char *text, char separator)
{
	char *last = strrchr(text, separator);

	if (!last || !last[1] || last[1 + strspn(last + 1, "0123456789")])
		return 0;
	return min(strtoul(cut_at(last), NULL, 10), (unsigned long)INT32_MAX);
}

/* py::Class.method:/app/main.py */
static bool parse_python(char *symbol, struct jit_name *ret)
{
	char *function = after(symbol, "py::");

	if (function)
		*ret = (struct jit_name){ function, cut_at(strchr(function, ':')), 0, LANGUAGE_PYTHON };
	return function;
}

/* Both the function and the file may hold spaces. */
static char *space_before_script(char *text)
{
	return strstr(text, " file://") ?: strstr(text, " node:") ?: strstr(text, " /") ?: strrchr(text, ' ');
}

/* JS:*get size /app/main.js:12:7, with a mark for the tier; JS:work-3-turbofan is WebAssembly */
static bool parse_v8(char *symbol, struct jit_name *ret)
{
	static const char *const kinds[] = { "JS:", "LazyCompile:", "Function:", "Script:", "Eval:", NULL };
	static const char *const own_kinds[] = { "Builtin:", "BytecodeHandler:", "Handler:", "RegExp:",
		                                 "RegExp.>", "RegExp.<",         "Stub:",    NULL };
	char *function = after_any(symbol, kinds);

	if (!function) {
		*ret = (struct jit_name){ symbol, "", 0, LANGUAGE_JAVASCRIPT };
		return after_any(symbol, own_kinds);
	}
	if (text_ends_with(function, "-turbofan") || text_ends_with(function, "-liftoff")) {
		cut_at(strrchr(function, '-'));
		cut_number(function, '-');
		*ret = (struct jit_name){ function, "", 0, LANGUAGE_WASM };
		return true;
	}
	function += strspn(function, "~^+*'?");

	uint32_t last = cut_number(function, ':'), line = cut_number(function, ':') ?: last;
	const char *file = cut_at(space_before_script(function));
	*ret = (struct jit_name){ function, text_after(file, "file://") ?: file, line, LANGUAGE_JAVASCRIPT };
	return true;
}

static bool parse_julia(char *symbol, struct jit_name *ret)
{
	size_t length;
	char *function = (char *)julia_function_in(symbol, &length);

	if (function) {
		function[length] = 0;
		*ret = (struct jit_name){ function, "", 0, LANGUAGE_JULIA };
	}
	return function;
}

/* The first `wanted` that is outside all brackets, or NULL. */
static char *find_outside_brackets(char *text, const char *wanted)
{
	for (int depth = 0; *text; text++) {
		if (!depth && after(text, wanted))
			return text;
		depth += (*text == '[' || *text == '<') - (depth && (*text == ']' || *text == '>'));
	}
	return NULL;
}

/* instance void [App] Shop.Cart::Add(int32)[OptimizedTier1], and stub CreateHelper<DynamicHelper> */
static bool parse_dotnet(char *symbol, struct jit_name *ret)
{
	char *colons = find_outside_brackets(symbol, "::"), *type = NULL;
	char *arguments = colons ? find_outside_brackets(colons, "(") : NULL;

	*ret = (struct jit_name){ symbol, "", 0, LANGUAGE_DOTNET };
	if ((after(symbol, "stub ") && text_ends_with(symbol, ">")) || after(symbol, "stub<"))
		return true;
	for (char *at = symbol; arguments && (at = find_outside_brackets(at, " [")) && at < colons; at++)
		type = strstr(at, "] ");
	if (!type || type > colons)
		return false;
	*arguments = 0;
	*colons = '.';
	memmove(colons + 1, colons + 2, strlen(colons + 2) + 1);
	ret->function = type + 2;
	return true;
}

/* lists:map/2, and global::apply_fun_shared for shared code; in a perf map, with a $ before them */
static bool parse_erlang(char *symbol, struct jit_name *ret)
{
	char *function = symbol + (*symbol == '$'), *colon = strchr(function, ':'),
	     *arity = strrchr(function, '/');
	char *rest = arity && isdigit((unsigned char)arity[1]) ? arity + 1 + strspn(arity + 1, "0123456789")
	                                                       : NULL;
	bool is_function = colon && rest && colon < arity && colon[1] != ':' &&
	                   (!*rest || text_equal(rest, "-CodeInfoPrologue"));

	if (is_function)
		*rest = 0;
	*ret = (struct jit_name){ function, "", 0, LANGUAGE_ERLANG };
	return is_function || after(function, "global::");
}

/* [JIT] block in each@/app/main.rb:12 */
static bool parse_ruby(char *symbol, struct jit_name *ret)
{
	char *function = after(symbol, "[JIT] ");

	if (!function)
		return false;

	char *at = strstr(function, "@/") ?: strrchr(function, '@');
	uint32_t line = at ? cut_number(at, ':') : 0;
	*ret = (struct jit_name){ function, cut_at(at), line, LANGUAGE_RUBY };
	return true;
}

/* int com.example.Main.work(int, long) */
static bool parse_java(char *symbol, struct jit_name *ret)
{
	char *space = symbol + strcspn(symbol, " (:"),
	     *open = *space ? space + 1 + strcspn(space + 1, " (:") : space;

	if (*space != ' ' || *open != '(' || !memchr(space, '.', open - space) || !text_ends_with(open, ")"))
		return false;
	*open = 0;
	*ret = (struct jit_name){ space + 1, "", 0, LANGUAGE_JAVA };
	return true;
}

/* TRACE_7::main.lua:12 */
static bool parse_lua(char *symbol, struct jit_name *ret)
{
	char *colons = after(symbol, "TRACE_") ? strstr(symbol, "::") : NULL;

	if (colons)
		*ret = (struct jit_name){ symbol, cut_at(colons) + 1, cut_number(colons + 2, ':'),
			                  LANGUAGE_LUA };
	return colons;
}

/* JIT$Cart::add, and TRACE-7$Cart::add$12 */
static bool parse_php(char *symbol, struct jit_name *ret)
{
	char *dollar = after(symbol, "JIT$") || after(symbol, "TRACE-") ? strchr(symbol, '$') : NULL;

	if (dollar) {
		cut_number(dollar + 1, '$');
		*ret = (struct jit_name){ dollar + 1, "", 0, LANGUAGE_PHP };
	}
	return dollar;
}

/* wasm[0]::function[3]::work */
static bool parse_wasm(char *symbol, struct jit_name *ret)
{
	char *index = after(symbol, "wasm[") ? strstr(symbol, "::function[") : NULL;
	char *name = index ? strstr(index, "]::") : NULL;

	*ret = (struct jit_name){ name ? name + 3 : symbol, "", 0, LANGUAGE_WASM };
	return after(symbol, "wasm[");
}

struct jit_name jit_name_parse(char *symbol)
{
	/* One that returns false has left the symbol alone. */
	static bool (*const parsers[])(char *, struct jit_name *) = {
		parse_python, parse_v8,  parse_julia, parse_erlang, parse_ruby,
		parse_lua,    parse_php, parse_wasm,  parse_dotnet, parse_java,
	};
	struct jit_name name;

	for (size_t i = 0; i < COUNT_OF(parsers); i++)
		if (parsers[i](symbol, &name))
			return name;
	return (struct jit_name){ symbol, "" };
}
