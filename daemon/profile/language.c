#include "profile/language.h"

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
