// Prints what the operators do when memory runs out, and which of them reach its own.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <new>

static std::size_t asked; // an allocator may use the operators too
static int own_news, own_deletes, handled;

#ifdef REPLACES
void *operator new(std::size_t size)
{
	own_news += size == asked;
	if (void *block = std::malloc(size))
		return block;
	throw std::bad_alloc();
}

void operator delete(void *block) noexcept
{
	own_deletes++;
	std::free(block);
}
#endif

static void give_up_at_last()
{
	if (++handled % 3 == 0)
		std::set_new_handler(nullptr);
}

template <typename Make, typename End> static void attempt(Make make, End end)
{
	for (std::size_t size : {std::size_t(100), std::size_t(1) << 20, std::size_t(1) << 60}) {
		asked = size;
		std::set_new_handler(give_up_at_last);
		try {
			void *block = make(size);

			std::printf("%s", block ? "block" : "null");
			end(block, size);
		} catch (const std::bad_alloc &) {
			std::printf("bad_alloc");
		}
		std::printf(" %d %d %d\n", own_news, own_deletes, handled);
	}
}

int main()
{
	constexpr std::align_val_t wide{256};

	std::setvbuf(stdout, nullptr, _IONBF, 0);
	attempt([](auto size) { return operator new(size, std::nothrow); },
		[](void *block, auto) { operator delete(block, std::nothrow); });
	attempt([](auto size) { return operator new[](size, wide, std::nothrow); },
		[](void *block, auto) { operator delete[](block, wide); });
	attempt([](auto size) { return operator new(size); },
		[](void *block, auto size) { operator delete(block, size); });
	attempt([](auto size) { return operator new[](size); },
		[](void *block, auto) { operator delete[](block); });
	attempt([](auto size) { return operator new(size, wide); },
		[](void *block, auto size) { operator delete(block, size, wide); });
}
