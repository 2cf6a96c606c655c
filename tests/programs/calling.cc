// Calls functions with mangled names, and throws through one.
#include <stdexcept>
#include <vector>

namespace shop
{
struct Cart {
	std::vector<int> items;

	__attribute__((noipa)) void add(int item)
	{
		items.push_back(item);
	}
	__attribute__((noipa)) void add(const char *)
	{
		throw std::invalid_argument("no such item");
	}
};
} // namespace shop

int main()
{
	shop::Cart cart;

	for (int i = 0; i < 100; i++) {
		try {
			i % 10 ? cart.add(i) : cart.add("nothing");
		} catch (const std::invalid_argument &) {
			cart.items.clear();
		}
	}
	return 0;
}
