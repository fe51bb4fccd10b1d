#include "report/formats/findings.h"

#include "report/stacks/frames.h"
#include "trace/id_table.h"

#define SLICES 12
/* A window with fewer slices in which memory moved is too short to show a trend. */
#define LEAST_ACTIVE_SLICES 4
#define LEAST_RISE (256 << 10)
#define LEAST_RESERVED_REGION (32 << 20)
#define LEAST_RESERVED (256 << 20)
#define BARELY_TOUCHED 50 /* less than one part in so many is resident */

struct stack_facts {
	uint32_t stack;
	int64_t first, previous, resident; /* at the first, the previous and this sample */
	unsigned rises;
	bool fell, rose_early, rose_late;
	int64_t huge, lazy_free, reserved, reserved_resident;
};

struct survey {
	const struct report *report;
	struct replay *replay;
	GHashTable *stacks; /* to struct stack_facts */
	unsigned active_slices;
};

static struct stack_facts *facts_of(struct survey *survey, uint32_t stack)
{
	struct stack_facts *facts = id_table_get(survey->stacks, stack);

	if (!facts) {
		facts = g_new0(struct stack_facts, 1);
		facts->stack = stack;
		g_hash_table_insert(survey->stacks, id_key(stack), facts);
	}
	return facts;
}

static bool is_wanted(const struct survey *survey, enum page_kind kind)
{
	unsigned kinds = survey->report->query->kinds;

	return !kinds || kinds & 1U << kind;
}

static void add_holding(void *context, const struct space *space G_GNUC_UNUSED,
			const struct holding *holding)
{
	struct survey *survey = context;
	struct stack_facts *facts;

	if (!is_wanted(survey, holding->owner.kind))
		return;
	replay_charge(survey->replay, 1);
	facts = facts_of(survey, holding->owner.stack);
	facts->resident += holding->bytes;
	facts->huge += holding->owner.flags & PAGES_HUGE ? holding->bytes : 0;
	facts->lazy_free += holding->owner.flags & PAGES_LAZY_FREE ? holding->bytes : 0;
}

static void add_reservations(struct survey *survey, const struct space *space)
{
	for (const struct region *region = region_map_next(space->regions, 0); region;
	     region = region_map_next(space->regions, region->end)) {
		int64_t size = (int64_t)(region->end - region->start), resident = 0;
		struct holding pages = {.end = region->start};

		if (size < LEAST_RESERVED_REGION || region->flags & REGION_UNCOUNTED ||
		    !is_wanted(survey, region_kind(region)))
			continue;
		while (replay_next_pages(survey->replay, space, pages.end, region->end, &pages))
			resident += pages.bytes;
		if (resident < size / BARELY_TOUCHED) {
			facts_of(survey, region->stack)->reserved += size;
			facts_of(survey, region->stack)->reserved_resident += resident;
		}
	}
}

static void note_trends(struct survey *survey, unsigned slice)
{
	GHashTableIter stacks;
	bool is_active = false;
	void *value;

	g_hash_table_iter_init(&stacks, survey->stacks);
	while (g_hash_table_iter_next(&stacks, NULL, &value)) {
		struct stack_facts *facts = value;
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
		if (slice < SLICES)
			facts->resident = facts->huge = facts->lazy_free = 0;
	}
	survey->active_slices += is_active;
}

static bool take_sample(struct survey *survey, unsigned slice)
{
	g_autoptr(GPtrArray) spaces = replay_spaces(survey->replay);

	for (guint i = 0; i < spaces->len; i++) {
		replay_holdings(survey->replay, spaces->pdata[i], add_holding, survey);
		if (slice == SLICES)
			add_reservations(survey, spaces->pdata[i]);
		if (!replay_check_limits(survey->replay, NULL))
			return false;
	}
	note_trends(survey, slice);
	return true;
}

/* Stops at `limit`, or before the first change after its time. */
static bool advance(struct replay *replay, struct instant limit, struct findings *findings)
{
	for (;;) {
		int64_t rss = totals_rss(replay_totals(replay));
		const struct change *change;

		if (rss > findings->peak) {
			findings->peak = rss;
			findings->peak_at = replay_instant(replay);
		}
		if (replay_instant(replay).position >= limit.position)
			return true;
		change = replay_peek(replay, NULL);
		if (!change || change->time > limit.time)
			return change;
		replay_step(replay, NULL);
	}
}

static int64_t steady_rise(const struct survey *survey, const struct stack_facts *facts)
{
	int64_t rise = facts->resident - facts->first;
	bool is_steady = !facts->fell && facts->rose_early && facts->rose_late &&
			 survey->active_slices >= LEAST_ACTIVE_SLICES &&
			 4 * facts->rises >= 3 * survey->active_slices;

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

static void conclude(const struct survey *survey, struct findings *findings)
{
	const struct report *report = survey->report;
	int64_t most_huge = 0, most_lazy = 0, most_rising = 0, most_reserved = 0;
	GHashTableIter stacks;
	void *value;

	g_hash_table_iter_init(&stacks, survey->stacks);
	while (g_hash_table_iter_next(&stacks, NULL, &value)) {
		const struct stack_facts *facts = value;
		int64_t rise = steady_rise(survey, facts);

		if (!(facts->huge || facts->lazy_free || facts->reserved || rise) ||
		    stack_filter_judge(report->query->filter, report->trace, facts->stack, NULL))
			continue;
		add_to_finding(&findings->huge, &most_huge, facts->stack, facts->huge);
		add_to_finding(&findings->lazy_free, &most_lazy, facts->stack, facts->lazy_free);
		add_to_finding(&findings->rising, &most_rising, facts->stack, rise);
		if (add_to_finding(&findings->reserved, &most_reserved, facts->stack,
				   facts->reserved))
			findings->reserved_resident = facts->reserved_resident;
	}
	findings->reserved.bytes = most_reserved >= LEAST_RESERVED ? most_reserved : 0;
	findings->reserved.stack_count = 1;
}

bool findings_collect(const struct report *report, struct findings *findings)
{
	const struct result *result = report->result;
	g_autoptr(Replay) replay = replay_create(report->trace, report->selection, 0);
	g_autoptr(GHashTable) stacks = id_table_create(g_free);
	struct survey survey = {report, replay, stacks, 0};
	struct instant from =
		result->is_window ? result->from : trace_summary(report->trace)->start;
	uint64_t slice_time = (result->to.time - MIN(from.time, result->to.time)) / SLICES;

	*findings = (struct findings){0};
	if (!replay_run_to(replay, from, NULL))
		return false;
	for (unsigned slice = 0; slice <= SLICES; slice++) {
		struct instant limit = {result->to.position, from.time + slice * slice_time};

		if (!advance(replay,
			     slice == SLICES ? result->to
			     : slice	     ? limit
					     : from,
			     findings) ||
		    !take_sample(&survey, slice))
			return false;
	}
	conclude(&survey, findings);
	if (trace_check_spending(report->trace, NULL))
		return true;
	*findings = (struct findings){0};
	return false;
}
