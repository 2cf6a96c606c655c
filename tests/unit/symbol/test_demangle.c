#include "unit.h"

#include <string.h>

#include "base/buffer.h"
#include "symbol/child/demangle.h"

static void expect(const char *symbol, const char *name)
{
	char out[SYMBOL_TEXT_MAX_BYTES];

	demangle(symbol, out);
	assert_string_equal(out, name);
}

static void test_cxx(void **state)
{
	expect("_ZN4shop6Basket3addEPKci", "shop::Basket::add");
	expect("_Z3maxIiET_S0_S0_", "max<int>");
	expect("_ZN12_GLOBAL__N_14stepEv", "(anonymous namespace)::step");
	expect("_ZN4shop6BasketD2Ev.cold", "shop::Basket::~Basket");
	expect("_Z5solvePd._omp_fn.0", "solve._omp_fn.0");
	expect("_Znwm@plt", "operator new@plt");
}

static void test_rust(void **state)
{
	expect("_ZN5words5count17h0123456789abcdefE", "words::count");
	expect("_ZN5words5count17h0123456789abcdefE.llvm.42", "words::count");
	expect("_ZN46_$LT$a..Basket$u20$as$u20$core..fmt..Debug$GT$3fmt17h0123456789abcdefE",
	       "<a::Basket as core::fmt::Debug>::fmt");
	expect("_RNvNtCs1234_7mycrate5inner4work", "mycrate::inner::work");
}

static void test_fortran(void **state)
{
	expect("__heat_solver_MOD_relax", "heat_solver::relax");
	expect("__solver_MOD_relax.constprop.0", "solver::relax");
	expect("_QMsolverPrelax", "solver::relax");
	expect("dgemm_", "dgemm_");
	expect("___MOD_", "___MOD_");
}

static void test_plain_names(void **state)
{
	expect("parse.isra.0.cold", "parse");
	expect("parse.part.0.constprop.12", "parse");
	expect("nested.0", "nested.0");
	expect("std.mem.eql", "std.mem.eql");
	expect(".cold", ".cold");
	expect("_Zbroken", "_Zbroken");
	expect("f", "f");
}

/* Each pair is made of two of the one before it. */
static void test_exponential_symbol_stays_mangled(void **state)
{
	scoped_value(buffer_done) struct buffer symbol = { 0 };

	buffer_append_text(&symbol, "_Z1fI1PIiiE");
	for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
		buffer_printf(&symbol, "S0_IS%c_S%c_E", *digit, *digit);
	buffer_append_text(&symbol, "Evv");
	expect(buffer_text(&symbol), buffer_text(&symbol));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_cxx),
		cmocka_unit_test(test_rust),
		cmocka_unit_test(test_fortran),
		cmocka_unit_test(test_plain_names),
		cmocka_unit_test(test_exponential_symbol_stays_mangled),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
