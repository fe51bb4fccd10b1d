#include "ledger/region_map.h"

#include <glib.h>

/* Regions never overlap, so one can be trimmed or joined in place without upsetting the tree. */
struct region_map {
	GTree *regions; /* keys only, ordered by their ends */
	uint64_t bytes;
};

static int compare_ends(const void *left, const void *right, void *context G_GNUC_UNUSED)
{
	const struct region *a = left, *b = right;

	return (a->end > b->end) - (a->end < b->end);
}

static GTreeNode *insert(struct region_map *map, const struct region *region)
{
	return g_tree_insert_node(map->regions, g_memdup2(region, sizeof(*region)), NULL);
}

static struct region *next_region(const struct region_map *map, uint64_t address)
{
	GTreeNode *node = g_tree_upper_bound(map->regions, &(struct region){.end = address});

	return node ? g_tree_node_key(node) : NULL;
}

static void move_start(struct region *region, uint64_t start)
{
	if (region->file)
		region->offset += start - region->start;
	region->start = start;
}

/* Makes the part below `address` a region of its own, and returns that. */
static struct region *split(struct region_map *map, struct region *region, uint64_t address)
{
	struct region lower = *region;

	lower.end = address;
	move_start(region, address);
	return g_tree_node_key(insert(map, &lower));
}

/* The first region within [start, end), after splitting off what reaches outside. */
static struct region *isolate_next(struct region_map *map, uint64_t start, uint64_t end)
{
	struct region *region = start < end ? next_region(map, start) : NULL;

	if (!region || region->start >= end)
		return NULL;
	if (region->start < start)
		split(map, region, start);
	return region->end > end ? split(map, region, end) : region;
}

static bool can_join(const struct region *lower, const struct region *upper)
{
	return lower->end == upper->start && lower->stack == upper->stack &&
	       lower->tid == upper->tid && lower->flags == upper->flags &&
	       lower->label == upper->label && lower->file == upper->file &&
	       (!lower->file || lower->offset + (lower->end - lower->start) == upper->offset);
}

/*
 * Joins two neighbours into the second, if they are alike. Without this, a heap that grows a page
 * at a time would keep a region for each step.
 */
static void join(struct region_map *map, GTreeNode *first, GTreeNode *second)
{
	struct region *lower = first ? g_tree_node_key(first) : NULL;
	struct region *upper = second ? g_tree_node_key(second) : NULL;

	if (!lower || !upper || !can_join(lower, upper))
		return;
	upper->time = MIN(lower->time, upper->time);
	move_start(upper, lower->start);
	g_tree_remove(map->regions, lower);
}

static void join_at(struct region_map *map, uint64_t address)
{
	GTreeNode *node = g_tree_lookup_node(map->regions, &(struct region){.end = address});

	join(map, node, node ? g_tree_node_next(node) : NULL);
}

struct region_map *region_map_create(void)
{
	struct region_map *map = g_new0(struct region_map, 1);

	map->regions = g_tree_new_full(compare_ends, NULL, g_free, NULL);
	return map;
}

struct region_map *region_map_clone(const struct region_map *map)
{
	struct region_map *clone = region_map_create();

	for (GTreeNode *node = g_tree_node_first(map->regions); node; node = g_tree_node_next(node))
		insert(clone, g_tree_node_key(node));
	clone->bytes = map->bytes;
	return clone;
}

void region_map_destroy(struct region_map *map)
{
	if (!map)
		return;
	g_tree_destroy(map->regions);
	g_free(map);
}

void region_map_put(struct region_map *map, const struct region *region)
{
	struct region copy = *region; /* it may be one of the map's own */
	GTreeNode *node;

	if (copy.start >= copy.end)
		return;
	region_map_remove(map, copy.start, copy.end);
	node = insert(map, &copy);
	map->bytes += copy.end - copy.start;
	join(map, g_tree_node_previous(node), node);
	join(map, node, g_tree_node_next(node));
}

void region_map_remove(struct region_map *map, uint64_t start, uint64_t end)
{
	struct region *region;

	while ((region = isolate_next(map, start, end))) {
		start = region->end;
		map->bytes -= region->end - region->start;
		g_tree_remove(map->regions, region);
	}
}

void region_map_alter(struct region_map *map, uint64_t start, uint64_t end, uint32_t flags,
		      uint32_t label)
{
	struct region *region;

	while ((region = isolate_next(map, start, end))) {
		start = region->end;
		region->flags = flags;
		region->label = label;
		join_at(map, region->start);
	}
	join_at(map, start);
}

const struct region *region_map_next(const struct region_map *map, uint64_t address)
{
	return next_region(map, address);
}

const struct region *region_map_find(const struct region_map *map, uint64_t address)
{
	const struct region *region = next_region(map, address);

	return region && region->start <= address ? region : NULL;
}

uint64_t region_map_bytes(const struct region_map *map)
{
	return map->bytes;
}

uint64_t region_map_count(const struct region_map *map)
{
	return g_tree_nnodes(map->regions);
}
