#include <chrono>
#include <deque>
#include <map>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

static std::unordered_map<long, std::string> orders;
static std::deque<std::vector<char>> backlog;

static void remember_order(long id)
{
	orders[id] = std::string(944, 'o');
}

static void leak(long tick)
{
	for (long i = 0; i < 100; i++) {
		std::vector<char> request(3000, 'r');

		remember_order(tick * 100 + i);
	}
}

/* A queue that takes four seconds to reach its length. */
static void queue(long tick)
{
	backlog.emplace_back(100000 + tick * 7919 % 20000, 'q');
	if (backlog.size() > 80)
		backlog.pop_front();
}

int main(int, char **argv)
{
	auto mode =
		std::map<std::string, void (*)(long)>{{"leak", leak}, {"queue", queue}}.at(argv[1]);
	auto start = std::chrono::steady_clock::now();

	for (long tick = 0; tick < 20 * std::stol(argv[2]); tick++) {
		mode(tick);
		std::this_thread::sleep_until(start + std::chrono::milliseconds(50 * (tick + 1)));
	}
}
