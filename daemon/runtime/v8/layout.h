/* Where one build of V8 keeps things: what its `v8dbg_*` symbols say, and by version what they leave out. */
#pragma once

#include "unwind/unwind.h"

#include "v8_frames.h"

enum {
	V8_OPERAND_SCALES = 3,
	V8_MAX_BYTECODES = 256,
};

/* An `_at` counts bytes from an object's start, and an `_index` counts elements or slots. */
struct v8_layout {
	int32_t major, minor;
	int32_t tagged_bytes;

	int32_t map_type_at, array_length_at, array_data_at;
	int32_t string_length_at, string_chars_at, cons_first_at, cons_second_at, sliced_parent_at,
		sliced_offset_at, thin_actual_at, external_resource_at, first_nonstring_type;

	int32_t function_shared_at, shared_name_at, shared_script_at, shared_flags_at;
	int32_t scope_locals_index, scope_variables_index;
	int32_t script_source_at, script_name_at, script_line_ends_at, debug_info_script_at;
	int32_t bytecode_data_at, bytecode_positions_at;

	int32_t code_data_at, code_positions_at, code_stream_at, code_start_at, code_size_at, code_flags_at;
	int32_t code_kind_mask, baseline_kind, regexp_kind;
	int32_t deopt_literals_index, deopt_shared_index, deopt_inlinings_index;

	int32_t shared_type, scope_type, script_type, debug_info_type, bytecode_type, code_type, stream_type;
	int32_t wrapper_type, byte_array_type, trusted_byte_array_type;
	int32_t regexp_frame_type, wasm_frame_type;

	int32_t exit_position_mode; /* RelocInfo::DEOPT_SCRIPT_OFFSET, or 0 */
	int32_t safepoint_count_at; /* in Maglev's table */
	bool marks_breakable_positions;
	size_t bytecode_count; /* 0 if their sizes are not known */
	uint8_t bytecode_sizes[V8_OPERAND_SCALES][V8_MAX_BYTECODES];
};

/* Returns 0, -EAGAIN, or -ENOTSUP for a version or build that is not known. The version is set even then. */
int v8_layout_read(const struct code *code, struct v8_layout *layout);

struct v8_settings v8_layout_settings(const struct v8_layout *layout);
