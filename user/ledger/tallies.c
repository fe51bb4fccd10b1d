/*
 * Keeps the sets of sharers in step with their spaces' pages.
 *
 * Most forks end soon, and to count all their pages in and out would cost a server's size for each
 * request. So a child defers that: while its parent has the same page and is in the same sets, the
 * page is a repeat for sure, and only the sum of those is kept. A range is counted page by page
 * before either side changes it.
 */
#include "ledger/origins.h"

#define MAX_DEFERRING 256 /* of one space, each of which its faults must look at */

struct count {
	struct sharers *const *tallies;
	int sign;
	struct repeats held;
};

static void count_run(struct count *count, const struct sharing *sharing,
		      const struct origin *origin, const struct holding *pages)
{
	struct object_range range = in_object(origin, pages->start, pages->end);
	bool is_swapped = pages->owner.flags & PAGES_SWAPPED;

	if (pages->owner.kind != origin->kind)
		return;
	if (origin->is_copy) {
		if (count->tallies[TALLY_ALL])
			sharers_add(sharing->copies, &range, false, count->sign);
		return;
	}
	count->held.resident[range.kind] += is_swapped ? 0 : pages->bytes;
	count->held.with_swap[range.kind] += pages->bytes;
	for (unsigned i = 0; i < TALLIES; i++)
		if (count->tallies[i])
			sharers_add(count->tallies[i], &range, is_swapped, count->sign);
}

/* Adds a range to some tallies, and returns what it holds. */
static struct repeats count_pages(const struct space_sharing *space, uint64_t start, uint64_t end,
				  struct sharers *const tallies[TALLIES], int sign)
{
	struct count count = {tallies, .sign = sign};

	for (struct origin_run run = {.end = start}; next_origin(space, run.end, end, &run);)
		for (struct holding pages = {.end = run.start};
		     next_pages_anywhere(space, run.start, run.end, &pages);)
			count_run(&count, space->sharing, run.origin, &pages);
	return count.held;
}

static void catch_up(struct space_sharing *space, uint64_t start, uint64_t end)
{
	while (space->parent && start < end) {
		struct page_run counted = {end, .end = end};
		struct repeats held;

		page_map_next(space->counted, start, end, &counted);
		held = count_pages(space, start, counted.start, space->tallies, +1);
		origins_count_references(space, start, counted.start, +1);
		repeats_add(&space->deferred, &held, -1);
		for (unsigned i = 0; i < TALLIES; i++)
			if (space->tallies[i])
				sharers_add_repeats(space->tallies[i], &held, -1);
		start = counted.end;
	}
}

static void stop_deferring(struct space_sharing *space)
{
	g_queue_unlink(&space->parent->deferring, &space->at_parent);
	g_queue_unlink(&space->sharing->deferring, &space->in_sharing);
	g_clear_pointer(&space->counted, page_map_destroy);
	space->parent = NULL;
}

static void catch_up_all(struct space_sharing *space)
{
	catch_up(space, 0, UINT64_MAX);
	stop_deferring(space);
}

static void catch_up_range(struct space_sharing *space, uint64_t start, uint64_t end)
{
	catch_up(space, start, end);
	if (space->parent)
		page_map_set(space->counted, start, end, 1);
}

void tallies_take_out(struct space_sharing *space, uint64_t start, uint64_t end)
{
	struct repeats held;

	catch_up_range(space, start, end);
	for (GList *link = space->deferring.head; link; link = link->next)
		catch_up_range(link->data, start, end);
	held = count_pages(space, start, end, space->tallies, -1);
	repeats_add(&space->held, &held, -1);
}

void tallies_put_back(struct space_sharing *space, uint64_t start, uint64_t end)
{
	struct repeats held = count_pages(space, start, end, space->tallies, +1);

	repeats_add(&space->held, &held, +1);
}

static void count_space(const struct space_sharing *space, unsigned tally, int sign)
{
	struct sharers *only[TALLIES] = {0};
	struct page_run run = {0};

	only[tally] = space->tallies[tally];
	if (!space->parent)
		count_pages(space, 0, UINT64_MAX, only, sign);
	while (space->parent && page_map_next(space->counted, run.end, UINT64_MAX, &run))
		count_pages(space, run.start, run.end, only, sign);
	sharers_add_repeats(only[tally], &space->deferred, sign);
}

static void limit_deferring(GQueue *deferring, guint most)
{
	while (deferring->length > most)
		catch_up_all(deferring->head->data);
}

void tallies_set(struct space_sharing *space, unsigned tally, struct sharers *sharers)
{
	if (space->tallies[tally] == sharers)
		return;
	if (space->tallies[tally]) {
		limit_deferring(&space->deferring, 0);
		count_space(space, tally, -1);
		space->tallies[tally] = NULL;
	}
	if (!sharers)
		return;
	if (space->parent && space->parent->tallies[tally] != sharers)
		catch_up_all(space);
	space->tallies[tally] = sharers;
	count_space(space, tally, +1);
}

void tallies_fork(struct space_sharing *child, struct space_sharing *parent)
{
	limit_deferring(&parent->deferring, MAX_DEFERRING - 1);
	child->parent = parent;
	child->counted = page_map_create();
	child->held = child->deferred = parent->held;
	child->at_parent.data = child->in_sharing.data = child;
	g_queue_push_tail_link(&parent->deferring, &child->at_parent);
	g_queue_push_tail_link(&child->sharing->deferring, &child->in_sharing);
}

void tallies_end(struct space_sharing *space)
{
	struct page_run run = {0};

	limit_deferring(&space->deferring, 0);
	for (unsigned tally = 0; tally < TALLIES; tally++)
		tallies_set(space, tally, NULL);
	if (!space->parent) {
		origins_count_references(space, 0, UINT64_MAX, -1);
		return;
	}
	while (page_map_next(space->counted, run.end, UINT64_MAX, &run))
		origins_count_references(space, run.start, run.end, -1);
	stop_deferring(space);
}

void tallies_settle(struct sharing *sharing)
{
	limit_deferring(&sharing->deferring, 0);
}
