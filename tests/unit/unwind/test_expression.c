#include <dwarf.h>

#include "unit.h"
#include "unwind/expression.h"

static int evaluate(const uint8_t *code, size_t size, uint64_t *ret)
{
	static const uint64_t words[] = { 0x1122334455667788, 42 };
	static const struct memory_window window = { 0x1000, sizeof(words), (const uint8_t *)words };
	static const struct frame_state state = {
		.values = { [REGISTER_SP] = 0x1000, [REGISTER_PC] = 0x402b },
		.known = 1 << REGISTER_SP | 1 << REGISTER_PC,
	};

	return expression_evaluate(cursor_over(code, size), &state, &(struct stack_copy){ &window, 1 }, NULL,
	                           ret);
}

#define EVALUATE(ret, ...) evaluate((uint8_t[]){ __VA_ARGS__ }, sizeof((uint8_t[]){ __VA_ARGS__ }), (ret))

static uint64_t value;

#define assert_fails(error, ...) assert_int_equal(EVALUATE(&value, __VA_ARGS__), (error))
#define assert_gives(expected, ...)                                                                          \
	assert_true(EVALUATE(&value, __VA_ARGS__) == 0 && value == (uint64_t)(expected))

static void computes(void **state)
{
	/* The CFA in a PLT entry, after its push. */
	assert_gives(0x1010, DW_OP_breg7, 8, DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and, DW_OP_lit11, DW_OP_ge,
	             DW_OP_lit3, DW_OP_shl, DW_OP_plus);
	assert_gives(50, DW_OP_breg7, 8, DW_OP_deref, DW_OP_plus_uconst, 8);
	assert_gives(0x7788, DW_OP_bregx, 7, 0, DW_OP_deref_size, 2);
	assert_gives(-3, DW_OP_const1s, 0xf9, DW_OP_lit2, DW_OP_div);
	assert_gives(-4, DW_OP_consts, 0x79, DW_OP_lit1, DW_OP_shra);
	assert_gives(7, DW_OP_lit7, DW_OP_neg, DW_OP_abs);
	assert_gives(1, DW_OP_lit0, DW_OP_not, DW_OP_lit0, DW_OP_lt);
	assert_gives(2, DW_OP_lit1, DW_OP_lit3, DW_OP_swap, DW_OP_minus);
	assert_gives(2, DW_OP_lit1, DW_OP_lit2, DW_OP_lit3, DW_OP_rot);
	assert_gives(3, DW_OP_lit1, DW_OP_lit2, DW_OP_lit3, DW_OP_rot, DW_OP_pick, 2);
	assert_gives(5, DW_OP_lit5, DW_OP_lit1, DW_OP_bra, 1, 0, DW_OP_lit6);
	assert_gives(6, DW_OP_lit5, DW_OP_lit0, DW_OP_bra, 1, 0, DW_OP_lit6);
	assert_gives(INT64_MIN, DW_OP_const8u, 0, 0, 0, 0, 0, 0, 0, 0x80, DW_OP_const1s, 0xff, DW_OP_div);
}

static void says_what_is_missing(void **state)
{
	assert_fails(-EFAULT, DW_OP_breg7, 9, DW_OP_deref);
	assert_fails(-ENODATA, DW_OP_breg3, 0);
	assert_fails(-ENODATA, DW_OP_breg31, 0);
}

static void rejects_nonsense(void **state)
{
	assert_fails(-EBADMSG, DW_OP_nop);
	assert_fails(-EBADMSG, DW_OP_lit1, DW_OP_plus);
	assert_fails(-EBADMSG, DW_OP_lit1, DW_OP_lit0, DW_OP_mod);
	assert_fails(-EBADMSG, DW_OP_const4u, 1);
	assert_fails(-EBADMSG, DW_OP_skip, 0xfd, 0xff);
	assert_fails(-EBADMSG, DW_OP_lit1, DW_OP_skip, 0xfc, 0xff);
	assert_fails(-EBADMSG, DW_OP_lit1, DW_OP_skip, 0, 0x80);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(computes),
		cmocka_unit_test(says_what_is_missing),
		cmocka_unit_test(rejects_nonsense),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
