#include "report/page/sampler.h"

#include "report/page/census.h"
#include "report/text/units.h"

/*
 * What the regular stops may cost: in visits to regions and runs of pages, which take time, and in
 * rows of the tables, which take room. Marks may cost more.
 */
#define VISIT_BUDGET 16000000
#define ROW_BUDGET 500000
#define MARK_ALLOWANCE 4

struct sampler {
	struct page_data *data;
	struct census *census;
	uint64_t visit_budget;
	uint64_t duration, next_tick;
	int64_t highest;
};

static void stop_here(struct sampler *sampler, uint64_t time)
{
	struct page_data *data = sampler->data;
	int64_t rss = totals_rss(replay_totals(data->replay));
	struct stop stop = {
		.at = {replay_instant(data->replay).position, time},
		.rss = rss,
		.highest = MAX(sampler->highest, rss),
		.guessed = census_stop(sampler->census, data->stops->len),
	};

	g_array_append_val(data->stops, stop);
	sampler->highest = 0;
}

/* The larger of the shares of the two budgets that are used up. */
static double spent(const struct sampler *sampler)
{
	uint64_t rows = books_entry_count(sampler->data->books) +
			picture_sample_count(sampler->data->picture);

	return MAX((double)census_visits(sampler->census) / (double)sampler->visit_budget,
		   (double)rows / ROW_BUDGET);
}

static const struct stop *last_stop(const struct sampler *sampler)
{
	const GArray *stops = sampler->data->stops;

	return stops->len ? &g_array_index(stops, struct stop, stops->len - 1) : NULL;
}

/* Most of the budget is released as time passes, so that the end of the trace gets its share. */
static void stop_at_tick(struct sampler *sampler)
{
	double elapsed = (double)sampler->next_tick / (double)sampler->duration;

	if (spent(sampler) <= 0.25 + 0.75 * elapsed)
		stop_here(sampler, sampler->next_tick);
	else
		sampler->data->thinned = true;
	sampler->next_tick += sampler->data->period;
}

static void stop_at_moment(struct sampler *sampler, const struct moment *moment)
{
	const struct stop *last = last_stop(sampler);

	if (last && last->at.position == moment->at.position && last->at.time == moment->at.time)
		return;
	if (moment->type == MOMENT_REQUIRED || spent(sampler) <= MARK_ALLOWANCE)
		stop_here(sampler, moment->at.time);
}

static void step(struct sampler *sampler, const struct change *next)
{
	struct replay *replay = sampler->data->replay;

	census_expect(sampler->census, next);
	replay_step(replay, NULL); /* cannot fail after a peek */
	sampler->highest = MAX(sampler->highest, totals_rss(replay_totals(replay)));
}

static bool run_to(struct sampler *sampler, struct instant goal, GError **error)
{
	struct replay *replay = sampler->data->replay;

	for (;;) {
		bool arrived = replay_instant(replay).position >= goal.position;
		const struct change *next = arrived ? NULL : replay_peek(replay, error);

		if (!arrived && !next)
			return false;
		if (sampler->next_tick < (next ? next->time : goal.time))
			stop_at_tick(sampler);
		else if (next)
			step(sampler, next);
		else
			return true;
	}
}

static bool sample(struct page_data *data, const struct trace *trace, GError **error)
{
	g_autoptr(Census) census = census_create(trace, data->replay, data->books, data->picture);
	const GArray *moments = data->moments;
	struct sampler sampler = {
		.data = data,
		.census = census,
		.visit_budget = MIN(VISIT_BUDGET, trace_limits(trace).steps / (2 * MARK_ALLOWANCE)),
		.duration = g_array_index(moments, struct moment, moments->len - 1).at.time,
	};

	sampler.next_tick = data->period = round_step(0, sampler.duration, MOST_REGULAR_STOPS);
	for (guint i = 0; i < moments->len; i++) {
		const struct moment *moment = &g_array_index(moments, struct moment, i);

		if (!run_to(&sampler, moment->at, error))
			return false;
		stop_at_moment(&sampler, moment);
	}
	return replay_check_limits(data->replay, error);
}

static bool collect(struct page_data *data, const struct report *report, GError **error)
{
	data->stops = g_array_new(FALSE, FALSE, sizeof(struct stop));
	data->roster = roster_create(report->trace, report->selection, error);
	data->moments = data->roster ? moments_create(report, data->roster, error) : NULL;
	if (!data->moments)
		return false;
	data->replay = replay_create(report->trace, report->selection,
				     REPLAY_THREADS | REPLAY_NO_HANDOVERS);
	data->tree = stack_tree_create(report->trace, data->replay);
	data->books = books_create(report, data->replay, data->roster, data->tree);
	data->picture = picture_create(report->trace, data->replay, data->roster, data->tree);
	return sample(data, report->trace, error);
}

struct page_data *page_data_create(const struct report *report, GError **error)
{
	struct page_data *data = g_new0(struct page_data, 1);

	if (collect(data, report, error))
		return data;
	page_data_destroy(data);
	return NULL;
}

void page_data_destroy(struct page_data *data)
{
	if (!data)
		return;
	picture_destroy(data->picture);
	books_destroy(data->books);
	stack_tree_destroy(data->tree);
	replay_destroy(data->replay);
	g_clear_pointer(&data->moments, g_array_unref);
	roster_destroy(data->roster);
	g_array_unref(data->stops);
	g_free(data);
}
