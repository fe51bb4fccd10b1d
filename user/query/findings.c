#include "query/findings.h"

#include "query/aggregator.h"
#include "query/stacks/frames.h"

#define SLICES 12
/* A window with fewer slices in which memory moved is too short to show a trend. */
#define LEAST_ACTIVE_SLICES 4
#define LEAST_RISE (256 << 10)
#define LEAST_RESERVED_REGION (32 << 20)
#define LEAST_RESERVED (256 << 20)
#define BARELY_TOUCHED 50 /* less than one part in so many is resident */

struct stack_facts {
	int64_t first, previous, resident; /* at the first, the previous and this sample */
	unsigned rises;
	bool fell, rose_early, rose_late;
	int64_t in_heap; /* of `resident`, where the holder is not known */
	enum part heap;
	int64_t huge, lazy_free, reserved, reserved_resident;
};

struct findings_pass {
	const struct report *report;
	struct replay *replay;
	struct aggregator *aggregator;
	struct interner *stacks; /* from a stack to struct stack_facts */
	unsigned slice, active_slices;
	struct findings findings;
};

static void add_difference(void *context, const struct space *space, const struct blame *blame,
			   int64_t bytes)
{
	struct findings_pass *pass = context;
	struct stack_facts *facts;

	if (!query_has_kind(pass->report->query, blame->kind))
		return;
	facts = interner_get(pass->stacks, &blame->toucher, NULL);
	/* The verdict speaks of a sampled heap, in which a toucher's rise means nothing. */
	if (!part_is_allocator(blame->part) || !(space->heap && space->heap->mean)) {
		facts->resident += bytes;
		facts->in_heap += part_is_heap(blame->part) ? bytes : 0;
		facts->heap = part_is_heap(blame->part) ? blame->part : facts->heap;
	}
	facts->huge += blame->flags & PAGES_HUGE ? bytes : 0;
	facts->lazy_free += blame->flags & PAGES_LAZY_FREE ? bytes : 0;
}

static void add_reservations(struct findings_pass *pass, const struct space *space)
{
	for (const struct region *region = region_map_next(space->regions, 0); region;
	     region = region_map_next(space->regions, region->end)) {
		int64_t size = (int64_t)(region->end - region->start), resident = 0;
		struct holding pages = {.end = region->start};

		if (size < LEAST_RESERVED_REGION || region->flags & REGION_UNCOUNTED ||
		    !query_has_kind(pass->report->query, region_kind(region)))
			continue;
		while (space_next_pages(space, pages.end, region->end, &pages))
			resident += pages.bytes;
		if (resident < size / BARELY_TOUCHED) {
			struct stack_facts *facts =
				interner_get(pass->stacks, &region->stack, NULL);

			facts->reserved += size;
			facts->reserved_resident += resident;
		}
	}
}

static void note_trends(struct findings_pass *pass, unsigned slice)
{
	bool is_active = false;

	for (uint32_t id = 0; id < interner_count(pass->stacks); id++) {
		struct stack_facts *facts = interner_value(pass->stacks, id);
		bool rose;

		if (!slice)
			facts->first = facts->previous = facts->resident;
		rose = facts->resident > facts->previous;
		is_active |= facts->resident != facts->previous;
		facts->rises += rose;
		facts->fell |= facts->resident < facts->previous;
		facts->rose_early |= rose && slice <= SLICES / 3;
		facts->rose_late |= rose && slice > SLICES - SLICES / 3;
		facts->previous = facts->resident;
	}
	pass->active_slices += is_active;
}

static int64_t steady_rise(const struct findings_pass *pass, const struct stack_facts *facts)
{
	int64_t rise = facts->resident - facts->first;
	bool is_steady = !facts->fell && facts->rose_early && facts->rose_late &&
			 pass->active_slices >= LEAST_ACTIVE_SLICES &&
			 4 * facts->rises >= 3 * pass->active_slices;

	return is_steady && rise >= LEAST_RISE ? rise : 0;
}

/* `largest` is the share of the finding's stack. Ties go to the lower id, to be repeatable. */
static bool add_to_finding(struct finding *finding, int64_t *largest, uint32_t stack, int64_t bytes)
{
	bool leads = bytes > *largest || (bytes && bytes == *largest && stack < finding->stack);

	finding->bytes += bytes;
	finding->stack_count += bytes > 0;
	if (leads) {
		finding->stack = stack;
		*largest = bytes;
	}
	return leads;
}

static void conclude(const struct findings_pass *pass, struct findings *findings)
{
	const struct report *report = pass->report;
	int64_t most_huge = 0, most_lazy = 0, most_rising = 0, most_reserved = 0;

	for (uint32_t id = 0; id < interner_count(pass->stacks); id++) {
		const struct stack_facts *facts = interner_value(pass->stacks, id);
		uint32_t stack = *(const uint32_t *)interner_key(pass->stacks, id);
		int64_t rise = steady_rise(pass, facts);

		if (!(facts->huge || facts->lazy_free || facts->reserved || rise) ||
		    stack_filter_judge(report->query->filter, report->trace, stack, NULL))
			continue;
		add_to_finding(&findings->huge, &most_huge, stack, facts->huge);
		add_to_finding(&findings->lazy_free, &most_lazy, stack, facts->lazy_free);
		if (add_to_finding(&findings->rising, &most_rising, stack, rise))
			findings->rising_label =
				facts->in_heap > rise / 2 ? parts[facts->heap].label : NULL;
		if (add_to_finding(&findings->reserved, &most_reserved, stack, facts->reserved))
			findings->reserved_resident = facts->reserved_resident;
	}
	findings->reserved.bytes = most_reserved >= LEAST_RESERVED ? most_reserved : 0;
	findings->reserved.stack_count = 1;
}

static void note_peak(void *context, const struct change *change G_GNUC_UNUSED)
{
	struct findings_pass *pass = context;
	int64_t rss = totals_rss(replay_totals(pass->replay));

	if (pass->slice && pass->slice <= SLICES && rss > pass->findings.peak) {
		pass->findings.peak = rss;
		pass->findings.peak_at = replay_instant(pass->replay);
	}
}

static void end_slice(void *context)
{
	struct findings_pass *pass = context;
	g_autoptr(GPtrArray) spaces = NULL;

	aggregator_update(pass->aggregator);
	note_trends(pass, pass->slice++);
	note_peak(pass, NULL);
	if (pass->slice <= SLICES)
		return;
	aggregator_stop(pass->aggregator);
	spaces = ledger_spaces(replay_ledger(pass->replay));
	for (guint i = 0; i < spaces->len; i++)
		add_reservations(pass, spaces->pdata[i]);
	conclude(pass, &pass->findings);
}

const struct findings *findings_observe(const struct report *report, struct replay *replay)
{
	const struct result *result = report->result;
	struct findings_pass *pass = replay_new(replay, struct findings_pass);
	struct instant to = result->to;
	struct instant from =
		result->is_window ? result->from : trace_summary(report->trace)->start;
	uint64_t slice_time = (to.time - from.time) / SLICES;

	*pass = (struct findings_pass){
		.report = report,
		.replay = replay,
		.aggregator = aggregator_create(replay, METRIC_RESIDENT, BLAME_FLAGS | BLAME_PART,
						add_difference, pass),
		.stacks = replay_interner(replay, sizeof(uint32_t), sizeof(struct stack_facts)),
	};
	replay_observe(replay, (struct observer){pass, .after = note_peak});
	replay_schedule(replay, from, end_slice, pass);
	for (unsigned slice = 1; slice < SLICES; slice++)
		replay_schedule(replay,
				(struct instant){to.position, from.time + slice * slice_time},
				end_slice, pass);
	replay_schedule(replay, to, end_slice, pass);
	return &pass->findings;
}
