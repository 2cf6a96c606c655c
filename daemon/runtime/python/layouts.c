#include "runtime/python/layouts.h"

#include "base/arith.h"

const struct python_version python_versions[] = {
#include "runtime/python/layouts.inc"
};
const size_t python_version_count = COUNT_OF(python_versions);

const struct python_version *python_version_find(unsigned minor, bool is_free_threaded)
{
	for (const struct python_version *version = python_versions;
	     version < python_versions + python_version_count; version++)
		if (version->layout.minor == minor && version->layout.is_free_threaded == is_free_threaded)
			return version;
	return NULL;
}
