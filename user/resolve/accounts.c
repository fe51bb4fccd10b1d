#include "resolve/accounts.h"

/* Each of the pay_ functions cuts `part` to what it has paid for. */
static void pay_from_balance(struct space *space, int direction, struct finding *part,
			     struct balance *balance, struct actor owner, struct actor shown_as)
{
	int64_t sign = sign_of(direction);

	if (balance->shown * sign > 0) {
		cut_finding(part, balance->shown * sign);
		balance->shown -= sign * range_pages(part->range);
		emit_settled(space, direction, part, owner, shown_as);
	} else if (!part->replaced) {
		struct change change = pages_change(space, direction, part, owner);

		space_emit(space, &change);
	}
	balance->pages -= sign * range_pages(part->range);
}

static void pay(struct space *space, int direction, struct finding *part)
{
	struct actor unknown = {.stack = space->unknown_owner}, owner = unknown;
	struct thread *thread = part->thread;
	struct balance *credit = thread ? &thread->credit[part->kind] : NULL;

	if (credit && credit->pages * sign_of(direction) > 0) {
		cut_finding(part, credit->pages * sign_of(direction));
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

void add_slack(struct space *space, enum page_kind kind, int64_t pages)
{
	space->slack[kind].pages += pages;
	if (pages)
		stir(space);
}

void add_shown_slack(struct space *space, const int64_t pages[KIND_COUNT])
{
	struct actor unknown = {.stack = space->unknown_owner};

	/* Losses first, so that no false peak shows. */
	for (int direction = LOSSES; direction >= GAINS; direction--)
		for (enum page_kind kind = 0; kind < KIND_COUNT; kind++) {
			if (pages[kind] * sign_of(direction) <= 0)
				continue;
			emit_amount(space, kind, pages[kind], unknown,
				    unknown.stack == STACK_BEFORE_TRACING ? PAGES_BASELINE : 0);
			space->slack[kind].shown += pages[kind];
			add_slack(space, kind, pages[kind]);
		}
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
		int64_t pages = thread->credit[kind].pages;

		show_balance(space, kind, &thread->credit[kind], 0, thread_actor(thread));
		thread->credit[kind].pages = 0;
		if (pages && !seen) {
			add_claim(space, kind, pages, thread_actor(thread), hint);
			continue;
		}
		add_slack(space, kind, pages);
		/* It released more than we knew of: pages that a claim had not found yet. */
		retire_gains(space, kind, hint, -MAX(pages, space->slack[kind].pages));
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

int64_t resident_pages(const struct space *space)
{
	int64_t pages = 0;

	for (enum page_kind kind = 0; kind < KIND_COUNT; kind++)
		pages += space->placed[kind] + space->slack[kind].pages +
			 claimed_balance(space, kind);
	return pages;
}
