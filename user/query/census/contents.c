#include "query/census/contents.h"

#include <math.h>

#include "containers/interner.h"
#include "query/census/verdict.h"
#include "text/units.h"

#define LEAST_TIME (NS_PER_SECOND / 4)
/* A size has a row of its own if it has this many blocks, and such a share of all or of growth. */
#define LEAST_BLOCKS 8
#define OWN_ROW_SHARE 50
/* An array that doubles moves from size to size. In one row, only its net gain shows. */
#define LARGE_BLOCK (64 << 10)
#define NOTABLE_GROWTH_SHARE 20
#define LEADING_SHARE 50
#define MOST_PER_OWNER 16
#define MANY_BLOCKS 100
#define TABLE_FACTOR 16
#define OWN_FACTOR 2
/* A program has other strings too, but no fewer than its objects own. */
#define MOST_SURPLUS 0.02
#define MOST_SHORTFALL 0.003

/* Python's own, and those of the C++ library, say little of whose blocks they are. */
static const char *const common_types[] = {"str",  "bytes", "bytearray", "int",	   "float",
					   "list", "tuple", "dict",	 "set",	   "frozenset",
					   "cell", "code",  "function",	 "method", NULL};

struct builder {
	const GPtrArray *censuses;
	Interner *types;
	Interner *groups; /* from a type's number and a size to struct series */
	Interner *rows;
};

/* `bytes` has a figure for each census. */
struct series {
	struct heap_group group;
	int64_t bytes[];
};

static struct series *series_of(struct builder *builder, Interner *table, const char *type,
				int64_t size)
{
	return interner_get(table, (int64_t[]){interner_add(builder->types, type, NULL), size},
			    NULL);
}

static void add_census(struct builder *builder, guint index)
{
	const struct census *census = builder->censuses->pdata[index];
	int is_last = index + 1 == builder->censuses->len, change = is_last - !index;

	for (guint i = 0; i < census->groups->len; i++) {
		const struct census_group *found = census_group_at(census, i);
		struct series *series =
			series_of(builder, builder->groups, found->type, found->block_size);
		struct heap_group *group = &series->group;

		group->type = found->type;
		group->least_size = group->block_size = found->block_size;
		group->blocks += is_last * found->blocks;
		group->bytes += is_last * found->bytes;
		group->grown_blocks += change * found->blocks;
		group->grown_bytes += change * found->bytes;
		series->bytes[index] += found->bytes;
	}
}

/* What tells a group's row from the others of its type. */
static int64_t row_key(const struct heap_group *group, int64_t live, int64_t gains)
{
	if (*group->type)
		return 0;
	if (group->blocks >= LEAST_BLOCKS &&
	    (group->bytes >= live / OWN_ROW_SHARE ||
	     (group->grown_bytes > 0 && group->grown_bytes >= gains / OWN_ROW_SHARE)))
		return group->block_size;
	return -(int64_t)g_bit_storage(MIN(group->block_size, 2 * LARGE_BLOCK - 1));
}

static void add_to_row(struct builder *builder, struct series *series, int64_t key)
{
	struct series *sum = series_of(builder, builder->rows, series->group.type, key);
	struct heap_group *group = &series->group, *row = &sum->group;

	if (!row->type)
		*row = (struct heap_group){group->type, .row = interner_count(builder->rows) - 1};
	if (group->blocks) {
		row->least_size =
			row->blocks ? MIN(row->least_size, group->block_size) : group->block_size;
		row->block_size = MAX(row->block_size, group->block_size);
	}
	row->blocks += group->blocks;
	row->bytes += group->bytes;
	row->grown_blocks += group->grown_blocks;
	row->grown_bytes += group->grown_bytes;
	group->row = row->row;
	for (guint i = 0; i < builder->censuses->len; i++)
		sum->bytes[i] += series->bytes[i];
}

static void make_rows(struct builder *builder, struct heap_contents *contents)
{
	int64_t live = census_figure(contents->last, HEAP_LIVE), gains = 0;

	for (uint32_t id = 0; id < interner_count(builder->groups); id++)
		gains += MAX(
			((struct series *)interner_value(builder->groups, id))->group.grown_bytes,
			0);
	for (uint32_t id = 0; id < interner_count(builder->groups); id++) {
		struct series *series = interner_value(builder->groups, id);

		add_to_row(builder, series, row_key(&series->group, live, gains));
		if (series->group.blocks || series->group.grown_blocks)
			g_array_append_val(contents->groups, series->group);
	}
}

struct order {
	int64_t least_growth; /* below it, size decides */
	uint32_t leader;
};

static int compare_groups(const void *left, const void *right, void *context)
{
	const struct heap_group *a = left, *b = right;
	const struct order *order = context;
	int64_t grown_a = a->grown_bytes >= order->least_growth ? a->grown_bytes : 0;
	int64_t grown_b = b->grown_bytes >= order->least_growth ? b->grown_bytes : 0;

	if ((a->row == order->leader) != (b->row == order->leader))
		return a->row == order->leader ? -1 : 1;
	if (grown_a != grown_b)
		return grown_a < grown_b ? 1 : -1;
	return (a->bytes < b->bytes) - (a->bytes > b->bytes);
}

static void list_rows(const struct builder *builder, struct heap_contents *contents,
		      uint32_t leader)
{
	struct order order = {INT64_MAX, leader};
	int64_t gain = heap_grown(contents, HEAP_LIVE);

	if (contents->verdict == TREND_GROWING ||
	    (contents->verdict == TREND_SHORT && gain >= CENSUS_LEAST_GAIN) ||
	    contents->has_stopped)
		order.least_growth = MAX(gain / NOTABLE_GROWTH_SHARE, 1);
	for (uint32_t id = 0; id < interner_count(builder->rows); id++) {
		const struct series *row = interner_value(builder->rows, id);

		if (row->group.blocks)
			g_array_append_val(contents->rows, row->group);
	}
	g_array_sort_with_data(contents->rows, compare_groups, &order);
	g_array_sort_with_data(contents->groups, compare_groups,
			       &(struct order){INT64_MIN, CENSUS_NO_ROW});
}

bool heap_group_leads(const struct heap_group *group, const struct heap_group *row)
{
	if (group->row != row->row || !group->blocks)
		return false;
	return row->grown_bytes >= CENSUS_LEAST_GAIN
		       ? group->grown_bytes >= row->grown_bytes / LEADING_SHARE
		       : group->bytes >= row->bytes / LEADING_SHARE;
}

static bool is_own_type(const char *type)
{
	return *type && !g_strv_contains(common_types, type) && !g_str_has_prefix(type, "std::");
}

static void find_owner(struct heap_contents *contents)
{
	const struct heap_group *first = (const void *)contents->rows->data;

	for (guint i = 1; i < contents->rows->len && !is_own_type(first->type); i++) {
		const struct heap_group *row = heap_group_at(contents->rows, i);
		int64_t owners = contents->has_leader ? row->grown_blocks : row->blocks;
		double ratio =
			(double)(contents->has_leader ? first->grown_blocks : first->blocks) /
			(double)MAX(owners, 1);
		double surplus = ratio / MAX(round(ratio), 1) - 1;

		if (is_own_type(row->type) && owners >= MANY_BLOCKS && ratio < MOST_PER_OWNER &&
		    surplus >= (contents->has_leader ? -MOST_SURPLUS : -MOST_SHORTFALL) &&
		    surplus <= MOST_SURPLUS) {
			contents->owner = row;
			contents->blocks_per_owner = (unsigned)round(ratio);
			return;
		}
	}
}

/*
 * For census_judge(). A table that doubles only follows the many blocks that it lists, and a class
 * of the program's tells more than other blocks that gain about as much.
 */
static GPtrArray *candidates_of(const Interner *rows)
{
	GPtrArray *histories = g_ptr_array_new();
	int64_t in_many = 0, in_own = 0;

	for (uint32_t id = 0; id < interner_count(rows); id++) {
		const struct heap_group *row = interner_value(rows, id);

		if (row->grown_blocks < MANY_BLOCKS || row->grown_bytes < CENSUS_LEAST_GAIN)
			continue;
		in_many = MAX(in_many, row->grown_bytes);
		in_own = MAX(in_own, is_own_type(row->type) ? row->grown_bytes : 0);
	}
	for (uint32_t id = 0; id < interner_count(rows); id++) {
		struct series *series = interner_value(rows, id);
		const struct heap_group *row = &series->group;
		bool yields = (row->grown_blocks < LEAST_BLOCKS &&
			       row->grown_bytes / TABLE_FACTOR < in_many) ||
			      (!is_own_type(row->type) && row->grown_bytes / OWN_FACTOR < in_own);

		g_ptr_array_add(histories, row->blocks && !yields ? series->bytes : NULL);
	}
	return histories;
}

struct heap_contents *heap_contents_create(const GPtrArray *censuses)
{
	size_t series_size = sizeof(struct series) + censuses->len * sizeof(int64_t);
	g_autoptr(Interner) types = interner_create(0, 0);
	g_autoptr(Interner) groups = interner_create(2 * sizeof(int64_t), series_size);
	g_autoptr(Interner) rows = interner_create(2 * sizeof(int64_t), series_size);
	g_autoptr(GPtrArray) histories = NULL;
	struct builder builder = {censuses, types, groups, rows};
	struct heap_contents *contents = g_new(struct heap_contents, 1);

	*contents = (struct heap_contents){
		censuses->pdata[0], censuses->pdata[censuses->len - 1], censuses->len,
		.groups = g_array_new(FALSE, FALSE, sizeof(struct heap_group)),
		.rows = g_array_new(FALSE, FALSE, sizeof(struct heap_group))};
	contents->has_growth = contents->last->time >= contents->first->time + LEAST_TIME;
	for (guint i = 0; i < censuses->len; i++)
		add_census(&builder, i);
	make_rows(&builder, contents);
	histories = candidates_of(rows);
	list_rows(&builder, contents, census_judge(contents, censuses, histories));
	find_owner(contents);
	return contents;
}

void heap_contents_destroy(struct heap_contents *contents)
{
	if (!contents)
		return;
	g_array_unref(contents->groups);
	g_array_unref(contents->rows);
	g_free(contents);
}
