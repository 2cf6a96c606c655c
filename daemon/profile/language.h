/*
 * The language of a frame that is in no file. pprof has no field for it, so such a frame belongs to an
 * empty mapping that is named for its kind and language, as in "[interpreted:python]" and "[jit:java]".
 */
#pragma once

#include "profile/profile.h"

/* `language` is a word in lower case. Returns the mapping's ID. */
uint32_t profile_add_language_mapping(struct profile *profile, enum frame_kind kind, const char *language);

/* Those that the views and collectors tell apart. */
enum language {
	LANGUAGE_UNKNOWN,
	LANGUAGE_GO,
	LANGUAGE_RUST,
	LANGUAGE_PYTHON,
	LANGUAGE_JAVA,
	LANGUAGE_JAVASCRIPT,
	LANGUAGE_JULIA,
	LANGUAGE_RUBY,
	LANGUAGE_DOTNET,
	LANGUAGE_ERLANG,
	LANGUAGE_LUA,
	LANGUAGE_PHP,
	LANGUAGE_WASM,
	LANGUAGE_COUNT,
};

struct language_names {
	const char *word;       /* in mappings, JSON and Parquet */
	const char *title;      /* for people */
	const char *frame_type; /* OpenTelemetry's profile.frame.type */
};

/* The texts of LANGUAGE_UNKNOWN are NULL. */
const struct language_names *language_names(enum language language);

/* That of one function, which may be 0, at a location. Native code is told by its source file. */
enum language profile_language(const struct profile *profile, const struct profile_location *location,
                               uint32_t function);
