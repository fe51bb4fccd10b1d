#include "resolve/claims.h"

/* How many claims are looked at to find the best one for some pages. */
#define SEARCH_DEPTH 256
/* For each kind and direction. Only a space that no audit can catch still has so many. */
#define MAX_CLAIMS 65536

struct claim {
	int64_t pages; /* above 0 in either direction */
	struct actor actor;
	struct range hint;
	uint32_t epoch;
	struct journal_entry *held; /* while a correction can still be dated back to it */
};

/* The latest epoch in which anything happened to these pages or their region. */
static uint32_t last_change(const struct space *space, int direction, struct range range)
{
	const struct region *region = region_map_find(space->regions, range.start);
	const struct page_map *stamps = direction == GAINS ? space->dropped : space->pages;
	uint32_t epoch = region ? (uint32_t)region->time : LAST_EPOCH;
	struct page_run run = {.end = range.start};

	while (stamps && page_map_next(stamps, run.end, range.end, &run))
		epoch = MAX(epoch, direction == GAINS ? run.tag : tag_epoch(run.tag));
	return epoch;
}

/* The oldest claim that fits best: by its hint above all, then by being later than `epoch`. */
static GList *choose_claim(GQueue *claims, struct range range, uint32_t epoch)
{
	GList *best = NULL, *link = claims->head;
	int best_score = -1;

	for (int depth = 0; link && depth < SEARCH_DEPTH; depth++, link = link->next) {
		const struct claim *claim = link->data;
		bool has_hint = claim->hint.start < claim->hint.end;
		int score = (has_hint ? 4 * ranges_overlap(claim->hint, range) : 2) +
			    (claim->epoch > epoch);

		if (score > best_score) {
			best = link;
			best_score = score;
		}
	}
	return best;
}

static void reduce_claim(GQueue *claims, GList *link, int64_t pages)
{
	struct claim *claim = link->data;

	claim->pages -= pages;
	if (claim->pages)
		return;
	journal_let_go(claim->held);
	g_queue_delete_link(claims, link);
	g_free(claim);
}

void pay_from_claim(struct space *space, int direction, struct finding *part)
{
	GQueue *claims = &space->claims[part->kind][direction];
	uint32_t epoch = last_change(space, direction, part->range);
	struct range first = {part->range.start, part->range.start + PAGE_BYTES};
	GList *link = choose_claim(claims, first, epoch);
	struct claim *claim = link->data;

	cut_finding(part, claim->pages);
	if (ranges_overlap(claim->hint, first))
		part->range.end = MIN(part->range.end, claim->hint.end);
	part->flags |= PAGES_AUDITED;
	if (claim->held && claim->epoch > epoch) {
		struct change change = pages_change(space, direction, part, claim->actor);

		journal_replace(space->resolver->journal, claim->held,
				sign_of(direction) * range_pages(part->range), &change);
	} else {
		emit_settled(space, direction, part, claim->actor, claim->actor);
	}
	reduce_claim(claims, link, range_pages(part->range));
}

/* Takes up to `pages` from a claim into the slack. */
static int64_t retire_claim(struct space *space, enum page_kind kind, int direction, GList *link,
			    int64_t pages)
{
	struct claim *claim = link->data;

	pages = MIN(pages, claim->pages);
	emit_amount(space, kind, -sign_of(direction) * pages, claim->actor, PAGES_SETTLED);
	space->slack[kind].pages += sign_of(direction) * pages;
	reduce_claim(&space->claims[kind][direction], link, pages);
	return pages;
}

void retire_gains(struct space *space, enum page_kind kind, struct range hint, int64_t pages)
{
	GQueue *gains = &space->claims[kind][GAINS];

	while (pages > 0 && gains->head)
		pages -= retire_claim(space, kind, GAINS, choose_claim(gains, hint, 0), pages);
}

static bool same_cause(const struct claim *claim, struct actor actor, struct range hint)
{
	return claim->actor.stack == actor.stack && claim->actor.tid == actor.tid &&
	       claim->hint.start <= hint.end && hint.start <= claim->hint.end;
}

void add_claim(struct space *space, enum page_kind kind, int64_t pages, struct actor actor,
	       struct range hint)
{
	struct change change = amount_change(space, kind, pages, actor, 0);
	int direction = pages > 0 ? GAINS : LOSSES;
	GQueue *claims = &space->claims[kind][direction];
	struct claim *claim = g_queue_peek_tail(claims);

	space->audit.failures = 0;
	stir(space);
	if (claim && claim->held && same_cause(claim, actor, hint) &&
	    journal_extend(space->resolver->journal, claim->held, pages)) {
		claim->pages += ABS(pages);
		claim->hint = (struct range){MIN(claim->hint.start, hint.start),
					     MAX(claim->hint.end, hint.end)};
		return;
	}
	claim = g_new(struct claim, 1);
	*claim = (struct claim){
		.pages = ABS(pages), .actor = actor, .hint = hint, .epoch = next_epoch(space)};
	journal_hold(space->resolver->journal, &change, &claim->held);
	g_queue_push_tail(claims, claim);
	if (claims->length > MAX_CLAIMS)
		retire_claim(space, kind, direction, claims->head, INT64_MAX);
	if (pages > 0 && !space->dropped)
		space->dropped = page_map_create();
}

void inherit_gains(struct space *space, const struct space *parent)
{
	for (enum page_kind kind = 0; kind < KIND_COUNT; kind++)
		for (const GList *link = parent->claims[kind][GAINS].head; link;
		     link = link->next) {
			struct claim *claim = g_memdup2(link->data, sizeof(*claim));

			claim->held = NULL;
			g_queue_push_tail(&space->claims[kind][GAINS], claim);
			space->slack[kind].pages -= claim->pages;
			emit_amount(space, kind, claim->pages, claim->actor, PAGES_SETTLED);
		}
}

static void for_each_claim(const struct space *space, GFunc visit, void *context)
{
	for (enum page_kind kind = 0; kind < KIND_COUNT; kind++)
		for (int direction = GAINS; direction < DIRECTIONS; direction++)
			g_list_foreach(space->claims[kind][direction].head, visit, context);
}

static void seal_claim(void *claim, void *unused G_GNUC_UNUSED)
{
	journal_let_go(((struct claim *)claim)->held);
}

void seal_claims(struct space *space)
{
	for_each_claim(space, seal_claim, NULL);
}

static int64_t claimed_pages(const GQueue *claims, uint32_t epoch)
{
	int64_t pages = 0;

	for (const GList *link = claims->head; link; link = link->next) {
		const struct claim *claim = link->data;

		pages += claim->epoch <= epoch ? claim->pages : 0;
	}
	return pages;
}

void cancel_claims(struct space *space, uint32_t epoch)
{
	for (enum page_kind kind = 0; kind < KIND_COUNT; kind++) {
		GQueue *claims = space->claims[kind];
		int64_t slack = space->slack[kind].pages;
		int64_t both = MIN(claimed_pages(&claims[GAINS], epoch) + MAX(slack, 0),
				   claimed_pages(&claims[LOSSES], epoch) + MAX(-slack, 0));

		for (int direction = GAINS; direction < DIRECTIONS; direction++)
			for (int64_t left = both - MAX(slack * sign_of(direction), 0); left > 0;)
				left -= retire_claim(space, kind, direction, claims[direction].head,
						     left);
	}
}

void free_claims(struct space *space)
{
	seal_claims(space);
	for (enum page_kind kind = 0; kind < KIND_COUNT; kind++)
		for (int direction = GAINS; direction < DIRECTIONS; direction++)
			g_queue_clear_full(&space->claims[kind][direction], g_free);
	g_clear_pointer(&space->dropped, page_map_destroy);
}

bool has_claims(const struct space *space, enum page_kind kind, int direction)
{
	return space->claims[kind][direction].length > 0;
}

static void widen_to_hint(void *claim, void *context)
{
	struct range hint = ((struct claim *)claim)->hint, *range = context;

	if (hint.start >= hint.end)
		hint = (struct range){0, USER_ADDRESS_END};
	*range = (struct range){MIN(range->start, hint.start), MAX(range->end, hint.end)};
}

bool find_hinted_range(const struct space *space, struct range *range)
{
	*range = (struct range){USER_ADDRESS_END, 0};
	for_each_claim(space, widen_to_hint, range);
	return range->start < range->end && range->end < USER_ADDRESS_END;
}

int64_t claimed_balance(const struct space *space, enum page_kind kind)
{
	return claimed_pages(&space->claims[kind][GAINS], LAST_EPOCH) -
	       claimed_pages(&space->claims[kind][LOSSES], LAST_EPOCH);
}
