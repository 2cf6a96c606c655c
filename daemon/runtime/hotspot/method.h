/* A Java method's name, file and lines. */
#pragma once

#include "runtime/hotspot/layout.h"

/* One block of memory, for free(). */
struct jvm_method {
	uint64_t address;
	uint64_t identity; /* a hash of all the rest */
	size_t bytes;
	struct jvm_range bytecodes;
	const char *name, *file; /* "com.example.Class.method", and "com/example/Class.java" or "" */
	size_t line_count;
	struct jvm_line {
		uint16_t bytecode_index, line;
	} lines[];
};

/* Returns NULL if no method is there, or without memory. */
struct jvm_method *jvm_method_read(struct jvm_reader *reader, const struct jvm_layout *layout,
                                   uint64_t address);

/* These give 0 for a line that is not known. */
uint32_t jvm_method_line(const struct jvm_method *method, uint64_t bytecode_index);
uint32_t jvm_method_first_line(const struct jvm_method *method);
