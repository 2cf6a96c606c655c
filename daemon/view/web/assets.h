/* The files of page/, built into the program. */
#pragma once

struct asset {
	const char *name;
	const char *text;
};

/* Ends with one that has no name. */
extern const struct asset web_assets[];

/* "" if there is no such file. */
const char *web_asset_text(const char *name);
