#include "runtime/v8/releases.h"

#include <string.h>

#include "base/arith.h"

struct release {
	int32_t major, minor;
	int32_t regexp_kind, bytecode_positions_at, debug_info_script_at;
	int32_t exit_position_mode, safepoint_count_at;
	bool marks_breakable_positions;

	/* Bytecodes::kBytecodeSizes, a digit of base 36 for each, where Node does not export it. */
	const char *bytecode_sizes[V8_OPERAND_SCALES];
};

static const struct release releases[] = {
	/* Node 20 */
	{ .major = 11, .minor = 3, .regexp_kind = 3, .bytecode_positions_at = 32, .debug_info_script_at = 24 },
	/* Node 22 */
	{ .major = 12, .minor = 4, .regexp_kind = 3, .bytecode_positions_at = 24, .exit_position_mode = 15 },
	/* Node 24 */
	{ .major = 13, .minor = 6,
	  .regexp_kind = 3,
	  .bytecode_positions_at = 24,
	  .exit_position_mode = 17,
	  .safepoint_count_at = 4,
 .bytecode_sizes = {
		  "111112345562121111124442222322211123334242244424443443533444545333333333"
		  "333333333333333222211222245545653455564455333333333122211541241434233331"
		  "1142222222222422222222222244235211112112454412211111111111111111",
		  "111113579793131111137773333533311125557373377737774775955777878555555555"
		  "555555555555555333311333379979b95799796699555555555133311761361656355551"
		  "1173333333333733333333333377359311113113797713311111111111111111",
		  "1111159dhbf515111115ddd555595551112999d5d55ddd5ddd6dd9h99dddede999999999"
		  "9999999999999995555115555dhhdhlh9dhhbfaahh999999999155511ba15a1a9a599991"
		  "11d5555555555d555555555555dd59h511115115dhdd15511111111111111111",
	  } },
	/* Node 25 */
	{ .major = 14, .minor = 1,
	  .regexp_kind = 3,
	  .bytecode_positions_at = 24,
	  .exit_position_mode = 17,
	  .safepoint_count_at = 4,
	  .marks_breakable_positions = true,
 .bytecode_sizes = {
		  "111112345562121111124442222322211123334242244424443443533444545233333333"
		  "333343333333333332222112222455456534555644553333333331222115412414342333"
		  "33111422222222224222222222222442352411112112454412211111111111111111",
		  "111113579793131111137773333533311125557373377737774775955777878355555555"
		  "55556555555555555333311333379979b957997966995555555551333117613616563555"
		  "55111733333333337333333333333773593711113113797713311111111111111111",
		  "1111159dhbf515111115ddd555595551112999d5d55ddd5ddd6dd9h99dddede599999999"
		  "9999a9999999999995555115555dhhdhlh9dhhbfaahh999999999155511ba15a1a9a5999"
		  "99111d5555555555d555555555555dd59h5d11115115dhdd15511111111111111111",
	  } },
	/* Node 26 */
	{ .major = 14, .minor = 6,
	  .regexp_kind = 4,
	  .bytecode_positions_at = 24,
	  .exit_position_mode = 17,
	  .safepoint_count_at = 4,
	  .marks_breakable_positions = true,
 .bytecode_sizes = {
		  "111112345562121111124442222322211123334242244424443443533444545333333333"
		  "333343333333333332222112222455456534555644553444444331222115412414342333"
		  "33111422222222224222222222222442352511112112454412211111111111111111",
		  "111113579793131111137773333533311125557373377737774775955777878555555555"
		  "55556555555555555333311333379979b957997966995555555551333117613616563555"
		  "55111733333333337333333333333773593911113113797713211111111111111111",
		  "1111159dhbf515111115ddd555595551112999d5d55ddd5ddd6dd9h99dddede999999999"
		  "9999a9999999999995555115555dhhdhlh9dhhbfaahh977777799155511ba15a1a9a5999"
		  "99111d5555555555d555555555555dd59h5h11115115dhdd15211111111111111111",
	  } },
};

static void copy_bytecode_sizes(const struct release *release, struct v8_layout *layout)
{
	layout->bytecode_count = strlen(release->bytecode_sizes[0]);
	for (size_t scale = 0; scale < V8_OPERAND_SCALES; scale++)
		for (size_t i = 0; i < layout->bytecode_count; i++) {
			char digit = release->bytecode_sizes[scale][i];

			layout->bytecode_sizes[scale][i] = digit <= '9' ? digit - '0' : digit - 'a' + 10;
		}
}

bool v8_release_complete_layout(struct v8_layout *layout)
{
	for (const struct release *release = releases; release < releases + COUNT_OF(releases); release++) {
		if (release->major != layout->major || release->minor != layout->minor)
			continue;
		layout->regexp_kind = release->regexp_kind;
		layout->bytecode_positions_at = release->bytecode_positions_at;
		layout->debug_info_script_at = release->debug_info_script_at;
		layout->exit_position_mode = release->exit_position_mode;
		layout->safepoint_count_at = release->safepoint_count_at;
		layout->marks_breakable_positions = release->marks_breakable_positions;
		if (!layout->bytecode_count && release->bytecode_sizes[0])
			copy_bytecode_sizes(release, layout);
		return true;
	}
	return false;
}
