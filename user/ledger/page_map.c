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

/* What a map shares with its clones. */
struct family {
	uint64_t maps, bytes;
	/* The leaf that was used last, of those that only one map can reach. */
	const struct page_map *recent_map;
	struct leaf *recent_leaf;
	uint64_t recent_index; /* its first page / FAN */
};

struct page_map {
	struct family *family;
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

static void release(struct family *family, slot_t slot, unsigned level)
{
	struct node *node = node_of(slot);

	if (!is_node(slot) || --node->references)
		return;
	for (uint64_t left = level ? node->present : 0; left; left &= left - 1)
		release(family, ((struct branch *)node)->slots[__builtin_ctzll(left)], level - 1);
	family->bytes -= node_size(level);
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

/* Gives a node that only the caller holds, with the contents of `slot`, which it replaces. */
static struct node *own_node(struct family *family, slot_t slot, unsigned level)
{
	struct node *old = node_of(slot), *node;

	if (is_node(slot) && old->references == 1)
		return old;
	node = g_malloc(node_size(level));
	family->bytes += node_size(level);
	if (is_node(slot)) {
		copy_node(node, old, level);
		old->references--;
	} else {
		fill_node(node, slot, level);
	}
	node->references = 1;
	return node;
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
	struct family *family = edit->map->family;
	uint64_t end = base + entry_pages(level + 1);
	uint64_t first = MAX(edit->first, base), count = MIN(edit->end, end) - first;
	bool is_uniform = count == end - base || slot == uniform(edit->tag);

	if (!is_uniform) {
		slot = (slot_t)own_node(family, slot, level);
		is_uniform = level ? set_in_branch(edit, node_of(slot), level, base)
				   : set_in_leaf(node_of(slot), first - base, count, edit->tag);
	}
	if (is_uniform) {
		release(family, slot, level);
		return uniform(edit->tag);
	}
	return slot;
}

/*
 * The slot of the leaf that holds a page, or the uniform slot above it. Afterwards the map is the
 * family's `recent_map` only if that is a leaf which it may change.
 */
static slot_t descend(const struct page_map *map, uint64_t page)
{
	struct family *family = map->family;
	slot_t slot = page < entry_pages(map->level + 1) ? map->root : 0;
	bool is_shared = false;

	for (unsigned level = map->level; level && is_node(slot); level--) {
		const struct branch *branch = node_of(slot);

		is_shared |= branch->node.references > 1;
		slot = branch->slots[entry_index(page, level)];
	}
	family->recent_leaf = node_of(slot);
	family->recent_index = page / FAN;
	is_shared = is_shared || !is_node(slot) || family->recent_leaf->node.references > 1;
	family->recent_map = is_shared ? NULL : map;
	return slot;
}

static inline slot_t find_leaf(const struct page_map *map, uint64_t page)
{
	const struct family *family = map->family;

	if (family->recent_map == map && family->recent_index == page / FAN)
		return (slot_t)family->recent_leaf;
	return descend(map, page);
}

static bool is_within_a_leaf(uint64_t first, uint64_t end)
{
	return first / FAN == (end - 1) / FAN;
}

static void grow_to_hold(struct page_map *map, uint64_t end)
{
	while (end > entry_pages(map->level + 1)) {
		struct branch *branch;

		map->level++;
		if (!map->root)
			continue;
		branch = (struct branch *)own_node(map->family, 0, map->level);
		branch->slots[0] = map->root;
		branch->node.present = 1;
		map->root = (slot_t)branch;
	}
}

struct page_map *page_map_create(void)
{
	struct page_map empty = {.family = g_new0(struct family, 1)};

	return page_map_clone(&empty);
}

struct page_map *page_map_clone(const struct page_map *map)
{
	map->family->maps++;
	map->family->recent_map = NULL;
	retain(map->root);
	return g_memdup2(map, sizeof(*map));
}

void page_map_destroy(struct page_map *map)
{
	if (!map)
		return;
	release(map->family, map->root, map->level);
	map->family->recent_map = NULL;
	if (!--map->family->maps)
		g_free(map->family);
	g_free(map);
}

uint64_t page_map_bytes(const struct page_map *map)
{
	return map->family->bytes;
}

uint32_t page_map_get(const struct page_map *map, uint64_t address)
{
	uint64_t page = address / PAGE_BYTES;
	slot_t slot = find_leaf(map, page);

	return is_node(slot) ? ((struct leaf *)node_of(slot))->tags[page % FAN] : slot >> 1;
}

void page_map_set(struct page_map *map, uint64_t start, uint64_t end, uint32_t tag)
{
	struct edit edit = {map, start / PAGE_BYTES, end / PAGE_BYTES, tag};

	if (edit.first >= edit.end)
		return;
	if (is_within_a_leaf(edit.first, edit.end)) {
		slot_t slot = find_leaf(map, edit.first);

		/* A leaf that became uniform takes the long way too, which frees it. */
		if (map->family->recent_map &&
		    !set_in_leaf(node_of(slot), edit.first % FAN, edit.end - edit.first, tag))
			return;
	}
	map->family->recent_map = NULL;
	grow_to_hold(map, edit.end);
	map->root = set_in_slot(&edit, map->root, map->level, 0);
}

/* In the functions below, `run` counts in pages, and holds the range to search on entry. */

static inline bool next_in_leaf(const struct leaf *leaf, uint64_t base, struct page_run *run)
{
	unsigned first = run->start > base ? run->start - base : 0;
	uint64_t ahead = leaf->node.present >> first;
	unsigned end = MIN(run->end - base, FAN), i;

	if (!ahead)
		return false;
	first += __builtin_ctzll(ahead);
	if (first >= end)
		return false;
	for (i = first + 1; i < end && leaf->tags[i] == leaf->tags[first];)
		i++;
	*run = (struct page_run){base + first, base + i, leaf->tags[first]};
	return true;
}

/* The run that starts in the uniform slot `first`, and goes on through its equals. */
static bool run_of_slots(const struct branch *branch, unsigned first, unsigned level, uint64_t base,
			 struct page_run *run)
{
	uint64_t step = entry_pages(level);
	unsigned i = first + 1;

	while (i < FAN && base + i * step < run->end && branch->slots[i] == branch->slots[first])
		i++;
	*run = (struct page_run){MAX(run->start, base + first * step),
				 MIN(run->end, base + i * step), branch->slots[first] >> 1};
	return true;
}

static bool next_in_slot(slot_t slot, unsigned level, uint64_t base, struct page_run *run)
{
	const struct branch *branch = node_of(slot);
	uint64_t step = entry_pages(level), left;

	if (!is_node(slot)) {
		run->tag = slot >> 1; /* the search lies within such a slot */
		return slot;
	}
	if (!level)
		return next_in_leaf(node_of(slot), base, run);
	left = branch->node.present;
	if (run->start > base)
		left &= ALL_PRESENT << entry_index(run->start, level);
	for (; left; left &= left - 1) {
		unsigned i = __builtin_ctzll(left);

		if (base + i * step >= run->end)
			break;
		if (!is_node(branch->slots[i]))
			return run_of_slots(branch, i, level, base, run);
		if (next_in_slot(branch->slots[i], level - 1, base + i * step, run))
			return true;
	}
	return false;
}

static bool next_in_map(const struct page_map *map, struct page_run *run)
{
	/* A walk finds most runs in the leaf of the run before. */
	slot_t slot = find_leaf(map, run->start);

	if (is_node(slot) && next_in_leaf(node_of(slot), run->start / FAN * FAN, run))
		return true;
	if (is_within_a_leaf(run->start, run->end) && (!slot || is_node(slot)))
		return false;
	return next_in_slot(map->root, map->level, 0, run);
}

bool page_map_next(const struct page_map *map, uint64_t start, uint64_t end, struct page_run *run)
{
	struct page_run pages = {start / PAGE_BYTES, end / PAGE_BYTES, 0};

	pages.end = MIN(pages.end, entry_pages(map->level + 1));
	if (pages.start >= pages.end || !next_in_map(map, &pages))
		return false;
	*run = (struct page_run){pages.start * PAGE_BYTES, pages.end * PAGE_BYTES, pages.tag};
	return true;
}

void page_map_move(struct page_map *map, uint64_t start, uint64_t end, uint64_t to)
{
	struct page_run run = {.end = start};

	page_map_set(map, to, to + (end - start), 0);
	while (page_map_next(map, run.end, end, &run))
		page_map_set(map, to + (run.start - start), to + (run.end - start), run.tag);
	page_map_set(map, start, end, 0);
}
