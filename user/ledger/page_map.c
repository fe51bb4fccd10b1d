/*
 * A radix tree over page numbers. A slot whose pages all have one tag holds that tag in place of a
 * node, so a huge range costs little. Clones share nodes, and copy them on the way to a change.
 */
#include "ledger/page_map.h"

#include <glib.h>
#include <string.h>

#define FAN_BITS 6
#define FAN (1U << FAN_BITS)
#define MAX_LEVELS 9 /* enough for the pages of 64-bit addresses */
#define ALL_PRESENT UINT64_MAX

/* A node's address plus 1, or else a tag shifted left; so 0 for no pages. */
typedef uintptr_t slot_t;

struct node {
	uint64_t present; /* a bit for each entry that is not 0 */
	uint64_t references;
};

/* Level 0. */
struct leaf {
	struct node node;
	uint32_t tags[FAN];
};

struct branch {
	struct node node;
	slot_t slots[FAN];
};

/* A leaf, or else a stretch of pages that all have one tag. */
struct page_extent {
	const struct page_map *map; /* NULL once it may be out of date */
	uint64_t first, end;
	slot_t slot;
	bool is_exclusive; /* a leaf that no other map can reach */
	slot_t parent; /* its branch, if that is of level 1 and no other map can reach it; or 0 */
};

/* What a map shares with its clones. */
struct clone_group {
	uint64_t maps, bytes;
	struct page_extent recent;
};

struct page_map {
	struct clone_group *group;
	slot_t root;
	unsigned level; /* of the root */
};

static slot_t uniform(uint32_t tag)
{
	return (slot_t)tag << 1;
}

static bool is_node(slot_t slot)
{
	return slot & 1;
}

static void *slot_node(slot_t slot)
{
	return (void *)(slot - 1);
}

static size_t node_size(unsigned level)
{
	return level ? sizeof(struct branch) : sizeof(struct leaf);
}

/* The pages below one entry of a node at this level. */
static uint64_t entry_pages(unsigned level)
{
	return UINT64_C(1) << (FAN_BITS * level);
}

static unsigned entry_index(uint64_t page, unsigned level)
{
	return (page >> (FAN_BITS * level)) % FAN;
}

static void retain(slot_t slot)
{
	if (is_node(slot))
		((struct node *)slot_node(slot))->references++;
}

static void release(struct clone_group *group, slot_t slot, unsigned level)
{
	struct node *node = slot_node(slot);

	if (!is_node(slot) || --node->references)
		return;
	for (uint64_t left = level ? node->present : 0; left; left &= left - 1)
		release(group, ((struct branch *)node)->slots[__builtin_ctzll(left)], level - 1);
	group->bytes -= node_size(level);
	g_free(node);
}

static void copy_node(struct node *node, const struct node *original, unsigned level)
{
	memcpy(node, original, node_size(level));
	for (uint64_t left = level ? node->present : 0; left; left &= left - 1)
		retain(((struct branch *)node)->slots[__builtin_ctzll(left)]);
}

static void expand_slot(struct node *node, slot_t slot, unsigned level)
{
	node->present = slot ? ALL_PRESENT : 0;
	if (level)
		for (unsigned i = 0; i < FAN; i++)
			((struct branch *)node)->slots[i] = slot;
	else
		for (unsigned i = 0; i < FAN; i++)
			((struct leaf *)node)->tags[i] = slot >> 1;
}

static void replace_with_node(struct clone_group *group, slot_t *slot, unsigned level)
{
	struct node *node = g_malloc(node_size(level));

	group->bytes += node_size(level);
	if (is_node(*slot)) {
		copy_node(node, slot_node(*slot), level);
		((struct node *)slot_node(*slot))->references--;
	} else {
		expand_slot(node, *slot, level);
	}
	node->references = 1;
	*slot = (slot_t)node + 1;
}

/* Makes a slot hold a node with the same pages, which nothing else holds. */
static inline void *own_node(struct clone_group *group, slot_t *slot, unsigned level)
{
	if (!is_node(*slot) || ((struct node *)slot_node(*slot))->references > 1)
		replace_with_node(group, slot, level);
	return slot_node(*slot);
}

/* Sets some entries of a node that only one map holds. Returns whether all have the tag now. */
static inline bool set_entries(struct node *node, unsigned level, unsigned first, unsigned count,
			       uint32_t tag)
{
	uint64_t bits = ALL_PRESENT >> (FAN - count) << first;
	uint32_t *tags = ((struct leaf *)node)->tags;
	slot_t *slots = ((struct branch *)node)->slots;

	if (level)
		for (slot_t *at = slots + first; count--;)
			*at++ = uniform(tag);
	else
		for (uint32_t *at = tags + first; count--;)
			*at++ = tag;
	node->present = tag ? node->present | bits : node->present & ~bits;
	if (!tag || node->present != ALL_PRESENT)
		return !node->present;
	return level ? !memcmp(slots, slots + 1, (FAN - 1) * sizeof(*slots))
		     : !memcmp(tags, tags + 1, (FAN - 1) * sizeof(*tags));
}

/* Sets `count` entries, from the one that begins at `page`, of one node at `level`. */
static void set_in_node(struct page_map *map, uint64_t page, unsigned level, unsigned count,
			uint32_t tag)
{
	struct page_extent *recent = &map->group->recent;
	struct branch *path[MAX_LEVELS + 1];
	slot_t *slot = &map->root;

	for (unsigned above = map->level; above > level; above--) {
		path[above] = own_node(map->group, slot, above);
		path[above]->node.present |= UINT64_C(1) << entry_index(page, above);
		slot = &path[above]->slots[entry_index(page, above)];
	}
	path[level] = own_node(map->group, slot, level);
	*recent = (struct page_extent){map, page / FAN * FAN, .slot = *slot, .is_exclusive = true};
	recent->end = level ? 0 : recent->first + FAN;
	recent->parent = level < 2 && map->level ? (slot_t)path[1] + 1 : 0;
	/* A node that becomes uniform is one more entry to set, a level up. */
	for (; level <= map->level; level++, count = 1) {
		unsigned first = entry_index(page, level);

		for (unsigned i = first; level && i < first + count; i++)
			release(map->group, path[level]->slots[i], level - 1);
		if (!set_entries(&path[level]->node, level, first, count, tag))
			return;
		recent->end = 0;
		recent->parent = level ? 0 : recent->parent;
	}
	release(map->group, map->root, map->level);
	map->root = uniform(tag);
}

/* Finds the extent that holds a page. One of present pages need not reach far past `limit`. */
static void descend(const struct page_map *map, uint64_t page, uint64_t limit)
{
	struct page_extent *recent = &map->group->recent;
	bool is_near =
		recent->map == map && recent->parent && (recent->first ^ page) < entry_pages(2);
	const struct branch *branch = NULL;
	slot_t slot = is_near ? recent->parent : map->root, parent;
	unsigned level = is_near ? 2 : map->level + 1, i = 0, next;
	uint64_t base, references = 0;

	while (level > 1 && is_node(slot)) {
		branch = slot_node(slot);
		references |= branch->node.references;
		i = entry_index(page, --level);
		slot = branch->slots[i];
	}
	parent = level == 1 && references == 1 ? (slot_t)branch + 1 : 0;
	references |= is_node(slot) ? ((struct node *)slot_node(slot))->references : UINT64_MAX;
	next = i + 1;
	base = page & -entry_pages(level + 1);
	if (branch && !slot)
		next = branch->node.present >> i ? i + __builtin_ctzll(branch->node.present >> i)
						 : FAN;
	else if (branch)
		while (next < FAN && branch->slots[next] == slot &&
		       base + next * entry_pages(level) < limit)
			next++;
	*recent = (struct page_extent){map,
				       base + i * entry_pages(level),
				       base + next * entry_pages(level),
				       slot,
				       references == 1,
				       parent};
}

/* `page` must be below the root. */
static inline struct page_extent *find_extent(const struct page_map *map, uint64_t page,
					      uint64_t limit)
{
	struct page_extent *recent = &map->group->recent;

	if (recent->map != map || page < recent->first || page >= recent->end)
		descend(map, page, limit);
	return recent;
}

static void grow_to_hold(struct page_map *map, uint64_t end)
{
	for (; end > entry_pages(map->level + 1); map->level++) {
		slot_t below = map->root;
		struct branch *branch;

		map->group->recent.map = NULL;
		if (!below)
			continue;
		map->root = 0;
		branch = own_node(map->group, &map->root, map->level + 1);
		branch->slots[0] = below;
		branch->node.present = 1;
	}
}

struct page_map *page_map_create(void)
{
	struct page_map empty = {.group = g_new0(struct clone_group, 1)};

	return page_map_clone(&empty);
}

struct page_map *page_map_clone(const struct page_map *map)
{
	map->group->maps++;
	map->group->recent.map = NULL;
	retain(map->root);
	return g_memdup2(map, sizeof(*map));
}

void page_map_destroy(struct page_map *map)
{
	if (!map)
		return;
	release(map->group, map->root, map->level);
	map->group->recent.map = NULL;
	if (!--map->group->maps)
		g_free(map->group);
	g_free(map);
}

uint64_t page_map_bytes(const struct page_map *map)
{
	return map->group->bytes;
}

void page_map_set(struct page_map *map, uint64_t start, uint64_t end, uint32_t tag)
{
	uint64_t limit = end / PAGE_BYTES;

	grow_to_hold(map, limit);
	for (uint64_t page = start / PAGE_BYTES, count; page < limit; page += count) {
		const struct page_extent *extent = find_extent(map, page, limit);
		unsigned level = 0;

		count = extent->end - page;
		if (extent->slot == uniform(tag))
			continue;
		while (level < map->level && !entry_index(page, level) &&
		       limit - page >= entry_pages(level + 1))
			level++;
		count = MIN((limit - page) >> (FAN_BITS * level), FAN - entry_index(page, level));
		if (level || !extent->is_exclusive)
			set_in_node(map, page, level, count, tag);
		else if (set_entries(slot_node(extent->slot), 0, page % FAN, count, tag))
			set_in_node(map, page, 0, 1, tag); /* which frees the uniform leaf */
		count <<= FAN_BITS * level;
	}
}

/* Narrows the pages [*first, *end) of a leaf to their first run, and returns its tag or 0. */
static inline uint32_t next_in_leaf(const struct leaf *leaf, uint64_t *first, uint64_t *end,
				    uint32_t mask)
{
	uint64_t ahead = leaf->node.present >> *first % FAN, page;
	uint32_t tag;

	if (!ahead || (*first += __builtin_ctzll(ahead)) >= *end)
		return 0;
	tag = leaf->tags[*first % FAN] & mask;
	for (page = *first + 1; page < *end && (leaf->tags[page % FAN] & mask) == tag;)
		page++;
	*end = page;
	return tag;
}

bool page_map_next_masked(const struct page_map *map, uint64_t start, uint64_t end, uint32_t mask,
			  struct page_run *run)
{
	uint64_t limit = MIN(end / PAGE_BYTES, entry_pages(map->level + 1));

	for (uint64_t first = start / PAGE_BYTES, next; first < limit; first = next) {
		const struct page_extent *extent = find_extent(map, first, limit);
		uint32_t tag = extent->slot >> 1 & mask;

		next = MIN(extent->end, limit);
		if (is_node(extent->slot))
			tag = next_in_leaf(slot_node(extent->slot), &first, &next, mask);
		if (tag) {
			*run = (struct page_run){first * PAGE_BYTES, next * PAGE_BYTES, tag};
			return true;
		}
	}
	return false;
}

void page_map_move(struct page_map *map, uint64_t start, uint64_t end, uint64_t to)
{
	struct page_run run = {.end = start};

	page_map_set(map, to, to + (end - start), 0);
	while (page_map_next(map, run.end, end, &run))
		page_map_set(map, to + (run.start - start), to + (run.end - start), run.tag);
	page_map_set(map, start, end, 0);
}
