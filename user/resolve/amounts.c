/* Faults, and the amounts that come outside them. */
#include "resolve/handlers.h"

#define FAULT_AROUND_BYTES (FAULT_AROUND_PAGES * PAGE_BYTES)

static struct va_range aligned_block(uint64_t address, uint64_t size)
{
	uint64_t start = address - address % size;

	return (struct va_range){start, start + size};
}

void close_fault(struct tracked_thread *thread)
{
	if (thread->busy && thread->call.name == CALL_NONE)
		close_unscanned(thread, false, aligned_block(thread->fault.start, TABLE_BYTES));
}

/* A run lies within one region: see handle_in_order(). */
static void fill_faulted(struct tracked_thread *thread, const struct fault_event *event,
			 struct va_range page)
{
	struct tracked_space *space = thread->space;
	const struct region *region = region_map_find(space->state->regions, page.start);
	bool is_huge = event->head.cause == FAULT_PLACED && event->pages > 1;
	struct va_range block =
		is_huge ? aligned_block(page.start, event->pages * PAGE_BYTES)
			: (struct va_range){page.start, page.start + event->pages * PAGE_BYTES};
	uint32_t flags = is_huge ? PAGES_HUGE : 0;
	uint64_t absent = block.start;

	thread->fault = is_huge ? block : (struct va_range){block.end - PAGE_BYTES, block.end};
	if (!region)
		grow_stack(thread, event->address);
	else if (region->file && event->write)
		flags |= PAGES_COPIED;
	/* A page that faults was absent, whatever we thought, unless it is a copy's original. */
	if (event->replaced != COUNTER_COUNT &&
	    kind_at(space, page.start) != counter_kind(event->replaced)) {
		add_unexplained(space, counter_kind(event->replaced), -1);
	} else if (event->replaced != COUNTER_COUNT) {
		reconcile_emptied(space, (struct va_range){absent, page.start}, NULL,
				  PAGES_AUDITED);
		absent = page.end;
	}
	reconcile_emptied(space, (struct va_range){absent, block.end}, NULL, PAGES_AUDITED);
	fill_anonymous(thread, block, flags);
}

/* A fault on a page that we took for resident shows where a reclaim has been. */
static void forget_refaulted(struct tracked_space *space, const struct fault_event *event)
{
	enum page_kind kind = counter_kind(event->counter);
	bool whole_window = event->pages * PAGE_BYTES >= FAULT_AROUND_BYTES;
	struct va_range window =
		aligned_block(event->address, whole_window ? FAULT_AROUND_BYTES : PAGE_BYTES);
	struct holding run = {.end = window.start};

	if ((!has_unaudited(space, kind, LOSSES) && space->unexplained[kind].pages >= 0) ||
	    kind_at(space, event->address) == KIND_COUNT)
		return;
	while (space_next_resident(space->state, run.end, window.end, &run))
		if (run.owner.kind == kind)
			reconcile_emptied(space, range_of(&run), NULL, PAGES_AUDITED);
}

static void expect_scan(struct tracked_thread *thread, const struct fault_event *event)
{
	forget_refaulted(thread->space, event);
	add_unscanned(thread, counter_kind(event->counter), event->pages);
	if (event->replaced != COUNTER_COUNT)
		add_unscanned(thread, counter_kind(event->replaced), -1);
	thread->fault = aligned_block(event->address, PAGE_BYTES);
}

static void bring_back(struct tracked_thread *thread, const struct fault_event *event,
		       struct va_range page)
{
	reconcile_in_swap(thread->space, (struct found_pages){.range = page, .kind = KIND_ANON});
	thread->fault = page;
	fill_anonymous(thread, page, PAGES_SWAPPED);
	if (event->pages > 1)
		add_unscanned(thread, KIND_ANON, event->pages - 1);
}

static void note_copy(struct tracked_thread *thread, struct va_range page)
{
	thread->fault = page; /* the kernel unmaps the original before it maps the copy */
	if (kind_at(thread->space, page.start) == KIND_ANON)
		emit_range(thread->space, CHANGE_FILL, page, PAGES_COPIED | PAGES_WRITTEN,
			   thread_actor(thread));
}

static void note_write(struct tracked_space *space, struct va_range page)
{
	const struct region *region = region_map_find(space->state->regions, page.start);
	struct holding run;

	if (region && (region->flags & REGION_SHARED) && (region->flags & REGION_WRITE) &&
	    space_next_resident(space->state, page.start, page.end, &run) &&
	    !(run.owner.flags & PAGES_WRITTEN))
		emit_range(space, CHANGE_FLAG, page, PAGES_WRITTEN, (struct actor){0});
}

void handle_fault(struct tracked_thread *thread, const struct fault_event *event, uint32_t stack)
{
	struct va_range page = aligned_block(event->address, PAGE_BYTES);
	uint32_t call_stack = thread->stack;

	if (event->head.cause == FAULT_DIRTY) {
		note_write(thread->space, page);
		return;
	}
	if (stack != thread->stack)
		close_fault(thread);
	thread->stack = stack;
	thread->fault_time = event->head.time;
	if (event->head.cause == FAULT_PLACED || event->head.cause == FAULT_RUN)
		fill_faulted(thread, event, page);
	else if (event->head.cause == FAULT_SCANNED)
		expect_scan(thread, event);
	else if (event->head.cause == FAULT_SWAP_IN)
		bring_back(thread, event, page);
	else
		note_copy(thread, page);
	if (thread->call.name != CALL_NONE)
		thread->stack = call_stack;
}

static struct va_range hint_of(const struct count_event *event)
{
	if (event->hint.start >= event->hint.end || event->hint.end >= USER_ADDRESS_END)
		return (struct va_range){0};
	return (struct va_range){page_down(event->hint.start), page_up(event->hint.end)};
}

void handle_count(struct tracked_space *space, struct tracked_thread *thread,
		  const struct count_event *event, uint32_t stack)
{
	const struct resolver_sink *sink = &space->resolver->sink;
	enum page_kind kind = counter_kind(event->counter);
	enum count_cause cause = event->head.cause;
	/* While the baseline is open, any of its pages would match an unaudited amount. */
	bool may_attribute = space->unknown_owner != STACK_BEFORE_TRACING;

	if (cause == COUNT_CALL && thread && thread->call.name != CALL_NONE) {
		handle_call_amount(thread, event->counter, event->pages);
	} else if (event->counter == COUNTER_SWAP) {
		emit_swap(space, event->pages);
	} else if (may_attribute && cause == COUNT_OWN) {
		add_unaudited(space, kind, event->pages, (struct actor){stack, event->head.tid},
			      hint_of(event));
	} else if (may_attribute && cause == COUNT_FOREIGN) {
		add_unaudited(space, kind, event->pages,
			      (struct actor){.stack = sink->actor(sink->context, event->actor)},
			      (struct va_range){0});
	} else {
		add_unexplained(space, kind, event->pages);
	}
	if (event->counter == COUNTER_SWAP && event->pages > 0)
		note_swap_out(space, KIND_ANON);
	else if (event->counter == COUNTER_SHMEM && (event->head.flags & COUNT_RECLAIMED))
		note_swap_out(space, KIND_SHMEM);
}

static void note_loss(struct tracked_space *space)
{
	emit_child_start(space);
	if (space->unknown_owner != STACK_BEFORE_TRACING)
		set_unknown_owner(space, STACK_LOST);
}

/* What falls goes first. */
static void emit_unsent(struct tracked_space *space, const int64_t pages[COUNTER_COUNT])
{
	emit_swap(space, MIN(pages[COUNTER_SWAP], 0));
	emit_unexplained(space, (int64_t[KIND_COUNT]){[KIND_ANON] = pages[COUNTER_ANON],
						      [KIND_FILE] = pages[COUNTER_FILE],
						      [KIND_SHMEM] = pages[COUNTER_SHMEM]});
	emit_swap(space, MAX(pages[COUNTER_SWAP], 0));
}

/* Takes the counts to where the RSS was highest during the loss, and then to where they ended. */
void handle_unsent(struct tracked_space *space, const struct unsent_event *event)
{
	const struct unsent_amounts *amounts = &event->amounts;
	int64_t up[COUNTER_COUNT], down[COUNTER_COUNT];

	for (uint32_t counter = 0; counter < COUNTER_COUNT; counter++) {
		up[counter] = (int64_t)amounts->pages[counter] + amounts->fall[counter];
		down[counter] = -(int64_t)amounts->fall[counter];
	}
	note_loss(space);
	if (event->head.flags & UNSENT_SAMPLES)
		note_lost_samples(space);
	emit_deferred(space);
	emit_unsent(space, up);
	emit_unsent(space, down);
}

void handle_recount(struct tracked_space *space, const struct recount_event *event)
{
	if (event->head.flags & RECOUNT_AFTER_LOSS) {
		note_loss(space);
		while (space->busy)
			abandon_call(space->busy);
		space->audit.wants_whole = true;
		space->audit.covered = 0;
		space->audit.failures = 0;
		check_later(space);
	}
	for (uint32_t counter = 0; counter < COUNTER_COUNT; counter++) {
		if (counter == COUNTER_SWAP)
			emit_swap(space, event->unseen[counter]);
		else
			add_unexplained(space, counter_kind(counter), event->unseen[counter]);
	}
}
