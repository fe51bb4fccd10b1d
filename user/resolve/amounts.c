/* Faults, and the amounts that come outside them. */
#include "resolve/handlers.h"

#define FAULT_AROUND_BYTES (FAULT_AROUND_PAGES * PAGE_BYTES)

static struct range aligned_block(uint64_t address, uint64_t size)
{
	uint64_t start = address - address % size;

	return (struct range){start, start + size};
}

void close_fault(struct thread *thread)
{
	if (thread->busy && thread->call.name == CALL_NONE)
		close_credit(thread, false, aligned_block(thread->fault.start, TABLE_BYTES));
}

/* Takes a page out without a change, because the FILL that follows replaces it. */
static void take_original(struct space *space, struct range page, enum page_kind kind)
{
	uint32_t tag = page_map_get(space->pages, page.start);

	if (tag && tag_kind(tag) == kind) {
		page_map_set(space->pages, page.start, page.end, 0);
		space->placed[kind]--;
	} else {
		add_slack(space, kind, -1);
	}
}

static void place_anonymous(struct thread *thread, const struct fault_event *event,
			    struct range block, uint32_t flags)
{
	const struct region *region = region_map_find(thread->space->regions, event->address);
	struct space *space = thread->space;

	if (!region)
		grow_stack(thread, event->address);
	else if (region->file && event->write)
		flags |= PAGES_COPIED;
	if (event->replaced != COUNTER_COUNT)
		take_original(space, aligned_block(event->address, PAGE_BYTES),
			      counter_kind(event->replaced));
	/* A page that faults was absent, whatever we thought. */
	account_emptied(space, block, NULL, PAGES_AUDITED);
	place_pages(space, block, KIND_ANON, flags, thread_actor(thread));
}

static void place_block(struct thread *thread, const struct fault_event *event)
{
	thread->fault = aligned_block(event->address, event->pages * PAGE_BYTES);
	place_anonymous(thread, event, thread->fault, event->pages > 1 ? PAGES_HUGE : 0);
}

/* The run lies within one region: see handle_in_order(). */
static void place_run(struct thread *thread, const struct fault_event *event)
{
	uint64_t start = page_down(event->address), end = start + event->pages * PAGE_BYTES;

	thread->fault = (struct range){end - PAGE_BYTES, end};
	place_anonymous(thread, event, (struct range){start, end}, 0);
}

/* A fault on a page that we took for resident shows where a reclaim has been. */
static void forget_refaulted(struct space *space, const struct fault_event *event)
{
	enum page_kind kind = counter_kind(event->counter);
	uint32_t tag = page_map_get(space->pages, page_down(event->address));
	bool whole_window = event->pages * PAGE_BYTES >= FAULT_AROUND_BYTES;
	struct range window =
		aligned_block(event->address, whole_window ? FAULT_AROUND_BYTES : PAGE_BYTES);
	struct page_run run = {.end = window.start};

	if (!tag || (!has_claims(space, kind, LOSSES) && space->slack[kind].pages >= 0))
		return;
	while (page_map_next(space->pages, run.end, window.end, &run))
		if (tag_kind(run.tag) == kind)
			account_emptied(space, (struct range){run.start, run.end}, NULL,
					PAGES_AUDITED);
}

static void expect_scan(struct thread *thread, const struct fault_event *event)
{
	forget_refaulted(thread->space, event);
	add_credit(thread, counter_kind(event->counter), event->pages);
	if (event->replaced != COUNTER_COUNT)
		add_credit(thread, counter_kind(event->replaced), -1);
	thread->fault = aligned_block(event->address, PAGE_BYTES);
}

static void note_copy(struct thread *thread, struct range page)
{
	struct space *space = thread->space;
	uint32_t tag = page_map_get(space->pages, page.start);

	thread->fault = page; /* the kernel unmaps the original before it maps the copy */
	if (!tag || tag_kind(tag) != KIND_ANON)
		return;
	page_map_set(space->pages, page.start, page.end,
		     (space->epoch << TAG_EPOCH_SHIFT) | (tag & TAG_KIND_MASK));
	space_emit(space, &(struct change){.type = CHANGE_FILL,
					   .kind = KIND_ANON,
					   .stack = thread->stack,
					   .tid = thread->tid,
					   .flags = PAGES_COPIED | PAGES_WRITTEN,
					   .start = page.start,
					   .end = page.end});
}

static void note_write(struct space *space, struct range page)
{
	uint32_t tag = page_map_get(space->pages, page.start);
	const struct region *region;

	if (!tag || tag_kind(tag) == KIND_ANON || (tag & TAG_WRITTEN))
		return;
	region = region_map_find(space->regions, page.start);
	if (!region || !(region->flags & REGION_SHARED) || !(region->flags & REGION_WRITE))
		return;
	page_map_set(space->pages, page.start, page.end, tag | TAG_WRITTEN);
	space_emit(space, &(struct change){.type = CHANGE_FLAG,
					   .flags = PAGES_WRITTEN,
					   .start = page.start,
					   .end = page.end});
}

void handle_fault(struct thread *thread, const struct fault_event *event, uint32_t stack)
{
	struct range page = aligned_block(event->address, PAGE_BYTES);
	uint32_t call_stack = thread->stack;

	if (event->head.cause == FAULT_DIRTY) {
		note_write(thread->space, page);
		return;
	}
	if (stack != thread->stack)
		close_fault(thread);
	thread->stack = stack;
	thread->fault_time = event->head.time;
	thread->fault_writes = event->write;
	if (event->head.cause == FAULT_PLACED)
		place_block(thread, event);
	else if (event->head.cause == FAULT_RUN)
		place_run(thread, event);
	else if (event->head.cause == FAULT_SCANNED)
		expect_scan(thread, event);
	else
		note_copy(thread, page);
	if (thread->call.name != CALL_NONE)
		thread->stack = call_stack;
}

static void note_swap(struct space *space, int64_t pages)
{
	if (pages)
		space_emit(space, &(struct change){.type = CHANGE_SWAP, .amount.pages = pages});
}

static struct range hint_of(const struct count_event *event)
{
	if (event->hint.start >= event->hint.end || event->hint.end >= USER_ADDRESS_END)
		return (struct range){0};
	return (struct range){page_down(event->hint.start), page_up(event->hint.end)};
}

void handle_count(struct space *space, struct thread *thread, const struct count_event *event,
		  uint32_t stack)
{
	const struct resolver_sink *sink = &space->resolver->sink;
	enum page_kind kind = counter_kind(event->counter);
	enum count_cause cause = event->head.cause;
	/* While the baseline is open, a claim would be paid with any of its pages. */
	bool may_claim = space->unknown_owner != STACK_BEFORE_TRACING;

	if (event->counter == COUNTER_SWAP) {
		note_swap(space, event->pages);
	} else if (cause == COUNT_CALL && thread && thread->call.name != CALL_NONE) {
		handle_call_amount(thread, kind, event->pages);
	} else if (may_claim && cause == COUNT_OWN) {
		add_claim(space, kind, event->pages, (struct actor){stack, event->head.tid},
			  hint_of(event));
	} else if (may_claim && cause == COUNT_FOREIGN) {
		add_claim(space, kind, event->pages,
			  (struct actor){.stack = sink->actor(sink->context, event->actor)},
			  (struct range){0});
	} else {
		add_slack(space, kind, event->pages);
	}
}

static void note_loss(struct space *space)
{
	announce_unborn(space);
	if (space->unknown_owner != STACK_BEFORE_TRACING)
		set_unknown_owner(space, STACK_LOST);
}

/* Takes the total up to where it was highest during the loss, and then down to where it ended. */
void handle_withheld(struct space *space, const struct unsent_event *event)
{
	const struct unsent_amounts *amounts = &event->amounts;
	int64_t up[KIND_COUNT], down[KIND_COUNT];

	for (uint32_t counter = 0; counter < COUNTER_COUNT; counter++) {
		if (counter == COUNTER_SWAP)
			continue;
		up[counter_kind(counter)] =
			(int64_t)amounts->pages[counter] + amounts->fall[counter];
		down[counter_kind(counter)] = -(int64_t)amounts->fall[counter];
	}
	note_loss(space);
	show_balances(space);
	add_shown_slack(space, up);
	add_shown_slack(space, down);
	note_swap(space, amounts->pages[COUNTER_SWAP]);
}

void handle_recount(struct space *space, const struct recount_event *event)
{
	if (event->head.flags & RECOUNT_AFTER_LOSS) {
		note_loss(space);
		while (space->busy_threads->len)
			abandon_call(space->busy_threads->pdata[0]);
		space->audit.wants_whole = true;
		space->audit.covered = 0;
		space->audit.failures = 0;
		stir(space);
	}
	for (uint32_t counter = 0; counter < COUNTER_COUNT; counter++) {
		if (counter == COUNTER_SWAP)
			note_swap(space, event->unseen[counter]);
		else
			add_slack(space, counter_kind(counter), event->unseen[counter]);
	}
}
