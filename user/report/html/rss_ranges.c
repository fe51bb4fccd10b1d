#include "report/html/rss_ranges.h"

#include "containers/id_table.h"
#include "report/html/packed_table.h"

/* In bytes, since the last snapshot. */
struct range {
	int64_t first, now, low, high;
};

/* What a space adds to its process's RSS. */
struct range_part {
	uint32_t process;
	int64_t bytes;
};

struct rss_ranges {
	struct replay *replay;
	const struct process_list *processes;
	GHashTable *parts; /* by space */
	GArray *rows;	   /* of ROW_LENGTH values */
	struct range all, each[];
};

enum { ROW_LENGTH = 4 };

static void move_to(struct range *range, int64_t bytes)
{
	*range = (struct range){range->first, bytes, MIN(range->low, bytes),
				MAX(range->high, bytes)};
}

static void set_part(struct rss_ranges *ranges, struct range_part *part, int64_t bytes)
{
	move_to(&ranges->each[part->process],
		ranges->each[part->process].now + bytes - part->bytes);
	part->bytes = bytes;
}

static void after_change(void *context, const struct change *change)
{
	struct rss_ranges *ranges = context;
	const struct space *space = replay_space(ranges->replay, change->space);
	struct range_part *part;

	move_to(&ranges->all, totals_rss(replay_totals(ranges->replay)));
	if (!space || !space->identity)
		return;
	part = id_table_get(ranges->parts, space->id);
	if (!part) {
		part = g_new0(struct range_part, 1);
		part->process = process_list_index(ranges->processes, space->identity->process);
		g_hash_table_insert(ranges->parts, id_key(space->id), part);
	}
	set_part(ranges, part, totals_rss(&space->totals));
}

static void on_leaving(void *context, const struct space *space)
{
	struct rss_ranges *ranges = context;
	struct range_part *part = id_table_get(ranges->parts, space->id);

	if (part)
		set_part(ranges, part, 0);
	g_hash_table_remove(ranges->parts, id_key(space->id));
}

struct rss_ranges *rss_ranges_observe(struct replay *replay, const struct process_list *processes)
{
	struct rss_ranges *ranges =
		g_malloc0(sizeof(*ranges) + processes->entries->len * sizeof(struct range));

	ranges->replay = replay;
	ranges->processes = processes;
	ranges->parts = replay_id_table(replay, g_free);
	ranges->rows = replay_array(replay, ROW_LENGTH * sizeof(int64_t));
	replay_observe(replay,
		       (struct observer){ranges, .after = after_change, .leaves = on_leaving});
	return replay_keep(replay, ranges, g_free);
}

static void take_range(GArray *rows, struct range *range, uint32_t snapshot, int process)
{
	int64_t row[ROW_LENGTH] = {snapshot, process, range->low / (int64_t)PAGE_BYTES,
				   range->high / (int64_t)PAGE_BYTES};

	if (snapshot && (range->low < MIN(range->first, range->now) ||
			 range->high > MAX(range->first, range->now)))
		g_array_append_val(rows, row);
	range->first = range->low = range->high = range->now;
}

void rss_ranges_take(struct rss_ranges *ranges, uint32_t snapshot)
{
	take_range(ranges->rows, &ranges->all, snapshot, ALL_PROCESSES);
	for (int i = 0; i < (int)ranges->processes->entries->len; i++)
		take_range(ranges->rows, &ranges->each[i], snapshot, i);
}

void rss_ranges_write(const struct rss_ranges *ranges, struct json *json)
{
	struct packed_table table = {0};

	for (size_t i = 0; i < ranges->rows->len; i++)
		table_add(&table, &g_array_index(ranges->rows, int64_t, i * ROW_LENGTH),
			  ROW_LENGTH);
	table_finish(&table, json, "ranges");
}
