#include "ledger/region_map.h"

#include <glib.h>

/* Regions never overlap, so one can be trimmed or joined in place without upsetting the tree. */
struct region_tree {
	GTree *regions;	   /* keys only, ordered by their ends */
	GTreeNode *recent; /* found last, or NULL */
	uint64_t bytes, references;
};

/* Clones share a tree until one of them changes. */
struct region_map {
	struct region_tree *tree;
};

static int compare_ends(const void *left, const void *right, void *context G_GNUC_UNUSED)
{
	const struct region *a = left, *b = right;

	return (a->end > b->end) - (a->end < b->end);
}

static struct region *region_at(GTreeNode *node)
{
	return node ? g_tree_node_key(node) : NULL;
}

static GTreeNode *insert(struct region_tree *tree, const struct region *region)
{
	return g_tree_insert_node(tree->regions, g_memdup2(region, sizeof(*region)), NULL);
}

static void erase(struct region_tree *tree, const struct region *region)
{
	tree->recent = NULL;
	g_tree_remove(tree->regions, region);
}

static struct region *next_region(struct region_tree *tree, uint64_t address)
{
	struct region *recent = region_at(tree->recent);

	if (recent && recent->start <= address && address < recent->end)
		return recent;
	tree->recent =
		recent && recent->end == address
			? g_tree_node_next(tree->recent)
			: g_tree_upper_bound(tree->regions, &(struct region){.end = address});
	return region_at(tree->recent);
}

static void move_start(struct region *region, uint64_t start)
{
	if (region->file)
		region->offset += start - region->start;
	region->start = start;
}

/* Makes the part below `address` a region of its own, and returns that. */
static struct region *split(struct region_tree *tree, struct region *region, uint64_t address)
{
	struct region lower = *region;

	lower.end = address;
	move_start(region, address);
	return g_tree_node_key(insert(tree, &lower));
}

/* The first region within [start, end), after splitting off what reaches outside. */
static struct region *isolate_next(struct region_tree *tree, uint64_t start, uint64_t end)
{
	struct region *region = start < end ? next_region(tree, start) : NULL;

	if (!region || region->start >= end)
		return NULL;
	if (region->start < start)
		split(tree, region, start);
	return region->end > end ? split(tree, region, end) : region;
}

bool region_continues(const struct region *lower, const struct region *upper)
{
	return lower->end == upper->start && lower->flags == upper->flags &&
	       lower->label == upper->label && lower->file == upper->file &&
	       lower->contents == upper->contents &&
	       (!lower->file || lower->offset + (lower->end - lower->start) == upper->offset);
}

/*
 * Joins two neighbours into the second, if they are alike. Without this, a heap that grows a page
 * at a time would keep a region for each step.
 */
static void join(struct region_tree *tree, GTreeNode *first, GTreeNode *second)
{
	struct region *lower = region_at(first), *upper = region_at(second);

	if (!lower || !upper || !region_continues(lower, upper) || lower->stack != upper->stack ||
	    lower->tid != upper->tid)
		return;
	upper->time = MIN(lower->time, upper->time);
	move_start(upper, lower->start);
	erase(tree, lower);
}

static void join_neighbours(struct region_tree *tree, GTreeNode *node)
{
	join(tree, g_tree_node_previous(node), node);
	tree->recent = node;
	join(tree, node, g_tree_node_next(node));
}

static struct region_tree *tree_create(void)
{
	struct region_tree empty = {g_tree_new_full(compare_ends, NULL, g_free, NULL),
				    .references = 1};

	return g_memdup2(&empty, sizeof(empty));
}

static struct region_tree *own_tree(struct region_map *map)
{
	struct region_tree *shared = map->tree;

	if (shared->references == 1)
		return shared;
	shared->references--;
	map->tree = tree_create();
	map->tree->bytes = shared->bytes;
	for (GTreeNode *at = g_tree_node_first(shared->regions); at; at = g_tree_node_next(at))
		insert(map->tree, region_at(at));
	return map->tree;
}

struct region_map *region_map_create(void)
{
	return g_memdup2(&(struct region_map){tree_create()}, sizeof(struct region_map));
}

struct region_map *region_map_clone(const struct region_map *map)
{
	map->tree->references++;
	return g_memdup2(map, sizeof(*map));
}

void region_map_destroy(struct region_map *map)
{
	if (map && !--map->tree->references) {
		g_tree_destroy(map->tree->regions);
		g_free(map->tree);
	}
	g_free(map);
}

void region_map_put(struct region_map *map, const struct region *region)
{
	struct region copy = *region; /* it may be one of the map's own */
	struct region_tree *tree = own_tree(map);

	if (copy.start >= copy.end)
		return;
	region_map_remove(map, copy.start, copy.end);
	tree->bytes += copy.end - copy.start;
	join_neighbours(tree, insert(tree, &copy));
}

void region_map_remove(struct region_map *map, uint64_t start, uint64_t end)
{
	struct region_tree *tree = own_tree(map);
	struct region *region;

	while ((region = isolate_next(tree, start, end))) {
		start = region->end;
		tree->bytes -= region->end - region->start;
		erase(tree, region);
	}
}

void region_map_alter(struct region_map *map, uint64_t start, uint64_t end, uint32_t flags,
		      uint32_t label)
{
	struct region *region;

	while ((region = isolate_next(own_tree(map), start, end))) {
		start = region->end;
		region->flags = flags;
		region->label = label;
		join_neighbours(map->tree, g_tree_lookup_node(map->tree->regions, region));
	}
}

const struct region *region_map_next(const struct region_map *map, uint64_t address)
{
	return next_region(map->tree, address);
}

const struct region *region_map_find(const struct region_map *map, uint64_t address)
{
	const struct region *region = next_region(map->tree, address);

	return region && region->start <= address ? region : NULL;
}

uint64_t region_map_bytes(const struct region_map *map)
{
	return map->tree->bytes;
}
