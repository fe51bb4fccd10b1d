/*
 * Each level is a hash table with open addressing. The next one is used only while it is full, so
 * that the pages in use follow the most blocks ever live, however long they come and go.
 *
 * Entries cannot move, and tombstones would pile up. Instead each hash has a "reach": the sum of
 * the probes that its live entries took. No search needs more, and most find it to be 0.
 */
#include "heap/sampler/table.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FIRST_BITS 10
#define REACHES_PER_ENTRY 4
#define MAX_PROBES UINT8_MAX
#define MAX_SIZE ((1ULL << 44) - 1)
#define MAX_SLACK ((1U << 20) - 1)
#define ENTRY_BYTES (sizeof(struct sampler_entry) + REACHES_PER_ENTRY)

/* Small levels are dense, to save pages. Large ones are sparse, to save cache misses. */
static const struct {
	uint8_t bits, eighths_used;
} shapes[SAMPLER_LEVELS] = {
	{FIRST_BITS, 7}, {13, 7}, {14, 7}, {14, 7}, {17, 4}, {20, 4}, {23, 4}, {26, 4},
};

static struct {
	struct sampler_entry entries[1 << FIRST_BITS];
	uint8_t reaches[REACHES_PER_ENTRY << FIRST_BITS];
} first_level;

static uint32_t used[SAMPLER_LEVELS];

uint8_t table_filter[1 << FILTER_BITS];

/* Where an address belongs in one level. */
struct home {
	struct sampler_entry *entries;
	uint8_t *reach;
	uint64_t index, mask;
};

static struct sampler_entry *entries_of(int level)
{
	return (void *)__atomic_load_n(&sampler_state.levels[level].entries, __ATOMIC_ACQUIRE);
}

static inline struct home home_of(struct sampler_entry *entries, int level, uint64_t hash)
{
	uint64_t count = 1ULL << shapes[level].bits;
	uint64_t place = hash & (count * REACHES_PER_ENTRY - 1);

	return (struct home){entries, (uint8_t *)(entries + count) + place,
			     place / REACHES_PER_ENTRY, count - 1};
}

/* Ever longer steps: the first stay in one cache line, and no long clusters form. */
static struct sampler_entry *step(struct home *home, unsigned int probe)
{
	home->index = (home->index + probe) & home->mask;
	return &home->entries[home->index];
}

/* A sum that reaches its maximum stays there, and so is never too small. */
static void change_sum(uint8_t *sum, int change)
{
	uint8_t seen = __atomic_load_n(sum, __ATOMIC_RELAXED), next;

	do
		next = seen == UINT8_MAX || seen + change > UINT8_MAX ? UINT8_MAX : seen + change;
	while (!__atomic_compare_exchange_n(sum, &seen, next, true, __ATOMIC_RELAXED,
					    __ATOMIC_RELAXED));
}

void table_watch(uint64_t address)
{
	change_sum(filter_count(address), 1);
}

/* It avoids mmap(), which allocators and programs replace with their own. */
static struct sampler_entry *open_level(int level)
{
	uint64_t count = 1ULL << shapes[level].bits;
	long memory = (long)&first_level;
	__u64 none = 0;

	if (entries_of(level))
		return entries_of(level);
	if (level)
		memory =
			syscall(SYS_mmap, NULL, count * ENTRY_BYTES, (long)(PROT_READ | PROT_WRITE),
				(long)(MAP_PRIVATE | MAP_ANONYMOUS), -1L, 0L);
	if (memory == -1)
		return entries_of(level);
	__atomic_store_n(&sampler_state.levels[level].count, count, __ATOMIC_RELAXED);
	if (!__atomic_compare_exchange_n(&sampler_state.levels[level].entries, &none, memory, false,
					 __ATOMIC_RELEASE, __ATOMIC_RELAXED) &&
	    level)
		syscall(SYS_munmap, memory, count * ENTRY_BYTES);
	return entries_of(level);
}

static struct sampler_entry *claim(struct home home, uint64_t address)
{
	for (unsigned int probe = 0; probe < MAX_PROBES; probe++) {
		struct sampler_entry *entry = step(&home, probe);
		__u64 none = 0;

		if (!__atomic_load_n(&entry->address, __ATOMIC_RELAXED) &&
		    __atomic_compare_exchange_n(&entry->address, &none, address, false,
						__ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
			change_sum(home.reach, (int)probe + 1);
			return entry;
		}
	}
	return NULL;
}

bool table_insert(uint64_t address, uint64_t size, uint64_t usable)
{
	table_remove(address);
	for (int level = 0; level < SAMPLER_LEVELS; level++) {
		uint32_t limit = (uint32_t)shapes[level].eighths_used << (shapes[level].bits - 3);
		struct sampler_entry *entries = open_level(level), *entry;

		if (!entries)
			return false;
		if (__atomic_add_fetch(&used[level], 1, __ATOMIC_RELAXED) <= limit &&
		    (entry = claim(home_of(entries, level, mix(address)), address))) {
			entry->size = size < MAX_SIZE ? size : MAX_SIZE;
			entry->slack = usable - size < MAX_SLACK ? usable - size : MAX_SLACK;
			change_sum(filter_count(address), 1);
			return true;
		}
		__atomic_sub_fetch(&used[level], 1, __ATOMIC_RELAXED);
	}
	return false;
}

/* Only a block's owner removes it, so no two threads come here with one address. */
static __attribute__((noinline)) struct sampler_entry vacate(struct sampler_entry *entry, int level,
							     uint8_t *reach, unsigned int probes)
{
	struct sampler_entry removed = *entry;

	__atomic_store_n(&entry->address, 0, __ATOMIC_RELEASE);
	change_sum(reach, -(int)probes);
	__atomic_sub_fetch(&used[level], 1, __ATOMIC_RELAXED);
	change_sum(filter_count(removed.address), -1);
	return removed;
}

struct sampler_entry table_remove_up_to(uint64_t address, uint64_t size)
{
	uint64_t hash = mix(address);

	if (!address || !table_may_hold(address))
		return (struct sampler_entry){0};
		/* Unrolled, each level's shape is a constant. A large heap comes here for most
		 * frees. */
#pragma GCC unroll 8
	for (int level = 0; level < SAMPLER_LEVELS; level++) {
		struct sampler_entry *entries = entries_of(level);

		if (!entries)
			break;

		struct home home = home_of(entries, level, hash);
		unsigned int reach = __atomic_load_n(home.reach, __ATOMIC_RELAXED);

		for (unsigned int probe = 0; probe < reach; probe++) {
			struct sampler_entry *entry = step(&home, probe);

			if (__atomic_load_n(&entry->address, __ATOMIC_RELAXED) == address &&
			    entry->size <= size)
				return vacate(entry, level, home.reach, probe + 1);
		}
	}
	return (struct sampler_entry){0};
}
