/*
 * Fixed work in three functions: parse (20%), solve (60%) and emit (20%).
 * Usage: three_stages ROUNDS [PERCENT], where PERCENT is how much more work parse does.
 */
#include <stdint.h>
#include <stdlib.h>

#define STAGE __attribute__((noipa)) static

enum {
	STEPS = 100000
};

static uint64_t table[4096];

STAGE uint64_t parse(uint64_t state, long steps)
{
	while (steps--)
		state = (state ^ state >> 29) * 0x9e3779b97f4a7c15 + 1;
	return state;
}

STAGE uint64_t solve(uint64_t state, long steps)
{
	while (steps--)
		table[steps % 4096] += state = (state ^ state >> 31) * 0xbf58476d1ce4e5b9 + 1;
	return state;
}

STAGE uint64_t emit(uint64_t state, long steps)
{
	while (steps--)
		state = (state ^ state >> 27) * 0x94d049bb133111eb + table[steps % 4096];
	return state;
}

STAGE uint64_t one_round(uint64_t state, long percent)
{
	return emit(solve(parse(state, STEPS + STEPS * percent / 100), 3 * STEPS), STEPS) + 1;
}

int main(int argc, char **argv)
{
	uint64_t state = 1;

	for (long rounds = argc > 1 ? atol(argv[1]) : 0; rounds > 0; rounds--)
		state = one_round(state, argc > 2 ? atol(argv[2]) : 0);
	return state == 0;
}
