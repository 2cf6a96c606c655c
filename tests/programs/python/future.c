/* Exports what a CPython of the future would, and burns CPU time. */
#include <time.h>

const unsigned long Py_Version = 0x036300f0;
char _PyRuntime[4096] = "xdebugpy";

__attribute__((noinline)) void _PyEval_EvalFrameDefault(void)
{
	while (clock() < CLOCKS_PER_SEC / 5)
		for (volatile int i = 0; i < 100000; i++)
			;
}

__attribute__((noinline)) int PyEval_EvalCode(void)
{
	_PyEval_EvalFrameDefault();
	return clock() < 0;
}

int main(void)
{
	return PyEval_EvalCode();
}
