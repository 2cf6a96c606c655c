#include "profile/language.h"

#include "base/text.h"

static const struct language_names names[LANGUAGE_COUNT] = {
	[LANGUAGE_GO] = { "go", "Go", "go" },
	[LANGUAGE_RUST] = { "rust", "Rust", "rust" },
	[LANGUAGE_PYTHON] = { "python", "Python", "cpython" },
	[LANGUAGE_JAVA] = { "java", "Java", "jvm" },
	[LANGUAGE_JAVASCRIPT] = { "javascript", "JavaScript", "v8js" },
	[LANGUAGE_JULIA] = { "julia", "Julia", "julia" },
	[LANGUAGE_RUBY] = { "ruby", "Ruby", "ruby" },
	[LANGUAGE_DOTNET] = { "dotnet", ".NET", "dotnet" },
	[LANGUAGE_ERLANG] = { "erlang", "Erlang", "beam" },
	[LANGUAGE_LUA] = { "lua", "Lua", "luajit" },
	[LANGUAGE_PHP] = { "php", "PHP", "php" },
	[LANGUAGE_WASM] = { "wasm", "WebAssembly", "wasm" },
};

uint32_t profile_add_language_mapping(struct profile *profile, enum frame_kind kind, const char *language)
{
	char name[64];

	snprintf(name, sizeof(name), "[%s:%s]", kind == FRAME_JIT ? "jit" : "interpreted", language);
	return profile_add_mapping(
		profile,
		&(struct profile_mapping){ .path = profile_add_string(profile, name),
	                                   .flags = MAPPING_HAS_FUNCTIONS | MAPPING_HAS_FILENAMES |
	                                            MAPPING_HAS_LINE_NUMBERS | MAPPING_HAS_INLINE_FRAMES });
}

const struct language_names *language_names(enum language language)
{
	return &names[language];
}

static enum language language_of_mapping(const char *path)
{
	const char *word = text_after(path, "[jit:") ?: text_after(path, "[interpreted:");

	for (enum language language = LANGUAGE_UNKNOWN + 1; word && language < LANGUAGE_COUNT; language++)
		if (text_equal(text_after(word, names[language].word) ?: "", "]"))
			return language;
	return LANGUAGE_UNKNOWN;
}

enum language profile_language(const struct profile *profile, const struct profile_location *location,
                               uint32_t function)
{
	if (location->kind == FRAME_NATIVE && function) {
		const char *file = profile_string(profile, profile_function(profile, function)->file);

		return text_ends_with(file, ".go")   ? LANGUAGE_GO
		       : text_ends_with(file, ".rs") ? LANGUAGE_RUST
		       : text_ends_with(file, ".jl") ? LANGUAGE_JULIA
		                                     : LANGUAGE_UNKNOWN;
	}
	if (!location->mapping)
		return LANGUAGE_UNKNOWN;
	return language_of_mapping(
		profile_string(profile, profile_mapping(profile, location->mapping)->path));
}
