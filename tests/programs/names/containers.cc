// Templates, lambdas and exceptions, for deep chains of inlined calls and functions that are split.
#include <algorithm>
#include <map>
#include <stdexcept>
#include <vector>

namespace shop
{
template <typename T> struct Basket {
	std::map<int, T> items;

	__attribute__((noinline)) T total(int most) const
	{
		std::vector<T> prices;

		for (const auto &item : items)
			prices.push_back(item.second);
		if (prices.size() > static_cast<unsigned>(most))
			throw std::length_error("too many");
		std::sort(prices.begin(), prices.end(), [](T a, T b) { return a > b; });
		return prices.empty() ? 0 : prices.front();
	}
};
} // namespace shop

int main(int argc, char **)
{
	shop::Basket<long> basket;

	for (int i = 0; i < argc; i++)
		basket.items[i] = i;
	return static_cast<int>(basket.total(argc));
}
