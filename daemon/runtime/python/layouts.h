/* The layouts of the CPython versions that are known. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "python_sample.h"

/* What leads from a module to its methods, before 3.11. */
struct python_class_offsets {
	__u16 dict_keys;
	__u16 type_flags, type_dict, type_qualified_name;
	__u16 function_code, function_closure, function_qualified_name;
};

struct python_version {
	struct python_layout layout;
	struct python_class_offsets classes;
	struct python_offsets in_debug_offsets; /* where _Py_DebugOffsets has each offset, or 0 */
};

/* Ordered by version. */
extern const struct python_version python_versions[];
extern const size_t python_version_count;

/* NULL if it is not known. */
const struct python_version *python_version_find(unsigned minor, bool is_free_threaded);
