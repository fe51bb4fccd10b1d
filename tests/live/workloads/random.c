/* Seeded random sequences of memory calls on several threads. The argument is the seed. */
#include "support/workload.h"

#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define THREADS 4
#define ROUNDS 3
#define STEPS 400
#define ARENA_PAGES 384
#define ARENA (ARENA_PAGES * PAGE)
#define MOST_PAGES 40

WRITER(writer_a)
WRITER(writer_b)
WRITER(writer_c)
READER(reader)

SITE void populator(char *start, size_t length)
{
	MUST(madvise(start, length, MADV_POPULATE_WRITE) == 0);
}

static const struct site {
	const char *name;
	void (*fill)(char *start, size_t length);
} sites[] = {{"writer_a", writer_a},
	     {"writer_b", writer_b},
	     {"writer_c", writer_c},
	     {"populator", populator}};

#define SITE_COUNT (sizeof(sites) / sizeof(*sites))

static struct player {
	unsigned short state[3];
	char *arena;
	/* The model: who should own each page of the arena. */
	const char *owners[ARENA_PAGES];
} players[THREADS];

struct span {
	size_t first, count;
	char *start;
	size_t length;
};

static size_t below(struct player *player, size_t limit)
{
	return nrand48(player->state) % limit;
}

static struct span pick_span(struct player *player, size_t count)
{
	size_t first = below(player, ARENA_PAGES - count + 1);

	return (struct span){first, count, player->arena + first * PAGE, count * PAGE};
}

static void forget(struct player *player, struct span span)
{
	memset(&player->owners[span.first], 0, span.count * sizeof(*player->owners));
}

static void map_afresh(struct player *player, struct span span)
{
	MUST(mmap(span.start, span.length, READ_WRITE, PRIVATE_ANONYMOUS | MAP_FIXED, -1, 0) !=
	     MAP_FAILED);
	forget(player, span);
}

static void fill(struct player *player, struct span span)
{
	const struct site *site = &sites[below(player, SITE_COUNT)];

	site->fill(span.start, span.length);
	for (size_t page = span.first; page < span.first + span.count; page++)
		if (!player->owners[page])
			player->owners[page] = site->name;
}

static bool move_pages(struct span from, struct span to)
{
	return mremap(from.start, from.length, to.length, MREMAP_MAYMOVE | MREMAP_FIXED,
		      to.start) != MAP_FAILED;
}

static void move(struct player *player, struct span from)
{
	struct span to = pick_span(player, from.count);

	/* Kernels differ in what a failed move leaves at its target. */
	if (move_pages(from, to))
		memcpy(&player->owners[to.first], &player->owners[from.first],
		       from.count * sizeof(*player->owners));
	else
		map_afresh(player, to);
	map_afresh(player, from);
}

static void modelled_step(struct player *player)
{
	struct span span = pick_span(player, 1 + below(player, MOST_PAGES));

	switch (below(player, 12)) {
	case 0:
		reader(span.start, span.length);
		break;
	case 1:
		MUST(madvise(span.start, span.length, MADV_DONTNEED) == 0);
		forget(player, span);
		break;
	case 2:
		MUST(munmap(span.start, span.length) == 0);
		/* fall through */
	case 3:
		map_afresh(player, span);
		break;
	case 4:
		move(player, span);
		break;
	case 5:
		MUST(mprotect(span.start, span.length, PROT_NONE) == 0);
		MUST(mprotect(span.start, span.length, READ_WRITE) == 0);
		break;
	case 6:
		MUST(madvise(span.start, span.length, MADV_FREE) == 0);
		break;
	default:
		fill(player, span);
	}
}

static void play_modelled(size_t thread)
{
	for (size_t step = 0; step < STEPS; step++)
		modelled_step(&players[thread]);
}

static void hold_round(int round)
{
	char mark[16];

	snprintf(mark, sizeof(mark), "round%d", round);
	hold(mark);
}

static void seat_players(char *common_arena)
{
	unsigned long seed = number_argument(0);

	/* A new region would get huge pages again, whatever was advised for the old one. */
	allow_huge_pages(false);
	for (size_t i = 0; i < THREADS; i++)
		players[i] = (struct player){
			{i, seed, seed >> 16}, common_arena ? common_arena : area(ARENA), {0}};
}

/* Each thread has an arena of its own, so that every page's owner can be foretold. */
SCENARIO(modelled)
{
	seat_players(NULL);
	for (int round = 0; round < ROUNDS; round++) {
		run_threads(THREADS, play_modelled);
		for (struct player *player = players; player < players + THREADS; player++)
			for (size_t page = 0; page < ARENA_PAGES; page++)
				if (player->owners[page])
					claim(player->owners[page], player->arena + page * PAGE,
					      PAGE);
		hold_round(round);
	}
}

static int file, shared_memory;
static bool regions_change;
static __thread sigjmp_buf recovery;

static void recover(int number)
{
	siglongjmp(recovery, number);
}

static void map_any_kind(struct player *player, struct span span)
{
	const int descriptors[] = {-1, -1, file, shared_memory};
	int fd = descriptors[below(player, 4)];
	int flags = fd < 0 ? PRIVATE_ANONYMOUS : below(player, 2) ? MAP_PRIVATE : MAP_SHARED;

	if (below(player, 4) == 0)
		flags |= MAP_POPULATE;
	MUST(mmap(span.start, span.length, READ_WRITE, flags | MAP_FIXED, fd, span.first * PAGE) !=
	     MAP_FAILED);
}

/* Any of these can fail or fault, since another thread may just have changed the range. */
SITE void racing_step(struct player *player)
{
	struct span span = pick_span(player, 1 + below(player, MOST_PAGES));

	switch (below(player, regions_change ? 14 : 9)) {
	case 0:
		madvise(span.start, span.length, MADV_DONTNEED);
		break;
	case 1:
		madvise(span.start, span.length, MADV_POPULATE_WRITE);
		break;
	case 2:
		mprotect(span.start, span.length, below(player, 2) ? PROT_READ : READ_WRITE);
		break;
	case 3 ... 4:
		reader(span.start, span.length);
		break;
	case 5 ... 8:
		writer_a(span.start, span.length);
		break;
	case 9:
		munmap(span.start, span.length);
		break;
	case 10:
		move_pages(span, pick_span(player, span.count));
		break;
	default:
		map_any_kind(player, span);
	}
}

static void play_racing(size_t thread)
{
	for (volatile size_t step = 0; step < STEPS; step++)
		if (!sigsetjmp(recovery, true))
			racing_step(&players[thread]);
}

/* All threads share one arena, with every kind of memory in it. */
static void race(void)
{
	char *arena = area(ARENA);

	seat_players(arena);
	file = data_file(ARENA);
	shared_memory = memory_file(ARENA);
	for (int i = 0; i < 20; i++)
		map_any_kind(players, pick_span(players, MOST_PAGES));
	MUST(madvise(arena, ARENA, MADV_DONTNEED) == 0);
	signal(SIGSEGV, recover);
	for (int round = 0; round < ROUNDS; round++) {
		run_threads(THREADS, play_racing);
		claim("racing_step", arena, ARENA);
		hold_round(round);
	}
	MUST(munmap(arena, ARENA) == 0);
	claim_nothing("racing_step");
	hold("emptied");
}

SCENARIO(racing_for_pages)
{
	race();
}

SCENARIO(racing_for_regions)
{
	regions_change = true;
	race();
}
