/*
 * Processes that share pages and swap them. A seeded family keeps every page's identity as a
 * kernel would, and so knows what each measure should be. Its marks say that.
 */
#include <string.h>

#include "traces.h"

#define AREA_PAGES 2048
#define PAGES (KIND_COUNT * AREA_PAGES) /* an area for each kind */
#define LONGEST_RUN 300
#define MOST_MEMBERS 6
#define STEPS 500
#define FIRST_ANON (2 * PAGES) /* lower identities are the files' */

struct member {
	struct process process;
	unsigned shift;		  /* where in the two files its areas begin */
	uint32_t identity[PAGES]; /* 0 for no page */
	bool is_swapped[PAGES];
};

static uint32_t last_anon = FIRST_ANON, files[KIND_COUNT];

static void add_swap(const struct member *member, int64_t pages)
{
	if (pages)
		emit(&member->process, (struct change){CHANGE_SWAP, .amount = {pages}});
}

static int64_t swapped_in(const struct member *member, unsigned page, unsigned end)
{
	int64_t count = 0;

	while (page < end)
		count += member->is_swapped[page++];
	return count;
}

static void forget(struct member *member, unsigned page, unsigned end)
{
	add_swap(member, -swapped_in(member, page, end));
	memset(&member->identity[page], 0, (end - page) * sizeof(uint32_t));
	memset(&member->is_swapped[page], 0, end - page);
}

static void touch(struct member *member, uint32_t stack, unsigned page, unsigned end,
		  enum page_kind kind)
{
	uint32_t flags = kind == KIND_ANON && member->identity[page] ? PAGES_COPIED : 0;

	forget(member, page, end);
	emit_range(&member->process, (struct change){CHANGE_FILL, kind, .flags = flags}, stack,
		   page, end - page);
	for (; page < end; page++)
		member->identity[page] =
			kind == KIND_ANON ? ++last_anon : kind * AREA_PAGES + page + member->shift;
}

/* Sends a range's anonymous pages to swap, or brings them back. */
static void swap_range(struct member *member, uint32_t stack, unsigned page, unsigned end, bool out)
{
	struct change change = {out ? CHANGE_DROP : CHANGE_FILL, .flags = PAGES_SWAPPED};

	while (page < end) {
		unsigned first = page;

		while (page < end && member->identity[page] > FIRST_ANON &&
		       member->is_swapped[page] != out)
			member->is_swapped[page++] = out;
		if (page == first) {
			page++;
			continue;
		}
		add_swap(member, out ? 0 : (int64_t)first - page);
		emit_range(&member->process, change, stack, first, page - first);
		add_swap(member, out ? page - first : 0);
	}
}

static void map_areas(struct member *member, uint32_t stack, unsigned shift)
{
	static const uint32_t flags[KIND_COUNT] = {[KIND_SHMEM] = REGION_SHARED | REGION_SHMEM};

	*member = (struct member){member->process, .shift = shift};
	for (uint64_t kind = 0; kind < KIND_COUNT; kind++)
		emit_range(&member->process,
			   (struct change){CHANGE_MAP,
					   .region = {kind ? shift * PAGE_BYTES : 0,
						      REGION_READ | REGION_WRITE | flags[kind],
						      files[kind]}},
			   stack, kind * AREA_PAGES, AREA_PAGES);
}

static void change_pages(GRand *dice, struct member *member, uint32_t stack)
{
	unsigned choice = g_rand_int_range(dice, 0, 10);
	enum page_kind area = g_rand_boolean(dice) ? KIND_ANON : g_rand_int(dice) % KIND_COUNT;
	unsigned page = area * AREA_PAGES + g_rand_int_range(dice, 0, AREA_PAGES - LONGEST_RUN);
	unsigned end = page + g_rand_int_range(dice, 1, LONGEST_RUN);

	if (choice < 4) {
		touch(member, stack, page, end, area);
	} else if (choice == 4) {
		touch(member, stack, page, end, area == KIND_SHMEM ? area : KIND_ANON);
	} else if (choice == 5) {
		forget(member, page, end);
		drop(&member->process, stack, page, end - page);
	} else {
		swap_range(member, stack, page, end, choice < 9);
	}
}

/* Its name has the pages of `resident`, `footprint`, `proportional` and `real`. */
static void mark_truth(const struct member *members, unsigned count)
{
	uint8_t *seen = g_malloc0(last_anon + 1);
	g_autofree char *name = NULL;
	unsigned pages[4] = {0};

	for (const struct member *member = members; member < members + count; member++) {
		for (unsigned page = 0; page < PAGES; page++) {
			uint8_t *was = &seen[member->identity[page]];
			bool is_resident = !member->is_swapped[page];

			if (!member->identity[page])
				continue;
			pages[0] += is_resident;
			pages[1]++;
			pages[2] += is_resident && *was < 2;
			pages[3] += !*was;
			*was = MAX(*was, 1 + is_resident);
		}
	}
	g_free(seen);
	name = g_strdup_printf("truth:%u:%u:%u:%u", pages[0], pages[1], pages[2], pages[3]);
	mark(&members->process, name);
}

void family(uint32_t seed)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
	g_autofree struct member *members = g_new0(struct member, MOST_MEMBERS);
	uint32_t stacks[8] = {call(STACK_NONE, "main", "app.c", 1)};
	unsigned alive = 1, pid = 100;

	for (unsigned i = 1; i < G_N_ELEMENTS(stacks); i++)
		stacks[i] = call(stacks[i / 3], (char[]){'f', '_', 'a' + i, 0}, "app.c", 10 * i);
	files[KIND_FILE] = trace_write_file(writer, &(struct trace_file){"/data/index", 8, 1, 9});
	files[KIND_SHMEM] = trace_write_file(writer, &(struct trace_file){"/dev/shm/a", 0, 24, 9});
	members->process = start(NULL, pid++, "server");
	map_areas(members, stacks[0], 0);
	for (unsigned step = 1; step <= STEPS; step++) {
		struct member *member = &members[g_rand_int_range(dice, 0, alive)];
		uint32_t stack = stacks[g_rand_int_range(dice, 0, G_N_ELEMENTS(stacks))];
		unsigned choice = g_rand_int_range(dice, 0, 100);

		now += g_rand_int_range(dice, 1, 8 * MILLISECOND);
		if (choice < 4 && alive < MOST_MEMBERS) {
			members[alive] = *member;
			members[alive].process = start(&member->process, pid++, "server");
			now++; /* so that a TIME can name the child's first instant */
			add_swap(&members[alive++], swapped_in(member, 0, PAGES));
		} else if (choice == 4 && member > members) {
			exec(&member->process, "helper");
			map_areas(member, stack, g_rand_int_range(dice, 0, LONGEST_RUN));
		} else if (choice >= 5 && choice < 7 && alive > 2) {
			leave(&member->process, 0);
			*member = members[--alive];
		} else {
			change_pages(dice, member, stack);
		}
		if (step % 100 == 0)
			mark_truth(members, alive);
	}
}

/* `load` keeps 4 MiB in use. The 6 MiB that `leak` takes go to swap, but for the last. */
void swapping(void)
{
	g_autofree struct member *app = g_new0(struct member, 1);
	uint32_t load = call(STACK_NONE, "load", "app.c", 1),
		 leak = call(STACK_NONE, "leak", "app.c", 2);

	app->process = start(NULL, 100, "app");
	map(&app->process, load, 0, 4096, 0);
	touch(app, load, 0, 1024, KIND_ANON);
	mark(&app->process, "warm");
	for (unsigned page = 1024; page < 2560; page += 256, now += 100 * MILLISECOND) {
		swap_range(app, STACK_KERNEL, 1024, page, true);
		touch(app, leak, page, page + 256, KIND_ANON);
	}
	mark(&app->process, "done");
}

/* `load` fills 12 MiB, and two workers are forked. Then `serve` writes to 6 MiB in each. */
void prefork(void)
{
	uint32_t load = call(STACK_NONE, "load", "app.c", 1),
		 serve = call(STACK_NONE, "serve", "app.c", 2);
	struct process app = start(NULL, 100, "app"), workers[2];

	map(&app, load, 0, 3072, 0);
	fill(&app, load, 0, 3072);
	now += 100 * MILLISECOND;
	for (unsigned i = 0; i < 2; i++)
		workers[i] = start(&app, 101 + i, "app");
	mark(&app, "forked");
	for (unsigned step = 0; step < 12; step++, now += 50 * MILLISECOND)
		emit_range(&workers[step % 2], (struct change){CHANGE_FILL, .flags = PAGES_COPIED},
			   serve, step / 2 * 256, 256);
	mark(&app, "done");
}
