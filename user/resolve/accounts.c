#include "resolve/accounts.h"

/* How many claims are looked at to find the best one for some pages. */
#define SEARCH_DEPTH 256
/* For each kind and direction. Only a space that no audit can catch still has so many. */
#define MAX_CLAIMS 65536
/* Lets the opposite amount of a race arrive before it sets off an audit. */
#define AUDIT_DELAY (2 * NS_PER_MS)

struct claim {
	int64_t pages; /* above 0 in either direction */
	struct actor actor;
	struct range hint;
	uint32_t epoch;
	struct journal_entry *held; /* while a correction can still be dated back to it */
};

static int64_t sign_of(int direction)
{
	return direction == GAINS ? 1 : -1;
}

uint32_t next_epoch(struct space *space)
{
	if (space->epoch < LAST_EPOCH)
		space->epoch++;
	return space->epoch;
}

void stir(struct space *space)
{
	if (space->audit.queued)
		return;
	space->audit.queued = true;
	space->audit.due = MAX(space->audit.due, space_now(space) + AUDIT_DELAY);
	g_hash_table_add(space->resolver->restless, space);
}

static struct change pages_change(const struct space *space, int direction,
				  const struct finding *finding, struct actor actor)
{
	struct change change = {.type = direction == GAINS ? CHANGE_FILL : CHANGE_DROP,
				.space = space->id,
				.stack = actor.stack,
				.tid = actor.tid,
				.flags = finding->flags,
				.start = finding->range.start,
				.end = finding->range.end};

	if (direction == GAINS)
		change.kind = finding->kind;
	if (direction == GAINS && finding->kind == KIND_ANON)
		change.flags |= PAGES_WRITTEN;
	if (actor.stack == STACK_BEFORE_TRACING)
		change.flags = (change.flags & ~PAGES_AUDITED) | PAGES_BASELINE;
	return change;
}

static struct change amount_change(const struct space *space, enum page_kind kind, int64_t pages,
				   struct actor actor, uint32_t flags)
{
	return (struct change){.type = CHANGE_UNPLACED,
			       .space = space->id,
			       .stack = actor.stack,
			       .tid = actor.tid,
			       .kind = kind,
			       .flags = flags,
			       .amount.pages = pages};
}

static void emit_amount(struct space *space, enum page_kind kind, int64_t pages, struct actor actor,
			uint32_t flags)
{
	struct change change = amount_change(space, kind, pages, actor, flags);

	if (pages)
		space_emit(space, &change);
}

static void note_race(struct space *space, struct range range)
{
	for (guint i = 0; i < space->busy_threads->len; i++) {
		struct call *call = &((struct thread *)space->busy_threads->pdata[i])->call;

		if (call->returned || !(ranges_overlap(call->released[0], range) ||
					ranges_overlap(call->released[1], range)))
			continue;
		if (!call->raced)
			call->raced = page_map_create();
		page_map_set(call->raced, range.start, range.end, 1);
	}
}

static void update_pages(struct space *space, int direction, const struct finding *finding)
{
	struct range range = finding->range;
	uint32_t tag = (space->epoch << TAG_EPOCH_SHIFT) | (finding->kind + 1) |
		       (finding->flags & PAGES_WRITTEN ? TAG_WRITTEN : 0);

	page_map_set(space->pages, range.start, range.end, direction == GAINS ? tag : 0);
	space->placed[finding->kind] += sign_of(direction) * range_pages(range);
	if (direction == GAINS)
		note_race(space, range);
	else if (space->dropped)
		page_map_set(space->dropped, range.start, range.end, space->epoch);
}

void place_pages(struct space *space, struct range range, enum page_kind kind, uint32_t flags,
		 struct actor actor)
{
	struct finding finding = {.range = range, .kind = kind, .flags = flags};
	struct change change = pages_change(space, GAINS, &finding, actor);

	update_pages(space, GAINS, &finding);
	space_emit(space, &change);
}

void remove_pages(struct space *space, const struct page_run *run, struct actor actor)
{
	struct finding finding = {.range = {run->start, run->end}, .kind = tag_kind(run->tag)};
	struct change change = pages_change(space, LOSSES, &finding, actor);

	update_pages(space, LOSSES, &finding);
	space_emit(space, &change);
}

/* Emits pages whose amount the trace has already. What lowers the total goes first. */
static void emit_settled(struct space *space, int direction, const struct finding *part,
			 struct actor owner, struct actor shown_as)
{
	struct change change = pages_change(space, direction, part, owner);
	int64_t pages = -sign_of(direction) * range_pages(part->range);

	change.flags |= PAGES_SETTLED;
	if (direction == LOSSES)
		space_emit(space, &change);
	emit_amount(space, part->kind, pages, shown_as, PAGES_SETTLED);
	if (direction == GAINS)
		space_emit(space, &change);
}

static void cut(struct finding *part, int64_t pages)
{
	part->range.end = part->range.start + MIN(range_pages(part->range), pages) * PAGE_BYTES;
}

/* Each of the pay_ functions cuts `part` to what it has paid for. */
static void pay_from_balance(struct space *space, int direction, struct finding *part,
			     struct balance *balance, struct actor owner, struct actor shown_as)
{
	int64_t sign = sign_of(direction);

	if (balance->shown * sign > 0) {
		cut(part, balance->shown * sign);
		balance->shown -= sign * range_pages(part->range);
		emit_settled(space, direction, part, owner, shown_as);
	} else if (!part->replaced) {
		struct change change = pages_change(space, direction, part, owner);

		space_emit(space, &change);
	}
	balance->pages -= sign * range_pages(part->range);
}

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

static void pay_from_claim(struct space *space, int direction, struct finding *part)
{
	GQueue *claims = &space->claims[part->kind][direction];
	uint32_t epoch = last_change(space, direction, part->range);
	struct range first = {part->range.start, part->range.start + PAGE_BYTES};
	GList *link = choose_claim(claims, first, epoch);
	struct claim *claim = link->data;

	cut(part, claim->pages);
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

static void pay(struct space *space, int direction, struct finding *part)
{
	struct actor unknown = {.stack = space->unknown_owner}, owner = unknown;
	struct thread *thread = part->thread;
	struct balance *credit = thread ? &thread->credit[part->kind] : NULL;

	if (credit && credit->pages * sign_of(direction) > 0) {
		cut(part, credit->pages * sign_of(direction));
		pay_from_balance(space, direction, part, credit, thread_actor(thread),
				 thread_actor(thread));
	} else if (has_claims(space, part->kind, direction)) {
		pay_from_claim(space, direction, part);
	} else {
		/* A race on the counter can leave a thread short of credit for its own pages. */
		if (thread && (direction == LOSSES || unknown.stack == STACK_UNATTRIBUTED))
			owner = thread_actor(thread);
		pay_from_balance(space, direction, part, &space->slack[part->kind], owner, unknown);
		stir(space);
	}
}

static void account(struct space *space, int direction, const struct finding *finding)
{
	struct finding part = {.range.end = finding->range.start};

	while (part.range.end < finding->range.end) {
		uint64_t start = part.range.end;

		part = *finding;
		part.range.start = start;
		if (part.if_expected && !has_claims(space, part.kind, direction))
			return;
		pay(space, direction, &part);
		update_pages(space, direction, &part);
	}
}

void account_gain(struct space *space, const struct finding *finding)
{
	account(space, GAINS, finding);
}

void account_loss(struct space *space, const struct finding *finding)
{
	account(space, LOSSES, finding);
}

void account_absent(struct space *space, struct finding finding)
{
	struct page_run run = {.end = finding.range.start};
	uint64_t end = finding.range.end;

	while (page_map_next(space->pages, run.end, end, &run)) {
		finding.range = (struct range){run.start, run.end};
		finding.kind = tag_kind(run.tag);
		account_loss(space, &finding);
	}
}

void account_emptied(struct space *space, struct range range, struct thread *thread, uint32_t flags)
{
	account_absent(space, (struct finding){.range = range, .flags = flags, .thread = thread});
}

void update_busy(struct thread *thread)
{
	bool busy = thread->call.name != CALL_NONE;

	for (int kind = 0; kind < KIND_COUNT; kind++)
		busy = busy || thread->credit[kind].pages || thread->credit[kind].shown;
	if (busy && !thread->busy)
		g_ptr_array_add(thread->space->busy_threads, thread);
	else if (!busy && thread->busy)
		g_ptr_array_remove_fast(thread->space->busy_threads, thread);
	thread->busy = busy;
}

void add_credit(struct thread *thread, enum page_kind kind, int64_t pages)
{
	thread->credit[kind].pages += pages;
	update_busy(thread);
	stir(thread->space);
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

void add_slack(struct space *space, enum page_kind kind, int64_t pages)
{
	space->slack[kind].pages += pages;
	if (pages)
		stir(space);
}

static void show_balance(struct space *space, enum page_kind kind, struct balance *balance,
			 int64_t pages, struct actor actor)
{
	bool grows = (pages > balance->shown) == (pages > 0) && pages != 0;
	uint32_t flags = grows ? 0 : PAGES_SETTLED;

	if (actor.stack == STACK_BEFORE_TRACING)
		flags |= PAGES_BASELINE;
	emit_amount(space, kind, pages - balance->shown, actor, flags);
	balance->shown = pages;
}

void close_credit(struct thread *thread, bool seen, struct range hint)
{
	struct space *space = thread->space;

	for (enum page_kind kind = 0; kind < KIND_COUNT; kind++) {
		GQueue *gains = &space->claims[kind][GAINS];
		int64_t pages = thread->credit[kind].pages;

		show_balance(space, kind, &thread->credit[kind], 0, thread_actor(thread));
		thread->credit[kind].pages = 0;
		if (pages && !seen) {
			add_claim(space, kind, pages, thread_actor(thread), hint);
			continue;
		}
		add_slack(space, kind, pages);
		/* It released more than we knew of: pages that a claim had not found yet. */
		for (pages = MAX(pages, space->slack[kind].pages); pages < 0 && gains->head;)
			pages += retire_claim(space, kind, GAINS, choose_claim(gains, hint, 0),
					      -pages);
	}
	update_busy(thread);
}

void set_unknown_owner(struct space *space, uint32_t stack)
{
	for (enum page_kind kind = 0; stack != space->unknown_owner && kind < KIND_COUNT; kind++)
		show_balance(space, kind, &space->slack[kind], 0,
			     (struct actor){.stack = space->unknown_owner});
	space->unknown_owner = stack;
}

void show_balances(struct space *space)
{
	for (enum page_kind kind = 0; kind < KIND_COUNT; kind++) {
		show_balance(space, kind, &space->slack[kind], space->slack[kind].pages,
			     (struct actor){.stack = space->unknown_owner});
		for (guint i = 0; i < space->busy_threads->len; i++) {
			struct thread *thread = space->busy_threads->pdata[i];

			show_balance(space, kind, &thread->credit[kind], thread->credit[kind].pages,
				     thread_actor(thread));
		}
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

bool has_slack(const struct space *space)
{
	for (enum page_kind kind = 0; kind < KIND_COUNT; kind++)
		if (space->slack[kind].pages)
			return true;
	return false;
}

bool is_unbalanced(const struct space *space, enum page_kind kind)
{
	return space->slack[kind].pages || has_claims(space, kind, GAINS) ||
	       has_claims(space, kind, LOSSES);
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

int64_t resident_pages(const struct space *space)
{
	int64_t pages = 0;

	for (enum page_kind kind = 0; kind < KIND_COUNT; kind++)
		pages += space->placed[kind] + space->slack[kind].pages +
			 claimed_pages(&space->claims[kind][GAINS], LAST_EPOCH) -
			 claimed_pages(&space->claims[kind][LOSSES], LAST_EPOCH);
	return pages;
}
