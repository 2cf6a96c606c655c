#include "symbol/child/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdio.h>

#include "base/arith.h"
#include "base/text.h"
#include "profile/julia_name.h"

struct output {
	char *text;
	size_t length;
	jmp_buf full;
};

/* Back references let a short symbol expand without end, and the demanglers cannot be told to stop. */
static void append(const char *piece, size_t length, void *context)
{
	struct output *output = context;

	if (length >= SYMBOL_TEXT_MAX_BYTES - output->length)
		longjmp(output->full, 1);
	memcpy(output->text + output->length, piece, length);
	output->length += length;
	output->text[output->length] = '\0';
}

static bool run(int (*demangler)(const char *, int, demangle_callbackref, void *), const char *symbol,
                char *out)
{
	struct output output = { out };

	if (setjmp(output.full))
		return false;
	return demangler(symbol, DMGL_ANSI, append, &output) && output.length;
}

/* Cuts ".cold", ".isra.0", ".llvm.1234" and the like off the end. */
static void cut_clone_suffixes(char *symbol)
{
	static const char *const numbered[] = { ".cold.", ".constprop.", ".isra.",        ".llvm.",
		                                ".part.", ".lto_priv.",  ".specialized.", ".__uniq." };

	for (char *dot; (dot = strrchr(symbol, '.')) && dot != symbol; *dot = '\0') {
		if (text_equal(dot, ".cold") || text_equal(dot, ".localalias"))
			continue;
		if (!dot[1] || dot[1 + strspn(dot + 1, "0123456789")])
			return;

		bool known = false;
		dot = memrchr(symbol + 1, '.', dot - symbol - 1);
		for (size_t i = 0; dot && i < COUNT_OF(numbered); i++)
			known |= text_after(dot, numbered[i]) != NULL;
		if (!known)
			return;
	}
}

/* gfortran writes __module_MOD_procedure, and flang _QMmodulePprocedure. */
static bool demangle_fortran(const char *symbol, char *out)
{
	static const char name_letters[] = "abcdefghijklmnopqrstuvwxyz0123456789_";
	const char *module, *procedure = NULL;
	size_t length = 0;

	if ((module = text_after(symbol, "__"))) {
		length = strspn(module, name_letters);
		procedure = length > 1 ? text_after(module + --length, "_MOD_") : NULL;
	} else if ((module = text_after(symbol, "_QM"))) {
		length = strspn(module, name_letters);
		procedure = text_after(module + length, "P");
	}
	if (!procedure || !length || !procedure[0])
		return false;
	snprintf(out, SYMBOL_TEXT_MAX_BYTES, "%.*s::%s", (int)length, module, procedure);
	return true;
}

static bool demangle_julia(const char *symbol, char *out)
{
	size_t length;
	const char *function = julia_function_in(symbol, &length);

	if (function) {
		snprintf(out, SYMBOL_TEXT_MAX_BYTES, "%.*s", (int)length, function);
		julia_unescape(out);
	}
	return function;
}

static void append_suffix(char *out, const char *suffix)
{
	size_t length = strlen(out);

	snprintf(out + length, SYMBOL_TEXT_MAX_BYTES - length, "%s", suffix);
}

void demangle(const char *symbol, char out[SYMBOL_TEXT_MAX_BYTES])
{
	const char *stub_suffix = strchrnul(symbol, '@');
	char bare[SYMBOL_TEXT_MAX_BYTES];

	snprintf(bare, sizeof(bare), "%.*s", (int)(stub_suffix - symbol), symbol);
	cut_clone_suffixes(bare);

	/* Rust goes first, as its older symbols are valid C++ too. */
	if (!run(rust_demangle_callback, bare, out) && !demangle_fortran(bare, out) &&
	    !demangle_julia(bare, out)) {
		if (text_after(bare, "_Z") && run(cplus_demangle_v3_callback, bare, out))
			append_suffix(out, strchrnul(bare, '.')); /* such as OpenMP's "._omp_fn.0" */
		else
			memcpy(out, bare, strlen(bare) + 1);
	}
	append_suffix(out, stub_suffix);
}
