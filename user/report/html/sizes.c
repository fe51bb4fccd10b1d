#include "report/html/sizes.h"

#include "containers/id_table.h"
#include "report/html/packed_table.h"

/* In bytes, since the last snapshot. */
struct range {
	int64_t first, now, low, high;
};

struct side_key {
	int32_t snapshot, process, service;
};

struct sides {
	int64_t rss, swap;
};

/* What a space adds to its process's figures. */
struct space_part {
	uint32_t process, service;
	struct sides bytes;
};

struct sizes {
	struct replay *replay;
	const struct process_list *processes;
	enum measure measure;
	uint32_t snapshot;	/* the next */
	GHashTable *parts;	/* by space */
	GArray *range_rows;	/* of ROW_LENGTH values */
	struct interner *gains; /* from struct side_key to struct sides */
	struct sides all_sides; /* at the last snapshot */
	struct range all, each[];
};

enum { ROW_LENGTH = 4 };

static void move_to(struct range *range, int64_t bytes)
{
	*range = (struct range){range->first, bytes, MIN(range->low, bytes),
				MAX(range->high, bytes)};
}

static struct sides sides_of(const struct totals *totals, enum measure measure)
{
	return (struct sides){totals_rss(totals),
			      measure & MEASURE_SWAP ? totals_swapped(totals, measure) : 0};
}

static void move_sides(struct sizes *sizes, struct side_key key, struct sides *was,
		       struct sides now)
{
	if (sizes->measure && (now.rss != was->rss || now.swap != was->swap)) {
		struct sides *gain = interner_get(sizes->gains, &key, NULL);

		gain->rss += now.rss - was->rss;
		gain->swap += now.swap - was->swap;
	}
	*was = now;
}

static void set_part(struct sizes *sizes, struct space_part *part, struct sides now)
{
	struct range *range = &sizes->each[part->process];

	move_to(range, range->now + now.rss + now.swap - part->bytes.rss - part->bytes.swap);
	move_sides(sizes, (struct side_key){sizes->snapshot, part->process, part->service},
		   &part->bytes, now);
}

static void after_change(void *context, const struct change *change)
{
	struct sizes *sizes = context;
	struct space_part *part = id_table_get(sizes->parts, change->space);

	move_to(&sizes->all, totals_size(replay_totals(sizes->replay), sizes->measure));
	if (part)
		set_part(sizes, part,
			 sides_of(&replay_space(sizes->replay, change->space)->totals,
				  sizes->measure));
}

static void on_leaving(void *context, const struct space *space)
{
	struct sizes *sizes = context;
	struct space_part *part = id_table_get(sizes->parts, space->id);

	if (part)
		set_part(sizes, part, (struct sides){0});
	g_hash_table_remove(sizes->parts, id_key(space->id));
}

/* As in the aggregator, a space keeps its service for as long as it keeps its process. */
static void on_entering(void *context, const struct space *space)
{
	struct sizes *sizes = context;
	struct space_part *part = id_table_get(sizes->parts, space->id);

	if (part)
		return;
	part = g_new0(struct space_part, 1);
	part->process = process_list_index(sizes->processes, space->identity->process);
	part->service = process_list_service(sizes->processes, space->identity->service);
	g_hash_table_insert(sizes->parts, id_key(space->id), part);
	set_part(sizes, part, sides_of(&space->totals, sizes->measure));
}

struct sizes *sizes_observe(struct replay *replay, const struct process_list *processes,
			    enum measure measure)
{
	struct sizes *sizes =
		g_malloc0(sizeof(*sizes) + processes->entries->len * sizeof(struct range));

	sizes->replay = replay;
	sizes->processes = processes;
	sizes->measure = measure;
	sizes->parts = replay_id_table(replay, g_free);
	sizes->range_rows = replay_array(replay, ROW_LENGTH * sizeof(int64_t));
	sizes->gains = replay_interner(replay, sizeof(struct side_key), sizeof(struct sides));
	replay_observe(replay, (struct observer){sizes, .after = after_change,
						 .enters = on_entering, .leaves = on_leaving});
	return replay_keep(replay, sizes, g_free);
}

static int64_t pages_in(int64_t bytes)
{
	return bytes / (int64_t)PAGE_BYTES;
}

/* Without those that reach no further than two snapshots that have the size. See series.c. */
static void take_range(struct sizes *sizes, struct range *range, uint32_t snapshot, int process)
{
	int64_t row[ROW_LENGTH] = {snapshot, process, pages_in(range->low), pages_in(range->high)};

	if (snapshot &&
	    (sizes->measure & MEASURE_ONCE || range->low < MIN(range->first, range->now) ||
	     range->high > MAX(range->first, range->now)))
		g_array_append_val(sizes->range_rows, row);
	range->first = range->low = range->high = range->now;
}

void sizes_take(struct sizes *sizes, uint32_t snapshot)
{
	/* A process's share changes with what the others do, so only snapshots have it. */
	int ranged = sizes->measure & MEASURE_ONCE ? 0 : (int)sizes->processes->entries->len;

	take_range(sizes, &sizes->all, snapshot, ALL_PROCESSES);
	for (int i = 0; i < ranged; i++)
		take_range(sizes, &sizes->each[i], snapshot, i);
	move_sides(sizes, (struct side_key){snapshot, ALL_PROCESSES, -1}, &sizes->all_sides,
		   sides_of(replay_totals(sizes->replay), sizes->measure));
	sizes->snapshot = snapshot + 1;
}

void sizes_write(const struct sizes *sizes, struct json *json)
{
	struct packed_table ranges = {0}, sides = {0};

	for (size_t i = 0; i < sizes->range_rows->len; i++)
		table_add(&ranges, &g_array_index(sizes->range_rows, int64_t, i * ROW_LENGTH),
			  ROW_LENGTH);
	table_finish(&ranges, json, "ranges");
	for (uint32_t id = 0; id < interner_count(sizes->gains); id++) {
		const struct side_key *key = interner_key(sizes->gains, id);
		const struct sides *gain = interner_value(sizes->gains, id);

		if ((gain->rss || gain->swap) && key->snapshot < (int32_t)sizes->snapshot)
			TABLE_ADD(&sides, key->snapshot, key->process, key->service,
				  pages_in(gain->rss), pages_in(gain->swap));
	}
	table_finish(&sides, json, "sides");
}
