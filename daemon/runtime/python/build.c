#include "runtime/python/build.h"

#include <string.h>

#include "base/arith.h"
#include "runtime/python/eval_parts.h"

enum {
	FIRST_MINOR_WITH_ANCHORS = 11,
	FIRST_MINOR_WITH_DEBUG_OFFSETS = 13,
	FINAL_RELEASE = 0xf0,
	OFFSET_COUNT = sizeof(struct python_offsets) / sizeof(__u16),
};

/* The start of _Py_DebugOffsets, which is the start of _PyRuntime. */
struct debug_header {
	char cookie[8];
	uint64_t version, is_free_threaded;
};

/* Py_Version came with 3.11. An earlier version is told by a function that it was the first to have. */
static int guess_version(const struct code *code, uint64_t *ret)
{
	static const struct {
		const char *symbol;
		unsigned minor;
	} firsts[] = {
		{ "Py_NewRef", 10 }, { "PyFrame_GetCode", 9 }, { "PyConfig_Read", 8 }, { "_PyRuntime", 7 }
	};
	struct object_symbol symbol;

	*ret = 0;
	for (size_t i = 0; i < COUNT_OF(firsts); i++) {
		int r = object_find_symbol(code->object, code->source, firsts[i].symbol, &symbol);

		if (r == 0)
			*ret = 3 << 24 | firsts[i].minor << 16 | FINAL_RELEASE;
		if (r != -ENOENT)
			return r;
	}
	return 0;
}

/* As PY_VERSION_HEX, or 0 for one before 3.7. */
static int read_version(const struct code *code, uint64_t *ret)
{
	struct object_symbol symbol;
	int r = object_find_symbol(code->object, code->source, "Py_Version", &symbol);

	if (r == -ENOENT)
		return guess_version(code, ret);
	return r ?: object_read(code->object, code->source, symbol.elf_address, ret, sizeof(*ret));
}

/* Replaces the offsets from the headers by those that the runtime states. */
static int apply_debug_offsets(const struct code *code, struct python_build *build)
{
	__u16 places[OFFSET_COUNT], offsets[OFFSET_COUNT];

	memcpy(places, &build->version->in_debug_offsets, sizeof(places));
	memcpy(offsets, &build->layout.at, sizeof(offsets));
	for (size_t i = 0; i < OFFSET_COUNT; i++) {
		uint64_t stated = offsets[i];
		int r = places[i] ? object_read(code->object, code->source,
		                                build->runtime_address + places[i], &stated, sizeof(stated))
		                  : 0;

		if (r < 0 || stated > UINT16_MAX)
			return r ?: -ENOENT;
		offsets[i] = stated;
	}
	memcpy(&build->layout.at, offsets, sizeof(offsets));
	return 0;
}

/* Fails with -ENOENT if the layout is not known. */
static int read_layout(const struct code *code, uint64_t version, struct python_build *build)
{
	unsigned minor = version >> 16 & 0xff;
	bool has_table = minor >= FIRST_MINOR_WITH_DEBUG_OFFSETS;
	struct debug_header header = { 0 };

	if (has_table) {
		int r = object_read(code->object, code->source, build->runtime_address, &header,
		                    sizeof(header));

		if (r < 0 || memcmp(header.cookie, "xdebugpy", sizeof(header.cookie)) != 0 ||
		    header.version != version)
			return r ?: -ENOENT;
	}
	build->version = version >> 24 == 3 ? python_version_find(minor, header.is_free_threaded) : NULL;
	if (!build->version)
		return -ENOENT;
	build->layout = build->version->layout;

	int r = has_table ? apply_debug_offsets(code, build) : 0;
	if (r < 0 || (version & FINAL_RELEASE) == FINAL_RELEASE)
		return r;
	/* Until a version is final, the table itself may be laid out otherwise. */
	return has_table && memcmp(&build->layout, &build->version->layout, sizeof(build->layout)) == 0
	               ? 0
	               : -ENOENT;
}

static void name_release(uint64_t version, struct python_build *build)
{
	if (!version)
		snprintf(build->release, sizeof(build->release), "3.6 or older");
	else
		snprintf(build->release, sizeof(build->release), "%u.%u%s", (unsigned)(version >> 24 & 0xff),
		         (unsigned)(version >> 16 & 0xff),
		         (version & FINAL_RELEASE) == FINAL_RELEASE ? "" : " (a pre-release)");
}

static int read_known(const struct code *code, uint64_t version, struct python_build *build)
{
	struct object_symbol runtime, eval;
	int r = object_find_symbol(code->object, code->source, "_PyRuntime", &runtime)
	                ?: object_find_symbol(code->object, code->source, "_PyEval_EvalFrameDefault", &eval);

	if (r != 0)
		return r;
	build->runtime_address = runtime.elf_address;
	build->eval_parts[0] = eval.elf_address;
	r = read_layout(code, version, build);
	if (r < 0 || build->layout.minor >= FIRST_MINOR_WITH_ANCHORS)
		return r;
	return python_find_split_parts(code, eval, build->eval_parts + 1, PYTHON_MAX_EVAL_PARTS - 1);
}

int python_build_read(const struct code *code, struct python_build *ret)
{
	struct python_build build = { 0 };
	uint64_t version = 0;
	int r = read_version(code, &version) ?: read_known(code, version, &build);

	if (r == -ENOENT)
		build = (struct python_build){ 0 };
	else if (r < 0)
		return r;
	name_release(version, &build);
	*ret = build;
	return 0;
}
