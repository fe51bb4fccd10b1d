// `map COUNT`: puts that many strings through a std::map, which keeps the last 10,000.
#include <cstdint>
#include <fstream>
#include <map>
#include <string>

static const uint32_t KEPT = 10000;

// Stands still until the benchmark has opened and closed that FIFO.
static void pass_gate(const char *name)
{
	std::ifstream(name).get();
}

static uint32_t key(uint32_t index)
{
	return index * 2654435761U;
}

int main(int argc, char **argv)
{
	uint32_t count = argc == 2 ? std::stoul(argv[1]) : 0;
	std::map<uint32_t, std::string> map;

	pass_gate("start");
	for (uint32_t i = 0; i < count; i++) {
		map.emplace(key(i), std::string(16 + i % 64, 'x'));
		map.erase(key(i - KEPT));
	}
	pass_gate("end");
}
