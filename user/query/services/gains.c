#include "query/services/gains.h"

#include "containers/id_table.h"

enum stake_type { STAKE_FRESH, STAKE_LIVE, STAKE_REWRITTEN, STAKE_MAPPED, STAKE_COPIES };

/* It has no padding. */
struct stake_key {
	const char *region;
	uint32_t stack;
	uint32_t type; /* enum stake_type */
};

/* What one stack holds in one space. */
struct stake {
	int64_t bytes, gained;
	int64_t had;	   /* by some space, before this space got them */
	int64_t for_forks; /* copies that were made while the space had forks of its own */
	struct site_history *site;
};

static struct site_history *site_of(const struct service_tracker *tracker,
				    const struct space_history *space, const struct stake_key *key)
{
	const struct call_site *site =
		call_sites_find(tracker->sites, NULL, key->stack, key->region);
	uint32_t source = key->type == STAKE_MAPPED   ? SOURCE_MAPPED
			  : key->type == STAKE_COPIES ? SOURCE_COPIES
						      : SOURCE_ANON;
	struct site_history *history =
		interner_get(space->service->sites, (uint32_t[]){site->id, source}, NULL);

	history->site = site;
	history->source = source;
	return history;
}

static void count_gain(const struct service_tracker *tracker, struct space_history *space,
		       const struct stake_key *key, struct stake *stake, int64_t bytes)
{
	struct levels *levels = space->service->levels;

	stake->site = stake->site ?: site_of(tracker, space, key);
	stake->gained += bytes;
	stake->site->bytes += bytes;
	if (key->type == STAKE_LIVE)
		levels_add(&levels[LEVEL_LIVE], bytes);
	if (key->type == STAKE_COPIES)
		levels_add(&levels[LEVEL_COPIES], bytes);
	if (key->type == STAKE_MAPPED)
		levels_add(&levels[LEVEL_MAPPED], bytes);
	if (key->type == STAKE_COPIES || key->type == STAKE_MAPPED || tracker->query->filter)
		space->gained += bytes;
	if (!tracker->query->filter)
		return;
	levels_add(&levels[LEVEL_SIZE], bytes);
	if (key->type != STAKE_MAPPED)
		levels_add(&levels[LEVEL_ANON], bytes);
}

static struct stake *stake_of(struct space_history *space, const struct stake_key *key)
{
	return interner_get(space->stakes, key, NULL);
}

static enum stake_type type_of(const struct blame *blame)
{
	if (blame->kind != KIND_ANON)
		return STAKE_MAPPED;
	if (blame->part == PART_LIVE)
		return STAKE_LIVE;
	return blame->flags & PAGES_COPIED ? STAKE_REWRITTEN : STAKE_FRESH;
}

static void vote_for_part(struct site_history *site, enum part part, int64_t bytes)
{
	site->lead += site->part == part ? bytes : -bytes;
	if (site->lead < 0) {
		site->part = part;
		site->lead = -site->lead;
	}
}

void gains_add(const struct service_tracker *tracker, struct space_history *space,
	       const struct blame *blame, int64_t bytes)
{
	struct group group = group_of(BY_HOLDER, NULL, NULL, blame, true);
	/* One site may touch both a heap's old regions and its new ones, with other labels. */
	struct stake_key key = {is_first_touch_label(group.region) ? NULL : group.region,
				group.stack, type_of(blame)};
	struct space_history *parent;
	struct stake *stake;
	int64_t gain;

	if (!tracker_heeds(tracker->query, replay_trace(tracker->replay), blame))
		return;
	stake = stake_of(space, &key);
	/* The parent's sums stand in for those at the fork, so that a short life costs no count. */
	if (!stake->site && key.type != STAKE_MAPPED && space->first_tick == tracker->ticks &&
	    (parent = id_table_get(tracker->spaces, space->forked_from)))
		stake->had += stake_of(parent, &key)->bytes;
	stake->bytes += bytes;
	/* What was there before stays in use when this space takes a copy in its place. */
	if (bytes < 0 && key.stack == STACK_BEFORE_TRACING && key.type == STAKE_FRESH) {
		int64_t replaced = MIN(space->replaced, -bytes);

		space->replaced -= replaced;
		stake->had -= replaced;
	}
	if (bytes < 0)
		stake->had = MIN(stake->had, stake->bytes);
	gain = MAX(stake->bytes - stake->had, 0) - stake->gained;
	count_gain(tracker, space, &key, stake, gain);
	vote_for_part(stake->site, blame->part, MAX(gain, 0));
}

static void tell(const struct service_tracker *tracker, const struct space_history *space,
		 uint32_t stack, enum page_kind kind, int64_t bytes)
{
	if (tracker->listener.sharing)
		tracker->listener.sharing(tracker->listener.context, space->id, stack, kind, bytes);
}

void gains_add_repeats(const struct service_tracker *tracker, struct space_history *space,
		       const struct change *fill, int64_t bytes)
{
	bool is_copy = fill->kind == KIND_ANON;
	struct stake_key key = {NULL, fill->stack, is_copy ? STAKE_REWRITTEN : STAKE_MAPPED};
	struct stake *copies;

	if ((is_copy ? bytes >= 0 || !(fill->flags & PAGES_COPIED) : bytes <= 0) ||
	    fill->stack == STACK_BEFORE_TRACING)
		return;
	space->replaced -= is_copy ? bytes : 0;
	if (!tracker_heeds(tracker->query, replay_trace(tracker->replay),
			   &(struct blame){.toucher = fill->stack, .kind = fill->kind}))
		return;
	/* A copy is counted apart, since by holder the aggregator sees nothing of it. */
	stake_of(space, &key)->had += ABS(bytes);
	tell(tracker, space, fill->stack, fill->kind, -bytes);
	if (!is_copy)
		return;
	key.type = STAKE_COPIES;
	copies = stake_of(space, &key);
	copies->for_forks -= space->forks ? bytes : 0;
	space->has_copied_for_forks |= space->forks > 0;
	count_gain(tracker, space, &key, copies, -bytes);
}

static void take_back(const struct service_tracker *tracker, struct space_history *space,
		      bool takes_all)
{
	for (uint32_t id = 0; id < interner_count(space->stakes); id++) {
		const struct stake_key *key = interner_key(space->stakes, id);
		struct stake *stake = interner_value(space->stakes, id);
		int64_t bytes = takes_all ? stake->gained : stake->for_forks;

		if (!bytes)
			continue;
		stake->for_forks = 0;
		count_gain(tracker, space, key, stake, -bytes);
		if (key->type == STAKE_COPIES)
			tell(tracker, space, key->stack, KIND_ANON, -bytes);
	}
	space->has_copied_for_forks = false;
}

void gains_enter(const struct service_tracker *tracker, struct space_history *space)
{
	const struct trace_process *maker = space->identity->process->parent;
	const struct space *from = maker && space->identity->cause == CHANGE_PROCESS_START
					   ? replay_process_space(tracker->replay, maker->id)
					   : NULL;
	struct space_history *parent = from ? id_table_get(tracker->spaces, from->id) : NULL;

	space->stakes = interner_create(sizeof(struct stake_key), sizeof(struct stake));
	if (!parent || parent == space || parent->service != space->service)
		return;
	space->forked_from = parent->id;
	parent->forks++;
}

void gains_leave(const struct service_tracker *tracker, struct space_history *space)
{
	struct space_history *parent = id_table_get(tracker->spaces, space->forked_from);

	take_back(tracker, space, true);
	g_clear_pointer(&space->stakes, interner_destroy);
	if (!parent)
		return;
	if (parent->has_copied_for_forks)
		take_back(tracker, parent, false);
	parent->forks -= parent->forks > 0;
}
