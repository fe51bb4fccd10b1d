/*
 * The heap is measured at evenly timed points. What counts is a curve's floor, the least that it
 * has from a point on, since only what stays is a leak. docs/heap.md has the rules in words.
 */
#include "query/heap/trend.h"

#include <math.h>

#include "query/aggregator.h"
#include "query/call_sites.h"
#include "query/heap/division.h"
#include "text/units.h"

#define SLICES 32
#define LEAST_TIME (NS_PER_SECOND / 4)
#define LEAST_RISE (256 << 10)
#define LEAST_FREE (16 << 20)
#define LEAST_STEPS 3
#define LATE_SHARE 8	/* of a rise, this part or more must come in the last quarter */
#define LEVEL_SHARE 100 /* a rise is at least this part of where it ends */
#define DEVIATIONS 3.5	/* high, as every call site gets its chance */

struct curve {
	int64_t now, at[SLICES + 1];
	double sampled; /* the estimated bytes of small blocks that were allocated after warm-up */
	uint32_t stack; /* of a call site */
	int64_t largest_gain;
};

struct rise {
	int64_t bytes;	/* less the largest fall; 0 if that could be chance */
	unsigned start; /* the last point before it */
	bool is_late, is_gradual;
};

struct trend_pass {
	struct replay *replay;
	struct aggregator *aggregator;
	struct call_sites *sites;
	Interner *curves; /* from a call site's id */
	struct curve live, free, outside, unknown;
	unsigned points, last; /* those taken, and the one that is judged as the end */
	unsigned last_busy;
	bool has_samples, is_blind;
	uint64_t slice_time;
	struct heap_trend *trend;
};

const char *trend_verdict(const struct heap_trend *trend)
{
	static const char *const names[] = {"growing", "fragmented", "steady"};

	return trend->kind < G_N_ELEMENTS(names) ? names[trend->kind] : "unknown";
}

static struct curve *curve_of(struct trend_pass *pass, uint32_t stack)
{
	return interner_get(pass->curves, &call_sites_find(pass->sites, NULL, stack, NULL)->id,
			    NULL);
}

static void add_difference(void *context, const struct space *space G_GNUC_UNUSED,
			   const struct blame *blame, int64_t bytes)
{
	struct trend_pass *pass = context;
	enum share share = share_of(replay_trace(pass->replay), blame);
	struct curve *site = share == SHARE_LIVE ? curve_of(pass, blame->toucher) : NULL;

	if (site && bytes > site->largest_gain) {
		site->largest_gain = bytes;
		site->stack = blame->toucher;
	}
	if (site) {
		site->now += bytes;
		pass->live.now += bytes;
		pass->has_samples = true;
	} else if (share == SHARE_FREE) {
		pass->free.now += bytes;
	} else if (share <= SHARE_OTHER) {
		pass->outside.now += bytes;
		pass->unknown.now += share == SHARE_UNKNOWN_HEAP ? bytes : 0;
	}
}

static void after_change(void *context, const struct change *change)
{
	struct trend_pass *pass = context;
	const struct space *space =
		change->type == CHANGE_BLOCK ? replay_space(pass->replay, change->space) : NULL;
	double weight, bytes;

	if (!space || !space->identity || !space->heap || !pass->points)
		return;
	pass->has_samples = true;
	pass->last_busy = pass->points;
	weight = heap_weight(space->heap, change->block.size);
	if (weight == 1 || pass->points <= SLICES / 6)
		return;
	bytes = (double)(change->block.size + change->block.slack) * weight;
	curve_of(pass, change->stack)->sampled += bytes;
	pass->live.sampled += bytes;
}

/* While a loss hides a heap's blocks, its curves would seem to fall. */
static bool has_lost_samples(const struct trend_pass *pass)
{
	g_autoptr(GPtrArray) spaces = ledger_spaces(replay_ledger(pass->replay));

	for (guint i = 0; i < spaces->len; i++) {
		const struct sampled_heap *heap = ((const struct space *)spaces->pdata[i])->heap;

		if (heap && heap->sampling == SAMPLING_LOST)
			return true;
	}
	return false;
}

static void add_point(const struct trend_pass *pass, struct curve *curve)
{
	curve->at[pass->points] =
		pass->is_blind && pass->points ? curve->at[pass->points - 1] : curve->now;
}

static void take_point(void *context)
{
	struct trend_pass *pass = context;

	aggregator_update(pass->aggregator);
	pass->is_blind = has_lost_samples(pass);
	for (uint32_t id = 0; id < interner_count(pass->curves); id++)
		add_point(pass, interner_value(pass->curves, id));
	add_point(pass, &pass->live);
	add_point(pass, &pass->free);
	add_point(pass, &pass->outside);
	if (pass->points &&
	    (pass->outside.now > pass->outside.at[pass->points - 1] + LEAST_RISE / 4 ||
	     pass->live.now > pass->live.at[pass->points - 1]))
		pass->last_busy = pass->points;
	pass->points++;
}

static int64_t floor_from(const struct trend_pass *pass, const struct curve *curve, unsigned point)
{
	int64_t floor = curve->at[point];

	while (point++ < pass->last)
		floor = MIN(floor, curve->at[point]);
	return floor;
}

static int64_t largest_fall(const struct trend_pass *pass, const struct curve *curve)
{
	int64_t fall = 0;

	for (unsigned point = pass->last / 4; point < pass->last; point++)
		fall = MAX(fall, curve->at[point] - floor_from(pass, curve, point));
	return fall;
}

/* Only the blocks that came or went make two estimates differ by chance. */
static double chance_of(const struct trend_pass *pass, const struct curve *curve, int64_t first,
			int64_t last)
{
	double turnover = MIN((double)(first + last), 2 * curve->sampled - (double)(last - first));

	return DEVIATIONS *
	       sqrt(MAX(turnover, 0) * trace_summary(replay_trace(pass->replay))->sample_mean);
}

static struct rise rise_of(const struct trend_pass *pass, const struct curve *curve)
{
	unsigned steps = 0, start = pass->last / 4;
	int64_t first = floor_from(pass, curve, start), last = curve->at[pass->last];
	int64_t bytes = last - first > LEAST_RISE ? last - first - largest_fall(pass, curve) : 0;

	if (bytes < MAX(LEAST_RISE, last / LEVEL_SHARE) ||
	    (double)bytes < chance_of(pass, curve, first, last))
		return (struct rise){0};
	for (unsigned point = start + 1; point <= pass->last; point++) {
		steps += floor_from(pass, curve, point) - floor_from(pass, curve, point - 1) >
			 bytes / (4 * SLICES);
		start = steps ? start : point;
	}
	return (struct rise){bytes, start,
			     last - floor_from(pass, curve, pass->last - pass->last / 4) >=
				     bytes / LATE_SHARE,
			     steps >= LEAST_STEPS};
}

static int64_t steady_bytes(struct rise rise)
{
	return rise.is_late && rise.is_gradual ? rise.bytes : 0;
}

static int64_t gain_since(const struct trend_pass *pass, const struct curve *curve, unsigned point)
{
	return curve->at[pass->last] - floor_from(pass, curve, MIN(point, pass->last));
}

static int64_t rate_of(const struct trend_pass *pass, const struct curve *curve, struct rise rise)
{
	double time = (double)(pass->slice_time * MAX(pass->last - rise.start, 1));

	return (int64_t)((double)gain_since(pass, curve, rise.start) * NS_PER_SECOND / time);
}

static void name_site(const struct trend_pass *pass, const struct curve *site)
{
	pass->trend->stack = site->stack;
	pass->trend->held = site->at[SLICES];
}

/* A site that only takes over from another, as in a cache that is refilled, gains nothing. */
static struct rise find_leading_site(const struct trend_pass *pass)
{
	struct rise best = {0};

	for (uint32_t id = 0; id < interner_count(pass->curves); id++) {
		const struct curve *site = interner_value(pass->curves, id);
		struct rise rise = pass->slice_time >= LEAST_TIME / SLICES ? rise_of(pass, site)
									   : (struct rise){0};

		if (steady_bytes(rise) > best.bytes &&
		    gain_since(pass, &pass->live, rise.start) >= rise.bytes / 2) {
			best = rise;
			name_site(pass, site);
			pass->trend->rate = rate_of(pass, site, rise);
		} else if (!best.bytes && site->at[SLICES] > pass->trend->held) {
			name_site(pass, site);
		}
	}
	return best;
}

static enum trend_kind judge_without_growth(const struct trend_pass *pass, struct rise live,
					    struct rise outside)
{
	int64_t kept = pass->trend->free - largest_fall(pass, &pass->free);

	if (pass->is_blind || !pass->has_samples ||
	    pass->unknown.now > pass->live.now + pass->free.now)
		return TREND_UNSEEN;
	if (pass->slice_time < LEAST_TIME / SLICES)
		return TREND_SHORT;
	if (kept >= LEAST_FREE && (pass->trend->free >= pass->trend->live ||
				   steady_bytes(rise_of(pass, &pass->free)) >= LEAST_FREE))
		return TREND_FRAGMENTED;
	return live.is_late || outside.is_late ? TREND_SHORT : TREND_STEADY;
}

static enum trend_kind judge(const struct trend_pass *pass)
{
	struct heap_trend *trend = pass->trend;
	struct rise site = find_leading_site(pass), live = rise_of(pass, &pass->live);
	struct rise outside = rise_of(pass, &pass->outside);
	struct rise growth = steady_bytes(live) > site.bytes ? live : site;
	int64_t freed =
		pass->free.at[pass->last] - pass->free.at[MIN(growth.start + 1, pass->last)];

	if (pass->slice_time < LEAST_TIME / SLICES || !pass->has_samples)
		return judge_without_growth(pass, live, outside);
	if (steady_bytes(outside) > MAX(growth.bytes, steady_bytes(rise_of(pass, &pass->free)))) {
		trend->rate = rate_of(pass, &pass->outside, outside);
		return TREND_OUTSIDE;
	}
	if (!growth.bytes)
		return judge_without_growth(pass, live, outside);
	if (freed > gain_since(pass, &pass->live, growth.start) && trend->free >= LEAST_FREE)
		return TREND_FRAGMENTED;
	trend->is_spread = !site.bytes;
	if (trend->is_spread)
		trend->rate = rate_of(pass, &pass->live, live);
	return TREND_GROWING;
}

static void add_pages(void *context, const struct space *space G_GNUC_UNUSED,
		      const struct blame *blame, int64_t bytes)
{
	((int64_t *)context)[blame->part] += bytes;
}

static enum part largest_allocator(struct replay *replay)
{
	int64_t *bytes = replay_keep(replay, g_new0(int64_t, PART_COUNT), g_free);
	enum part largest = PART_MALLOC;

	aggregator_update(aggregator_create(replay, METRIC_RESIDENT, BLAME_PART, add_pages, bytes));
	for (enum part part = PART_MALLOC; part_is_allocator(part); part++)
		largest = bytes[part] > bytes[largest] ? part : largest;
	return largest;
}

bool heap_trend_find(struct trace *trace, const struct selection *selection, struct instant from,
		     struct instant to, struct heap_trend *trend, GError **error)
{
	g_autoptr(Replay) replay = replay_create(trace, selection);
	g_autoptr(CallSites) sites = call_sites_create(trace);
	struct trend_pass pass = {
		.replay = replay,
		.sites = sites,
		.curves = replay_interner(replay, sizeof(uint32_t), sizeof(struct curve)),
		.slice_time = (to.time - from.time) / SLICES,
		.trend = trend,
	};

	*trend = (struct heap_trend){TREND_UNSEEN, .to = to};
	if (!trace_summary(trace)->samples)
		return true;
	pass.aggregator =
		aggregator_create(replay, METRIC_RESIDENT, BLAME_HOLDER, add_difference, &pass);
	replay_observe(replay, (struct observer){&pass, .after = after_change});
	replay_schedule(replay, from, take_point, &pass);
	for (unsigned slice = 1; slice < SLICES; slice++)
		replay_schedule(replay,
				(struct instant){to.position, from.time + slice * pass.slice_time},
				take_point, &pass);
	replay_schedule(replay, to, take_point, &pass);
	if (!replay_run(replay, error))
		return false;
	/* A program that waits for a while before it ends has not stopped leaking. */
	pass.last = pass.last_busy >= SLICES * 2 / 3 ? pass.last_busy : SLICES;
	trend->rss = totals_rss(replay_totals(replay));
	trend->live = pass.live.at[SLICES];
	trend->free = pass.free.at[SLICES];
	trend->kind = judge(&pass);
	trend->allocator =
		trend->kind == TREND_FRAGMENTED ? largest_allocator(replay) : PART_MALLOC;
	return true;
}
