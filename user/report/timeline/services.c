/* A line of blocks for each service. Each has its own scale, so a slow leak in a large one shows.
 */
#include "report/timeline/writers.h"

#include "report/services/words.h"
#include "text/escape.h"

enum { COLUMNS = 32, MOST_LINES = 12, NAME_COLUMNS = 40 };

#define START_UP_SHARE 8 /* of its points, which may lie off the scale */
#define LEAST_RANGE (1 << 20)

struct range {
	int64_t low, high;
};

/* Of the points in a column, the highest; -1 where the service did not run. */
static int64_t height_at(const struct service_history *history, unsigned column)
{
	const struct service_tracker *tracker = history->tracker;
	uint64_t span = MAX(tracker->ticks, 2) - 1;
	uint64_t first = column * span / COLUMNS + 1;
	uint64_t last = MAX((column + 1) * span / COLUMNS, first);
	int64_t height = -1;

	for (unsigned point = 1; point < history->points; point++) {
		uint64_t end = history->first_tick + point * history->ticks_per_slice;

		if (end >= first && end - history->ticks_per_slice < last &&
		    history->levels[LEVEL_SPACES].high[point])
			height = MAX(height, history->levels[LEVEL_SIZE].high[point]);
	}
	return height;
}

static struct range range_of(const int64_t heights[COLUMNS])
{
	struct range range = {INT64_MAX, 0};
	unsigned running = 0, seen = 0;
	int64_t least = INT64_MAX;

	for (unsigned column = 0; column < COLUMNS; column++)
		running += heights[column] >= 0;
	for (unsigned column = 0; column < COLUMNS; column++) {
		if (heights[column] < 0)
			continue;
		range.high = MAX(range.high, heights[column]);
		least = MIN(least, heights[column]);
		if (seen++ >= running / START_UP_SHARE)
			range.low = MIN(range.low, heights[column]);
	}
	if (running)
		range.low = MAX(least, range.low - (range.high - range.low) / 4);
	range.low = MIN(range.low, range.high);
	return range;
}

static void write_line(const struct trace *trace, const struct service_trend *trend, FILE *out)
{
	static const char *const blocks[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
	g_autoptr(GString) name = g_string_new(NULL);
	int64_t heights[COLUMNS], span;
	struct range range;

	for (unsigned column = 0; column < COLUMNS; column++)
		heights[column] = height_at(trend->history, column);
	range = range_of(heights);
	span = MAX(range.high - range.low, LEAST_RANGE) + 1;
	fprintf(out, "%10s ", size_text(range.low).text);
	for (unsigned column = 0; column < COLUMNS; column++)
		fputs(heights[column] < 0 ? " "
					  : blocks[MAX(heights[column] - range.low, 0) *
						   G_N_ELEMENTS(blocks) / span],
		      out);
	append_fitted(name, trend->service->name, NAME_COLUMNS, FALSE);
	fprintf(out, " %10s  %s, %s\n", size_text(range.high).text, name->str,
		trend_text(trace, trend).text);
}

void timeline_write_services(const struct trace *trace, const GArray *trends, FILE *out)
{
	fputs("Memory of each service from start to end, each between its own low and high:\n",
	      out);
	for (guint i = 0; i < MIN(trends->len, MOST_LINES); i++)
		write_line(trace, service_trend_at(trends, i), out);
	if (trends->len > MOST_LINES)
		fprintf(out, "%10s %u more. --service NAME shows any one.\n", "",
			trends->len - MOST_LINES);
	fputc('\n', out);
}
