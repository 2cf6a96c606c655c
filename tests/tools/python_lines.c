/* Reads "MINOR FIRST_LINE INSTRUCTIONS xHEX_TABLE" from each line, and prints each instruction's line. */
#include "base/scope.h"
#include "runtime/python/lines.h"

static unsigned digit_value(char digit)
{
	return digit <= '9' ? digit - '0' : digit - 'a' + 10;
}

static void print_lines(char *request)
{
	unsigned minor = strtoul(request, &request, 10), first_line = strtoul(request, &request, 10);
	unsigned instructions = strtoul(request, &request, 10);
	const char *digits = request + strlen(" x");
	size_t size = strlen(digits) / 2;

	for (size_t i = 0; i < size; i++)
		request[i] = (char)(digit_value(digits[2 * i]) << 4 | digit_value(digits[2 * i + 1]));
	for (unsigned i = 0; i < instructions; i++)
		printf("%u ", python_line_of(minor, cursor_over(request, size), first_line, i));
	putchar('\n');
}

int main(void)
{
	scoped(free) char *request = NULL;

	for (size_t capacity = 0; getline(&request, &capacity, stdin) > 0;)
		print_lines(request);
	return 0;
}
