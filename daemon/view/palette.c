#include "view/palette.h"

#define OF_LANGUAGE(language) (FRAME_MARKER + (language))

static const struct paint paints[PALETTE_SIZE] = {
	[FRAME_NATIVE] = { { "#9cc3ee", "#aecff3", "#8db8e8", "#bfd9f5" }, { 153, 117 } },
	[FRAME_KERNEL] = { { "#f5b878", "#f7c690", "#f2ab62", "#f9d3a8" }, { 222, 215 } },
	[FRAME_JIT] = { { "#a0d6a0", "#b2dfb2", "#8ecd8e", "#c3e6c3" }, { 157, 114 } },
	[FRAME_INTERPRETED] = { { "#cdb3ea", "#d7c2ef", "#c3a4e5", "#e1d1f3" }, { 225, 183 } },
	[FRAME_MARKER] = { { "#d9dce1", "#d9dce1", "#d9dce1", "#d9dce1" }, { 252, 249 } },
	[OF_LANGUAGE(LANGUAGE_GO)] = { { "#94e0dd", "#a8e6e4", "#81dad7", "#bcebea" }, { 123, 87 } },
	[OF_LANGUAGE(LANGUAGE_RUST)] = { { "#ea8ab2", "#eea0c0", "#e774a4", "#f2b5cf" }, { 218, 211 } },
	[OF_LANGUAGE(LANGUAGE_PYTHON)] = { { "#f5e580", "#f7ea97", "#f3e068", "#f8efaf" }, { 229, 227 } },
	[OF_LANGUAGE(LANGUAGE_JAVA)] = { { "#98ddaf", "#abe3be", "#85d6a0", "#bee9cc" }, { 121, 78 } },
	[OF_LANGUAGE(LANGUAGE_JAVASCRIPT)] = { { "#cbe391", "#d4e9a5", "#c1de7c", "#deeeba" }, { 192, 149 } },
	[OF_LANGUAGE(LANGUAGE_JULIA)] = { { "#d394e0", "#dba8e6", "#cb81da", "#e4bceb" }, { 219, 177 } },
	[OF_LANGUAGE(LANGUAGE_RUBY)] = { { "#f18783", "#f49d9a", "#ef706c", "#f6b3b1" }, { 217, 210 } },
	[OF_LANGUAGE(LANGUAGE_DOTNET)] = { { "#928aea", "#a6a0ee", "#7e74e7", "#bab5f2" }, { 147, 141 } },
	[OF_LANGUAGE(LANGUAGE_ERLANG)] = { { "#d2a2c6", "#dbb3d1", "#ca91bc", "#e3c4db" }, { 182, 175 } },
	[OF_LANGUAGE(LANGUAGE_LUA)] = { { "#9faad6", "#b0b9dd", "#8d9ace", "#c2c9e5" }, { 146, 110 } },
	[OF_LANGUAGE(LANGUAGE_PHP)] = { { "#b7a5cf", "#c4b6d8", "#a995c6", "#d1c7e1" }, { 189, 140 } },
	[OF_LANGUAGE(LANGUAGE_WASM)] = { { "#d2bea2", "#dbcab3", "#cab291", "#e3d6c4" }, { 187, 180 } },
};

unsigned palette_index(const struct group *group)
{
	if (group->language)
		return OF_LANGUAGE(group->language);
	return group->kind < FRAME_MARKER ? group->kind : FRAME_MARKER;
}

const struct paint *palette_paint(unsigned index)
{
	return &paints[index];
}

const char *palette_title(unsigned index)
{
	static const char *const kinds[] = {
		[FRAME_NATIVE] = "native",           [FRAME_KERNEL] = "kernel", [FRAME_JIT] = "JIT",
		[FRAME_INTERPRETED] = "interpreted", [FRAME_MARKER] = "other",
	};

	return index <= FRAME_MARKER ? kinds[index] : language_names(index - FRAME_MARKER)->title;
}
