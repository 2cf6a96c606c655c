#include "runtime/v8/layout.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/arith.h"
#include "runtime/v8/releases.h"

#define MAJOR_SYMBOL "_ZN2v88internal7Version6major_E"
#define MINOR_SYMBOL "_ZN2v88internal7Version6minor_E"
#define BYTECODE_SIZES_SYMBOL "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"

enum {
	REQUIRED = -1,
	ABSENT = 0xffff, /* no object has this type */
	MAX_SPELLINGS = 3,
	WORD_BYTES = 8,
};

struct constant {
	size_t field;
	int32_t otherwise;
	const char *spellings[MAX_SPELLINGS];
};

#define AT(field) offsetof(struct v8_layout, field)

/* Where a value is given, it holds for the known releases that lack the symbol. */
static const struct constant constants[] = {
	{ AT(tagged_bytes), REQUIRED, { "TaggedSize" } },
	{ AT(map_type_at), REQUIRED, { "class_Map__instance_type__uint16_t" } },
	{ AT(array_length_at), REQUIRED, { "class_FixedArrayBase__length__SMI" } },
	{ AT(array_data_at), 16, { "class_FixedArray__data__uintptr_t" } },
	{ AT(string_length_at), REQUIRED, { "class_String__length__int32_t" } },
	{ AT(string_chars_at), REQUIRED, { "class_SeqOneByteString__chars__char" } },
	{ AT(cons_first_at), REQUIRED, { "class_ConsString__first__String" } },
	{ AT(cons_second_at), REQUIRED, { "class_ConsString__second__String" } },
	{ AT(sliced_parent_at), REQUIRED, { "class_SlicedString__parent__String" } },
	{ AT(sliced_offset_at), REQUIRED, { "class_SlicedString__offset__SMI" } },
	{ AT(thin_actual_at), REQUIRED, { "class_ThinString__actual__String" } },
	{ AT(external_resource_at), REQUIRED, { "class_ExternalString__resource__Object" } },
	{ AT(first_nonstring_type), REQUIRED, { "FirstNonstringType" } },
	{ AT(function_shared_at), REQUIRED, { "class_JSFunction__shared__SharedFunctionInfo" } },
	{ AT(shared_name_at),
	  REQUIRED,
	  { "class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_",
	    "class_SharedFunctionInfo__name_or_scope_info__Tagged_Object_",
	    "class_SharedFunctionInfo__name_or_scope_info__Object" } },
	{ AT(shared_script_at),
	  REQUIRED,
	  { "class_SharedFunctionInfo__script__Tagged_HeapObject_",
	    "class_SharedFunctionInfo__script_or_debug_info__HeapObject",
	    "class_SharedFunctionInfo__script__HeapObject" } },
	{ AT(shared_flags_at), REQUIRED, { "class_SharedFunctionInfo__flags__int" } },
	{ AT(scope_locals_index), REQUIRED, { "scopeinfo_idx_ncontextlocals" } },
	{ AT(scope_variables_index), REQUIRED, { "scopeinfo_idx_first_vars" } },
	{ AT(script_source_at), REQUIRED, { "class_Script__source__Object" } },
	{ AT(script_name_at), REQUIRED, { "class_Script__name__Object" } },
	{ AT(script_line_ends_at), REQUIRED, { "class_Script__line_ends__Object" } },
	{ AT(bytecode_data_at), REQUIRED, { "class_BytecodeArray__data__uintptr_t" } },
	{ AT(code_data_at), 8, { "class_Code__deoptimization_data__FixedArray" } },
	{ AT(code_positions_at), 16, { "class_Code__source_position_table__ByteArray" } },
	{ AT(code_stream_at),
	  32,
	  { "class_Code__instruction_stream__Tagged_InstructionStream_",
	    "class_Code__instruction_stream__InstructionStream" } },
	{ AT(code_start_at), 40, { "class_Code__instruction_start__Address" } },
	{ AT(code_flags_at), 48, { "class_Code__flags__uint32_t" } },
	{ AT(code_size_at), 56, { "class_Code__instruction_size__int" } },
	{ AT(code_kind_mask), REQUIRED, { "CodeKindFieldMask" } },
	{ AT(baseline_kind), REQUIRED, { "CodeKindBaseline" } },
	{ AT(deopt_literals_index), REQUIRED, { "DeoptimizationDataLiteralArrayIndex" } },
	{ AT(deopt_shared_index),
	  REQUIRED,
	  { "DeoptimizationDataWrappedSharedFunctionInfoIndex", "DeoptimizationDataSharedFunctionInfoIndex",
	    "DeoptimizationDataSharedFunctionInfoWrapperIndex" } },
	{ AT(deopt_inlinings_index), REQUIRED, { "DeoptimizationDataInliningPositionsIndex" } },
	{ AT(shared_type), REQUIRED, { "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE" } },
	{ AT(scope_type), REQUIRED, { "type_ScopeInfo__SCOPE_INFO_TYPE" } },
	{ AT(script_type), REQUIRED, { "type_Script__SCRIPT_TYPE" } },
	{ AT(debug_info_type), ABSENT, { "type_DebugInfo__DEBUG_INFO_TYPE" } },
	{ AT(bytecode_type), REQUIRED, { "type_BytecodeArray__BYTECODE_ARRAY_TYPE" } },
	{ AT(code_type), REQUIRED, { "type_Code__CODE_TYPE" } },
	{ AT(stream_type), REQUIRED, { "type_InstructionStream__INSTRUCTION_STREAM_TYPE" } },
	{ AT(wrapper_type), ABSENT, { "type_SharedFunctionInfoWrapper__SHARED_FUNCTION_INFO_WRAPPER_TYPE" } },
	{ AT(byte_array_type), REQUIRED, { "type_ByteArray__BYTE_ARRAY_TYPE" } },
	{ AT(trusted_byte_array_type), ABSENT, { "type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE" } },
	{ AT(regexp_frame_type), ABSENT, { "frametype_IrregexpFrame" } },
	{ AT(wasm_frame_type), ABSENT, { "frametype_WasmFrame" } },
};

static int read_number(const struct code *code, const char *name, int32_t *ret)
{
	struct object_symbol symbol;
	int r = object_find_symbol(code->object, code->source, name, &symbol);

	if (r < 0)
		return r;
	*ret = 0; /* what is zero is not in the file */
	r = object_read(code->object, code->source, symbol.elf_address, ret, sizeof(*ret));
	return r == -ENOENT ? 0 : r;
}

static int read_constant(const struct code *code, const struct constant *constant, struct v8_layout *layout)
{
	int32_t value = constant->otherwise;
	int r = -ENOENT;

	for (size_t i = 0; i < MAX_SPELLINGS && constant->spellings[i] && r == -ENOENT; i++) {
		char name[128];

		snprintf(name, sizeof(name), "v8dbg_%s", constant->spellings[i]);
		r = read_number(code, name, &value);
	}
	memcpy((char *)layout + constant->field, &value, sizeof(value));
	if (r < 0 && r != -ENOENT)
		return r;
	return value < 0 || value > ABSENT ? -ENOTSUP : 0;
}

static int read_bytecode_sizes(const struct code *code, struct v8_layout *layout)
{
	struct object_symbol symbol;
	int r = object_find_symbol(code->object, code->source, BYTECODE_SIZES_SYMBOL, &symbol);

	if (r < 0 || symbol.size > sizeof(layout->bytecode_sizes))
		return r == -EAGAIN ? r : 0;

	size_t count = symbol.size / V8_OPERAND_SCALES;
	for (size_t scale = 0; scale < V8_OPERAND_SCALES && r == 0; scale++)
		r = object_read(code->object, code->source, symbol.elf_address + scale * count,
		                layout->bytecode_sizes[scale], count);
	layout->bytecode_count = r == 0 ? count : 0;
	return r == -EAGAIN ? r : 0;
}

/* All reads are tried, so that the parts of the file that they lack are sent for together. */
static int worse(int a, int b)
{
	return a == -EAGAIN || b == -EAGAIN ? -EAGAIN : a < 0 || b < 0 ? -ENOTSUP : 0;
}

int v8_layout_read(const struct code *code, struct v8_layout *layout)
{
	*layout = (struct v8_layout){ 0 };

	int r = read_number(code, MAJOR_SYMBOL, &layout->major);
	r = worse(r, read_number(code, MINOR_SYMBOL, &layout->minor));
	for (size_t i = 0; i < COUNT_OF(constants); i++)
		r = worse(r, read_constant(code, &constants[i], layout));
	r = worse(r, read_bytecode_sizes(code, layout));
	if (r < 0)
		return r;
	return layout->tagged_bytes == WORD_BYTES && v8_release_complete_layout(layout) ? 0 : -ENOTSUP;
}

struct v8_settings v8_layout_settings(const struct v8_layout *layout)
{
	return (struct v8_settings){
		.map_type_at = layout->map_type_at,
		.function_shared_at = layout->function_shared_at,
		.shared_script_at = layout->shared_script_at,
		.shared_literal_id_at = layout->shared_flags_at + sizeof(uint32_t),
		.script_id_at = layout->script_line_ends_at + WORD_BYTES,
		.bytecode_positions_at = layout->bytecode_positions_at,
		.debug_info_script_at = layout->debug_info_script_at,
		.shared_type = layout->shared_type,
		.script_type = layout->script_type,
		.debug_info_type = layout->debug_info_type,
	};
}
