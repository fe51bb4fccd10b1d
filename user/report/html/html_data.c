#include "report/html/html_data.h"

#define MOST_REGULAR_SNAPSHOTS 600
#define MOST_MARKS 2000
#define MOST_LISTED 2000
#define LEAST_DETAIL 0.01

/* Rows take room. Visits to regions and runs of pages take time, and a long trace may have more. */
#define MOST_ROWS 4000000
#define MOST_VISITS 16000000
#define VISITS_PER_CHANGE 4

static bool has_given_up(const struct html_data *data)
{
	return data->detail > LEAST_DETAIL &&
	       (series_rows(data->series) + region_history_rows(data->regions) > MOST_ROWS ||
		series_visits(data->series) + region_history_visits(data->regions) >
			data->most_visits);
}

static void take_snapshot(void *context)
{
	struct html_data *data = context;
	struct snapshot *snapshot = snapshot_at(data->snapshots, data->taken);

	if (has_given_up(data)) {
		series_stop(data->series);
		return;
	}
	snapshot->guessed = series_take(data->series);
	region_history_take(data->regions, snapshot->process);
	rss_ranges_take(data->ranges, data->taken++);
}

static void html_data_destroy(void *pointer)
{
	struct html_data *data = pointer;

	region_history_destroy(data->regions);
	series_destroy(data->series);
	stack_set_destroy(data->stacks);
	snapshots_destroy(data->snapshots);
	process_list_destroy(data->processes);
	g_free(data);
}

struct html_data *html_data_observe(const struct report *report, struct replay *replay,
				    double detail)
{
	struct html_data *data =
		replay_keep(replay, g_new0(struct html_data, 1), html_data_destroy);

	data->detail = detail;
	data->most_visits =
		MOST_VISITS + VISITS_PER_CHANGE * trace_summary(report->trace)->last.position;
	data->processes = process_list_create(report->instants, (uint32_t)(detail * MOST_LISTED));
	data->snapshots = snapshots_create(report, data->processes,
					   (unsigned)(detail * MOST_REGULAR_SNAPSHOTS),
					   (unsigned)(detail * MOST_MARKS));
	data->stacks = stack_set_create(report->trace);
	data->series =
		series_create(report, replay, data->processes, data->snapshots, data->stacks);
	data->regions = region_history_create(replay, data->processes, data->stacks);
	data->ranges = rss_ranges_observe(replay, data->processes);
	for (guint i = 0; i < data->snapshots->all->len; i++)
		replay_schedule(replay, snapshot_at(data->snapshots, i)->at, take_snapshot, data);
	return data;
}

bool html_data_is_whole(const struct html_data *data)
{
	return data->taken == data->snapshots->all->len;
}

/* Squared, since a snapshot costs more as the memory grows. */
double html_data_less_detail(const struct html_data *data)
{
	double reached = (double)data->taken / data->snapshots->all->len;

	return data->detail > LEAST_DETAIL
		       ? MAX(data->detail * CLAMP(reached * reached, 0.1, 0.5), LEAST_DETAIL)
		       : 0;
}
