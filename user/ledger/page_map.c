/*
 * A radix tree over page numbers. A slot whose pages all have one tag holds that tag in place of a
 * node, so a huge range costs little. Clones share nodes, and copy them on the way to a change.
 */
#include "ledger/page_map.h"

#include <glib.h>
#include <string.h>

#define FAN_BITS 6
#define FAN (1U << FAN_BITS)
#define ALL_PRESENT UINT64_MAX

/* A tag shifted left with the low bit set, or else a pointer to a node; 0 for no pages. */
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
struct extent {
	const struct page_map *map; /* NULL once it may be out of date */
	uint64_t first, end;
	slot_t slot;
	bool is_exclusive; /* a leaf that no other map can reach */
};

/* What a map shares with its clones. */
struct clone_group {
	uint64_t maps, bytes;
	struct extent recent;
};

struct page_map {
	struct clone_group *group;
	slot_t root;
	unsigned level; /* of the root */
};

/* A change to the pages [first, end). */
struct edit {
	struct page_map *map;
	uint64_t first, end;
	uint32_t tag;
};

static slot_t uniform(uint32_t tag)
{
	return tag ? (slot_t)tag << 1 | 1 : 0;
}

static bool is_node(slot_t slot)
{
	return slot && !(slot & 1);
}

static void *node_of(slot_t slot)
{
	return (void *)slot;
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
		((struct node *)node_of(slot))->references++;
}

static void release(struct clone_group *group, slot_t slot, unsigned level)
{
	struct node *node = node_of(slot);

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

static void fill_node(struct node *node, slot_t slot, unsigned level)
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
		copy_node(node, node_of(*slot), level);
		((struct node *)node_of(*slot))->references--;
	} else {
		fill_node(node, *slot, level);
	}
	node->references = 1;
	*slot = (slot_t)node;
}

/* Makes a slot hold a node with the same pages, which nothing else holds. */
static inline void *own_node(struct clone_group *group, slot_t *slot, unsigned level)
{
	if (!is_node(*slot) || ((struct node *)node_of(*slot))->references > 1)
		replace_with_node(group, slot, level);
	return node_of(*slot);
}

/* Returns whether the whole leaf has the tag now. */
static inline bool set_in_leaf(struct leaf *leaf, unsigned first, unsigned count, uint32_t tag)
{
	uint64_t bits = ALL_PRESENT >> (FAN - count) << first;

	for (unsigned i = first; i < first + count; i++)
		leaf->tags[i] = tag;
	leaf->node.present = tag ? leaf->node.present | bits : leaf->node.present & ~bits;
	if (!tag)
		return !leaf->node.present;
	return leaf->node.present == ALL_PRESENT && leaf->tags[0] == leaf->tags[FAN - 1] &&
	       !memcmp(leaf->tags, leaf->tags + 1, sizeof(leaf->tags) - sizeof(leaf->tags[0]));
}

static slot_t set_in_slot(const struct edit *edit, slot_t slot, unsigned level, uint64_t base);

/* Returns whether the whole branch has the tag now. */
static bool set_in_branch(const struct edit *edit, struct branch *branch, unsigned level,
			  uint64_t base)
{
	uint64_t step = entry_pages(level);
	unsigned first = edit->first > base ? entry_index(edit->first, level) : 0;

	for (unsigned i = first; i < FAN && base + i * step < edit->end; i++) {
		branch->slots[i] = set_in_slot(edit, branch->slots[i], level - 1, base + i * step);
		branch->node.present &= ~(UINT64_C(1) << i);
		branch->node.present |= (uint64_t)(branch->slots[i] != 0) << i;
	}
	if (!edit->tag)
		return !branch->node.present;
	return branch->node.present == ALL_PRESENT && branch->slots[0] == branch->slots[FAN - 1] &&
	       !memcmp(branch->slots, branch->slots + 1, sizeof(branch->slots) - sizeof(slot_t));
}

/* `slot` covers the pages of a node at `level`, from `base` on. Returns its new value. */
static slot_t set_in_slot(const struct edit *edit, slot_t slot, unsigned level, uint64_t base)
{
	struct clone_group *group = edit->map->group;
	uint64_t end = base + entry_pages(level + 1);
	uint64_t first = MAX(edit->first, base), count = MIN(edit->end, end) - first;
	bool is_uniform = count == end - base || slot == uniform(edit->tag);

	if (!is_uniform) {
		own_node(group, &slot, level);
		is_uniform = level ? set_in_branch(edit, node_of(slot), level, base)
				   : set_in_leaf(node_of(slot), first - base, count, edit->tag);
	}
	if (is_uniform) {
		release(group, slot, level);
		return uniform(edit->tag);
	}
	return slot;
}

/* Finds the extent that holds a page. One of present pages need not reach far past `limit`. */
static void descend(const struct page_map *map, uint64_t page, uint64_t limit)
{
	const struct branch *branch = NULL;
	slot_t slot = map->root;
	unsigned level = map->level + 1, i = 0, next;
	uint64_t base;

	while (level > 1 && is_node(slot)) {
		branch = node_of(slot);
		i = entry_index(page, --level);
		slot = branch->slots[i];
	}
	next = i + 1;
	base = page & -entry_pages(level + 1);
	if (branch && !slot)
		next = branch->node.present >> i ? i + __builtin_ctzll(branch->node.present >> i)
						 : FAN;
	else if (branch)
		while (next < FAN && branch->slots[next] == slot &&
		       base + next * entry_pages(level) < limit)
			next++;
	map->group->recent = (struct extent){map, base + i * entry_pages(level),
					     base + next * entry_pages(level), slot, false};
}

/* `page` must be below the root. */
static inline struct extent *find_extent(const struct page_map *map, uint64_t page, uint64_t limit)
{
	struct extent *recent = &map->group->recent;

	if (recent->map != map || page < recent->first || page >= recent->end)
		descend(map, page, limit);
	return recent;
}

/* Gives the map a leaf of its own for a page, as the recent extent. */
static void own_leaf(struct page_map *map, uint64_t page)
{
	slot_t *slot = &map->root;

	for (unsigned level = map->level; level; level--) {
		struct branch *branch = own_node(map->group, slot, level);

		branch->node.present |= UINT64_C(1) << entry_index(page, level);
		slot = &branch->slots[entry_index(page, level)];
	}
	own_node(map->group, slot, 0);
	map->group->recent =
		(struct extent){map, page / FAN * FAN, (page / FAN + 1) * FAN, *slot, true};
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

uint32_t page_map_get(const struct page_map *map, uint64_t address)
{
	struct page_run run;

	return page_map_next(map, address, address + PAGE_BYTES, &run) ? run.tag : 0;
}

void page_map_set(struct page_map *map, uint64_t start, uint64_t end, uint32_t tag)
{
	struct edit edit = {map, start / PAGE_BYTES, end / PAGE_BYTES, tag};
	struct extent *extent;

	if (edit.first >= edit.end)
		return;
	grow_to_hold(map, edit.end);
	extent = find_extent(map, edit.first, edit.end);
	if (extent->slot == uniform(tag) && edit.end <= extent->end)
		return;
	if (edit.first % FAN + (edit.end - edit.first) <= FAN) {
		if (!extent->is_exclusive)
			own_leaf(map, edit.first);
		/* A leaf that became uniform takes the long way too, which frees it. */
		if (!set_in_leaf(node_of(extent->slot), edit.first % FAN, edit.end - edit.first,
				 tag))
			return;
	}
	extent->map = NULL;
	map->root = set_in_slot(&edit, map->root, map->level, 0);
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
		const struct extent *extent = find_extent(map, first, limit);
		uint32_t tag = extent->slot >> 1 & mask;

		next = MIN(extent->end, limit);
		if (is_node(extent->slot))
			tag = next_in_leaf(node_of(extent->slot), &first, &next, mask);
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
