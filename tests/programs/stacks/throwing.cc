// Spends its time unwinding exceptions.
#include <stdexcept>

#include "burn.h"

extern "C" {
FUNCTION void thrower(int depth)
{
	std::string destroyed(40, 'x');

	if (depth == 0)
		throw std::runtime_error(destroyed);
	thrower(depth - 1);
}
}

int main()
{
	while (has_time())
		for (int i = 0; i < 100; i++) {
			try {
				thrower(3);
			} catch (const std::exception &) {
			}
		}
}
