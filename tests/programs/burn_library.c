#include "burn.h"

void WORK(double milliseconds);
void run_library(double milliseconds);

__attribute__((noipa)) void WORK(double milliseconds)
{
	burn(milliseconds);
}

void run_library(double milliseconds)
{
	WORK(milliseconds);
	__asm__ volatile(""); /* no tail call */
}

void count_down(int rounds);

/* Refers to nothing outside itself, so it runs at any address. */
void count_down(int rounds)
{
	for (volatile int left = rounds; left; left--)
		;
}
