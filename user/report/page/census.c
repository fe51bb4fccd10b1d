#include "report/page/census.h"

#include "trace/id_table.h"

/* Changed addresses are noted in blocks, so that most changes find theirs noted already. */
#define BLOCK_BYTES (UINT64_C(1) << 18)
/* A run that is counted is blamed for each grouping, and costs more than one that is pictured. */
#define VISITS_PER_COUNT 4

/* A space that counted at the last stop. */
struct counted_space {
	const struct trace_identity *holder;
	bool pages_stale, regions_stale, guessed;
	struct region_map *changed; /* where pages came or went since; NULL for nowhere */
	uint32_t seen_at;
};

struct census {
	const struct trace *trace;
	struct replay *replay;
	struct books *books;
	struct picture *picture;
	GHashTable *spaces;
	struct counted_space *current; /* of the change in hand; NULL if it is not counted yet */
	uint32_t stop;
	uint64_t visits;
};

static void counted_space_destroy(void *data)
{
	struct counted_space *known = data;

	region_map_destroy(known->changed);
	g_free(known);
}

static void note_changed(struct counted_space *known, const struct holding *delta)
{
	struct region block = {
		.start = delta->start / BLOCK_BYTES * BLOCK_BYTES,
		.end = MAX(delta->end, delta->start / BLOCK_BYTES * BLOCK_BYTES + BLOCK_BYTES)};
	const struct region *noted;

	if (!known->changed)
		known->changed = region_map_create();
	noted = region_map_find(known->changed, delta->start);
	if (!noted || noted->end < delta->end)
		region_map_put(known->changed, &block);
}

static void observe(void *context, const struct space *space, const struct change *change,
		    enum delta_cause cause, const struct holding *delta)
{
	struct census *census = context;
	struct counted_space *known = census->current;
	struct holding counted;

	for (enum metric metric = METRIC_FAULTED; metric <= METRIC_COPIED; metric++)
		if (metric_counts(metric, change, cause, delta, &counted))
			books_add_pages(census->books, metric, space, &counted);
	if (!known)
		return;
	/* Which owners lose the pages that left from unknown addresses depends on all the others.
	 */
	known->pages_stale |= known->guessed || change->type == CHANGE_UNPLACED;
	if (!known->pages_stale)
		books_add_pages(census->books, METRIC_RESIDENT, space, delta);
	note_changed(known, delta);
}

struct census *census_create(const struct trace *trace, struct replay *replay, struct books *books,
			     struct picture *picture)
{
	struct census *census = g_new(struct census, 1);

	*census = (struct census){trace, replay, books, picture,
				  .spaces = id_table_create(counted_space_destroy)};
	replay_observe(replay, observe, census);
	return census;
}

void census_destroy(struct census *census)
{
	if (!census)
		return;
	g_hash_table_unref(census->spaces);
	g_free(census);
}

/* Most alterations are of access only, which no grouping shows. */
static bool renames_a_region(const struct census *census, const struct space *space,
			     const struct change *change)
{
	for (const struct region *region = region_map_next(space->regions, change->start);
	     region && region->start < change->end;
	     region = region_map_next(space->regions, region->end)) {
		struct region altered = *region;

		altered.flags = change->region.flags;
		altered.label = change->region.label;
		if (region_name(census->trace, &altered) != region_name(census->trace, region))
			return true;
	}
	return false;
}

/* Whether a change of regions files resident pages under another mapper or name. */
static bool refiles_pages(const struct census *census, const struct change *change)
{
	const struct space *space = replay_space(census->replay, change->space);
	struct holding pages;

	return space &&
	       replay_next_pages(census->replay, space, change->start, change->end, &pages) &&
	       (change->type != CHANGE_ALTER || renames_a_region(census, space, change));
}

void census_expect(struct census *census, const struct change *change)
{
	struct counted_space *known = id_table_get(census->spaces, change->space);

	census->current = known;
	if (change->type == CHANGE_SPACE_START && change->birth.parent)
		books_note_fork(census->books, change->space);
	if (change->type == CHANGE_SPACE_END)
		books_forget_fork(census->books, change->space);
	if (known && (change->type == CHANGE_MAP || change->type == CHANGE_UNMAP ||
		      change->type == CHANGE_ALTER)) {
		known->regions_stale = true;
		known->pages_stale = known->pages_stale || refiles_pages(census, change);
	}
}

static void count_run(void *context, const struct space *space, const struct holding *holding)
{
	struct census *census = context;

	books_add_pages(census->books, METRIC_RESIDENT, space, holding);
	census->visits += VISITS_PER_COUNT;
}

static void update(struct census *census, const struct space *space, struct counted_space *known)
{
	const struct trace_identity *holder = books_holder(census->books, space);
	bool is_new = known->holder != holder;

	if (is_new || known->pages_stale) {
		books_clear(census->books, METRIC_RESIDENT, space->id);
		known->guessed = replay_holdings(census->replay, space, count_run, census);
	}
	if (is_new || known->regions_stale) {
		books_clear(census->books, METRIC_VIRTUAL, space->id);
		books_add_regions(census->books, space);
		census->visits += VISITS_PER_COUNT * region_map_count(space->regions);
	}
	if (is_new || known->regions_stale || known->changed)
		census->visits +=
			picture_sample(census->picture, space, known->changed, census->stop);
	region_map_destroy(known->changed);
	*known = (struct counted_space){holder, .guessed = known->guessed, .seen_at = census->stop};
}

static gboolean end_if_gone(void *key, void *known, void *context)
{
	struct census *census = context;
	uint32_t id = GPOINTER_TO_UINT(key);

	if (((struct counted_space *)known)->seen_at == census->stop)
		return FALSE;
	books_clear(census->books, METRIC_RESIDENT, id);
	books_clear(census->books, METRIC_VIRTUAL, id);
	picture_end_space(census->picture, id, census->stop);
	return TRUE;
}

bool census_stop(struct census *census, uint32_t stop)
{
	g_autoptr(GPtrArray) spaces = replay_spaces(census->replay);
	bool guessed = false;

	census->stop = stop;
	census->visits += spaces->len;
	for (guint i = 0; i < spaces->len; i++) {
		const struct space *space = spaces->pdata[i];
		struct counted_space *known = id_table_get(census->spaces, space->id);

		if (!known) {
			known = g_new0(struct counted_space, 1);
			g_hash_table_insert(census->spaces, id_key(space->id), known);
		}
		update(census, space, known);
		guessed |= known->guessed;
	}
	g_hash_table_foreach_remove(census->spaces, end_if_gone, census);
	books_close_stop(census->books);
	return guessed;
}

uint64_t census_visits(const struct census *census)
{
	return census->visits;
}
