// Brings libstdc++ into a C program. It keeps 10,000 blocks of 1,000 bytes.
#include <cstdint>
#include <new>
#include <vector>

static char *volatile kept;

extern "C" void run_plugin()
{
	for (int i = 0; i < 10000; i++) {
		std::vector<char> passing(1000);

		kept = new char[1000];
	}
	try {
		kept = static_cast<char *>(operator new(PTRDIFF_MAX));
	} catch (const std::bad_alloc &) {
	}
}
