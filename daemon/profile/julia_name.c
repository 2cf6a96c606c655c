#include "profile/julia_name.h"

#include "base/arith.h"
#include "base/text.h"

static const char *without_prefix(const char *symbol)
{
	if (text_after(symbol, "jfptr_") || text_after(symbol, "jlcapi_"))
		return symbol;
	return text_after(symbol, "julia_") ?: text_after(symbol, "japi1_") ?: text_after(symbol, "japi3_");
}

static bool is_serial(const char *text)
{
	return *text >= '0' && *text <= '9' && !text[strspn(text, "0123456789.")];
}

const char *julia_function_in(const char *symbol, size_t *ret_length)
{
	const char *function = without_prefix(symbol), *end = function ? strrchr(function, '_') : NULL;

	if (!end || end == function || !is_serial(end + 1))
		return NULL;
	*ret_length = end - function;
	return function;
}

void julia_unescape(char *name)
{
	static const char *const escapes[] = {
		" SP.",  "!NOT.", "\"DQT.", "#YY.",  "%REM.", "&AND.", "'SQT.", "(LPR.", ")RPR.", "*MUL.",
		"+SUM.", "-SUB.", ".DOT.",  "/DIV.", ":COL.", "<LT.",  "=EQ.",  ">GT.",  "?QQ.",  "@AT.",
		"[LBR.", "]RBR.", "\\RDV.", "^POW.", "`TIC.", "{LCR.", "|OR.",  "}RCR.", "~TLD.",
	};
	const char *in = name;

	while (*in) {
		size_t i = 0;

		while (i < COUNT_OF(escapes) && !text_after(in, escapes[i] + 1))
			i++;
		*name++ = *(i < COUNT_OF(escapes) ? escapes[i] : in);
		in += i < COUNT_OF(escapes) ? strlen(escapes[i] + 1) : 1;
	}
	*name = 0;
}
