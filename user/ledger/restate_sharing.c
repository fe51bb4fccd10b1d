/*
 * Which anonymous pages are the same. Each is linked to the first space that holds it. Links are
 * kept as regions, whose `file` is that space and whose `offset` is the address there.
 */
#include "containers/id_table.h"
#include "ledger/origins.h"
#include "ledger/restate.h"

#define ALL_ADDRESSES (UINT64_C(1) << 57)

struct links {
	GHashTable *holders;  /* by object: links from its offsets */
	GHashTable *by_space; /* links from its addresses */
	GHashTable *targets;  /* the spaces that some link leads to */
};

static struct region_map *map_in(GHashTable *maps, uint64_t key)
{
	struct region_map *map = id_table_get(maps, key);

	if (!map)
		g_hash_table_insert(maps, id_key(key), map = region_map_create());
	return map;
}

/* Links what has a holder already. Unless the run is a copy, the space holds the rest. */
static void link_run(struct links *links, uint32_t space, const struct origin_run *run,
		     struct region_map *found)
{
	struct object_range range = in_object(run->origin, run->start, run->end);
	struct region_map *holders = map_in(links->holders, range.object);
	uint64_t shift = run->origin->shift;

	for (uint64_t at = range.start, end; at < range.end; at = end) {
		const struct region *held = region_map_next(holders, at);

		if (held && held->start <= at) {
			end = MIN(held->end, range.end);
			g_hash_table_add(links->targets, id_key(held->file));
			region_map_put(found, &(struct region){at - shift, end - shift,
							       held->offset + (at - held->start),
							       .file = held->file});
			continue;
		}
		end = held ? MIN(held->start, range.end) : range.end;
		if (!run->origin->is_copy)
			region_map_put(holders,
				       &(struct region){at, end, at - shift, .file = space});
	}
}

static void link_space(struct links *links, const struct space *space, bool copies,
		       struct region_map *found)
{
	const struct space_sharing *sharing = ((const struct space_state *)space)->sharing;

	for (struct origin_run run = {0}; next_origin(sharing, run.end, UINT64_MAX, &run);)
		if (run.origin->kind == KIND_ANON && run.origin->is_copy == copies)
			link_run(links, space->id, &run, found);
}

static struct links links_of(const struct ledger *ledger)
{
	g_autoptr(GPtrArray) spaces = ledger_all_spaces(ledger);
	struct links links = {id_table_create((GDestroyNotify)region_map_destroy),
			      id_table_create((GDestroyNotify)region_map_destroy),
			      id_table_create(NULL)};

	for (guint i = 0; i < spaces->len; i++) {
		const struct space *space = spaces->pdata[i];

		link_space(&links, space, false, map_in(links.by_space, space->id));
	}
	return links;
}

static void links_clear(struct links *links)
{
	g_hash_table_unref(links->holders);
	g_hash_table_unref(links->by_space);
	g_hash_table_unref(links->targets);
}

static void restate_link(const struct restatement *it, uint32_t space, const struct region *link)
{
	restate(it, (struct change){CHANGE_SAME_PAGES, .space = space, .start = link->start,
				    .end = link->end, .same = {link->file, link->offset}});
}

static void restate_links(const struct restatement *it, uint32_t space, struct region_map *wanted,
			  struct region_map *known)
{
	struct region link = {0};

	while (next_other_region(wanted, known, &link)) {
		restate_link(it, space, &link);
		region_map_put(known, &link);
	}
	for (link.end = 0; next_other_region(known, wanted, &link);)
		restate_link(it, space, &(struct region){link.start, .end = link.end});
}

/* A copy is a page that was shared, and then filled again. */
static void restate_copies(const struct restatement *it, struct links *links,
			   const struct space *space)
{
	struct region_map *copies = region_map_create();

	link_space(links, space, true, copies);
	for (struct region link = {0}; next_other_region(copies, NULL, &link);) {
		struct holding pages = {.end = link.start};

		while (space_next_pages(space, pages.end, link.end, &pages)) {
			if (!(pages.owner.flags & PAGES_COPIED))
				continue;
			restate_link(it, space->id,
				     &(struct region){pages.start, pages.end,
						      link.offset + (pages.start - link.start),
						      .file = link.file});
			restate(it, restated_pages(CHANGE_FILL, space->id, &pages));
		}
	}
	region_map_destroy(copies);
}

void restate_sharing(const struct restatement *it)
{
	g_autoptr(GPtrArray) spaces = ledger_all_spaces(it->wanted);
	struct links wanted = links_of(it->wanted), known = links_of(it->known);

	for (guint i = 0; i < spaces->len; i++) {
		uint32_t id = ((const struct space *)spaces->pdata[i])->id;

		/* A link to itself gives all its pages one origin, and not one for each link. */
		if (g_hash_table_contains(it->started, id_key(id)) &&
		    g_hash_table_contains(wanted.targets, id_key(id)))
			restate_link(it, id, &(struct region){0, ALL_ADDRESSES, .file = id});
		restate_links(it, id, map_in(wanted.by_space, id), map_in(known.by_space, id));
	}
	for (guint i = 0; i < spaces->len; i++) {
		const struct space *space = spaces->pdata[i];

		if (g_hash_table_contains(it->started, id_key(space->id)))
			restate_copies(it, &wanted, space);
	}
	links_clear(&wanted);
	links_clear(&known);
}
