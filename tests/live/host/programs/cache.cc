#include <vector>

#include "touch.h"

namespace
{
struct Local {
	__attribute__((always_inline)) void helper()
	{
		touch();
	}
};
} // namespace

namespace store
{
template <typename T> struct Cache {
	std::vector<T> items;

	__attribute__((noinline)) void grow(size_t count)
	{
		items.resize(count);
		Local().helper();
	}
};
} // namespace store

int main()
{
	store::Cache<char> cache;

	cache.grow(2 * TOUCHED);
	return cache.items[0];
}
