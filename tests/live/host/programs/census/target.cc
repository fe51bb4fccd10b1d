// Builds a heap as its arguments say, prints the allocator's own figure, and then goes on as they
// say.
#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <malloc.h>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <sys/mman.h>
#include <thread>
#include <unistd.h>
#include <vector>

extern "C" int mallctl(const char *, void *, size_t *, void *, size_t) __attribute__((weak));

#define APART __attribute__((noinline))

constexpr size_t MIB = 1 << 20;

struct Base {
	virtual ~Base() = default;
};

struct Session : Base {
	char secret[128] = "correct horse battery staple";
};

namespace shop
{
template <class Item> struct Cart : Base {
	Item items[50] = {};
};
} // namespace shop

struct Plain {
	char bytes[300] = {};
};

static void *volatile sink;
static std::atomic<int> churning;

static void *filled(size_t size)
{
	return sink = memset(malloc(size), 1, size);
}

APART void open_session()
{
	sink = new Session;
}

APART void parse_request()
{
	free(filled(700));
}

static void objects(size_t count)
{
	for (size_t i = 0; i < count; i++) {
		open_session();
		if (i % 10 == 0)
			sink = new shop::Cart<int>;
		if (i % 20 == 0)
			sink = new std::shared_ptr<Plain>(std::make_shared<Plain>());
	}
}

// Frees all but one in `keep` of blocks of random sizes, in a random order.
static void holes(size_t count, size_t most, size_t keep)
{
	std::mt19937 random(1);
	std::vector<void *> blocks(count);

	for (void *&block : blocks)
		block = filled(1 + random() % most);
	std::shuffle(blocks.begin(), blocks.end(), random);
	for (size_t i = count / keep; i < count; i++)
		free(blocks[i]);
}

// Holds about as many bytes all the time, in ever other blocks.
[[noreturn]] static void churn(unsigned seed)
{
	std::mt19937 random(seed);
	std::vector<void *> blocks(20000);

	for (size_t turn = 0;; turn++) {
		void *&block = blocks[turn < blocks.size() ? turn : random() % blocks.size()];

		free(block);
		block = filled(1 + random() % 2000);
		churning += turn == 3 * blocks.size();
	}
}

// More blocks at a time than a thread's cache takes, so that the fastbins' tops never rest.
[[noreturn]] static void stir()
{
	for (void *blocks[50];;) {
		for (void *&block : blocks)
			block = filled(50);
		for (void *block : blocks)
			free(block);
	}
}

// The oldest thread is always about to end.
static void relay()
{
	usleep(1000);
	std::thread(relay).detach();
	usleep(200000);
}

static void start_churn()
{
	for (unsigned seed = 1; seed <= 2; seed++)
		std::thread(churn, seed).detach();
	while (churning < 2)
		usleep(1000);
}

static void mixed()
{
	objects(200000);
	holes(200000, 120, 2);
	holes(20000, 5000, 2);
	for (size_t size = 200000; size < 9 * MIB; size *= 2) {
		filled(size);
		sink = memset(aligned_alloc(4096, size), 1, size);
	}
	// One needs a second heap for its arena.
	static std::vector<std::thread> threads;
	for (size_t i = 0; i < 3; i++)
		threads.emplace_back([=] { holes(i ? 50000 : 150000, 1000, 2); });
	for (std::thread &thread : threads)
		thread.join();
	holes(2000, 120, 2);
}

static void untouched()
{
	volatile char *read_only = static_cast<char *>(calloc(64, MIB));

	for (size_t at = 0; at < 64 * MIB; at += 4096)
		read_only[at];
	sink = malloc(1024 * MIB);
}

// Overwrites the header of one block in so many.
static void corrupt(size_t every)
{
	std::vector<uint64_t *> blocks(200000);

	for (uint64_t *&block : blocks)
		block = static_cast<uint64_t *>(filled(200));
	for (size_t i = 1000; i < blocks.size(); i += every)
		blocks[i][-1] = 0x4141414141414141;
}

static void own_pool()
{
	sink = memset(
		mmap(nullptr, 64 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
		1, 64 * MIB);
}

static size_t allocated()
{
	uint64_t epoch = 1;
	size_t bytes, size = sizeof(bytes);

	if (!mallctl) {
		struct mallinfo2 info = mallinfo2();

		return info.uordblks + info.hblkhd;
	}
	mallctl("epoch", nullptr, nullptr, &epoch, sizeof(epoch));
	mallctl("stats.allocated", &bytes, &size, nullptr, 0);
	return bytes;
}

static const std::map<std::string, void (*)()> preparations = {
	{"objects", [] { objects(200000); }},
	{"mixed", mixed},
	{"holes", [] { holes(100000, 2000, 10); }},
	{"runs", [] { holes(2000, 100000, 5); }},
	{"fastbins", [] { holes(1000000, 120, 10); }},
	{"gibibyte",
	 [] {
		 for (int i = 0; i < 32 << 20; i++)
			 filled(20);
	 }},
	{"trim", [] { malloc_trim(0); }},
	{"untouched", untouched},
	{"scratched", [] { corrupt(100000); }},
	{"corrupt", [] { corrupt(3); }},
	{"pool", own_pool},
	{"break", [] { sink = memset(sbrk(8 * MIB), 1, 8 * MIB); }},
	{"fork", [] { fork() > 0 && pause(); }},
	{"churn", start_churn},
};

// Each is called once a millisecond.
static const std::map<std::string, void (*)(size_t)> activities = {
	{"leak",
	 [](size_t) {
		 for (int i = 0; i < 10; i++) {
			 open_session();
			 parse_request();
		 }
	 }},
	{"wave",
	 [](size_t turn) {
		 static std::deque<std::string> queue;

		 queue.emplace_back(10000, 'x');
		 if (turn % 170 == 0)
			 queue.clear();
	 }},
	{"stir", [](size_t) { stir(); }},
	{"relay", [](size_t) { relay(), pthread_exit(nullptr); }},
	{"large", [](size_t turn) { turn % 4 == 0 && filled(300000); }},
	{"map",
	 [](size_t) {
		 sink = mmap(nullptr, 8192, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	 }},
};

[[noreturn]] static void run(int argc, char **argv)
{
	auto activity = activities.find(argv[argc - 1]);
	char line[64];

	for (int i = 1; i < argc - (activity != activities.end()); i++)
		preparations.at(argv[i])();
	// A buffer for stdout would empty the fastbins.
	write(STDOUT_FILENO, line, snprintf(line, sizeof(line), "%d %zu\n", getpid(), allocated()));
	for (size_t turn = 0; activity != activities.end(); turn++) {
		activity->second(turn);
		usleep(1000);
	}
	for (;;)
		pause();
}

// With "headless" first, the main thread ends before another does the rest.
int main(int argc, char **argv)
{
	if (strcmp(argv[1], "headless") != 0)
		run(argc, argv);
	std::thread([=, first = pthread_self()] {
		pthread_join(first, nullptr);
		run(argc - 1, argv + 1);
	}).detach();
	pthread_exit(nullptr);
}
