#include "report/html/html_data.h"

#define MOST_REGULAR_SNAPSHOTS 600
#define MOST_ESTIMATES 1500000	 /* of one block at one snapshot */
#define FEWEST_FOR_ESTIMATES 100 /* regular snapshots */
#define MOST_MARKS 2000
#define MOST_LISTED 2000
#define LEAST_DETAIL 0.01

#define MOST_ROWS 4000000
#define MOST_VISITS 16000000
#define VISITS_PER_CHANGE 4 /* so that a long trace may have more */
/* A small file has less time: see cli/work_limit.c. */
#define LEAST_VISITS 2000000
#define VISITS_PER_BYTE 16

/* Near the end, to go on costs less than to start again. */
static bool has_given_up(const struct html_data *data)
{
	const struct snapshots *snapshots = data->snapshots;
	uint64_t most_visits = data->most_visits
			       << (3 * snapshots->taken > 2 * snapshots->all->len);

	return data->detail > LEAST_DETAIL &&
	       (snapshots->rows > MOST_ROWS || snapshots->visits > most_visits);
}

static void take_snapshot(void *context)
{
	struct html_data *data = context;
	struct snapshot *snapshot = snapshot_at(data->snapshots, data->snapshots->taken);

	if (has_given_up(data)) {
		series_stop(data->series);
		return;
	}
	snapshot->guessed = series_take(data->series);
	region_history_take(data->regions, snapshot->process);
	sizes_take(data->sizes, data->snapshots->taken++);
}

/* Each snapshot estimates every live block anew, so a large heap starts with fewer. */
static unsigned most_regular(const struct report *report)
{
	const struct trace_summary *summary = trace_summary(report->trace);
	uint64_t peak = MAX(report->instants->peaks.all.resident.bytes, 0);
	uint64_t blocks = MIN(summary->samples, peak / MAX(summary->sample_mean, 1));

	return CLAMP(MOST_ESTIMATES / MAX(blocks, 1), FEWEST_FOR_ESTIMATES, MOST_REGULAR_SNAPSHOTS);
}

struct html_data *html_data_observe(const struct report *report, struct replay *replay,
				    double detail)
{
	const struct trace_summary *summary = trace_summary(report->trace);
	struct html_data *data = replay_new(replay, struct html_data);

	data->detail = detail;
	data->most_visits = MIN(MOST_VISITS + VISITS_PER_CHANGE * summary->last.position,
				LEAST_VISITS + VISITS_PER_BYTE * summary->file_bytes);
	data->processes =
		process_list_create(replay, report->instants, (uint32_t)(detail * MOST_LISTED));
	data->snapshots = snapshots_create(report, replay, data->processes,
					   (unsigned)(detail * most_regular(report)),
					   (unsigned)(detail * MOST_MARKS));
	data->stacks = replay_keep(replay, stack_set_create(report->trace),
				   (GDestroyNotify)stack_set_destroy);
	data->series =
		series_observe(report, replay, data->processes, data->snapshots, data->stacks);
	data->regions = region_history_observe(replay, data->processes, data->snapshots,
					       data->stacks, report->result->measure);
	data->sizes = sizes_observe(replay, data->processes, report->result->measure);
	for (guint i = 0; i < data->snapshots->all->len; i++)
		replay_schedule(replay, snapshot_at(data->snapshots, i)->at, take_snapshot, data);
	return data;
}

/* Squared, since a snapshot costs more as the memory grows. */
double html_data_less_detail(const struct html_data *data)
{
	double reached = (double)data->snapshots->taken / data->snapshots->all->len;

	return data->detail > LEAST_DETAIL
		       ? MAX(data->detail * CLAMP(reached * reached, 0.1, 0.5), LEAST_DETAIL)
		       : 0;
}
