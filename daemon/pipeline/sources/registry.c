#include "pipeline/sources/source.h"

const struct type_source_kind *const type_source_registry[] = {
	NULL,
};
