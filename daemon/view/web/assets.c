#include "view/web/assets.h"

#include "base/text.h"

/* The Makefile writes web_assets.inc, with a line ASSET(symbol, "name", "path") for each file. */

#define ASSET(symbol, name, path)                                                                            \
	__asm__(".pushsection .rodata\n" #symbol ": .incbin \"" path "\"\n.byte 0\n.popsection");            \
	extern const char(symbol)[] __attribute__((visibility("hidden")));
#include <web_assets.inc>
#undef ASSET

const struct asset web_assets[] = {
#define ASSET(symbol, name, path) { name, symbol },
#include <web_assets.inc>
	{ 0 },
};

const char *web_asset_text(const char *name)
{
	for (const struct asset *asset = web_assets; asset->name; asset++)
		if (text_equal(asset->name, name))
			return asset->text;
	return "";
}
