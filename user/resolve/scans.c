/* Comparing the pages that a scan saw with the ledger's. */
#include "resolve/handlers.h"

/* A fault is counted just before its page is mapped, so for this long its page may look absent. */
#define FAULT_TIME (5 * NS_PER_MS)
/* For this long after a page went to swap, others may be on their way. */
#define SWAP_OUT_TIME (1000 * NS_PER_MS)

/* What the scan says of one page. */
struct page_state {
	bool resident, dirty, migrating, swapped;
	enum page_kind kind;
};

struct comparison {
	struct tracked_space *space;
	const struct pages_event *event;
	struct tracked_thread *scanner; /* the thread in whose hook the scan ran, or NULL */
	struct tracked_thread *author;	/* the scanner, if the scan belongs to its fault or call */
	bool may_gain, may_lose, if_expected;
	uint32_t flags;
};

static uint64_t dirty_bits(const struct page_bits *bits)
{
	return bits->dirty & ~bits->anon;
}

/* Starts `run` at its end, and lets it reach as far as the scan says the same. */
static struct page_state next_page_state(const struct pages_event *event, struct va_range *run)
{
	uint64_t index = (run->end - event->start) / PAGE_BYTES, word = index / BITS_PER_WORD;
	uint64_t bit = UINT64_C(1) << (index % BITS_PER_WORD), differ = 0;
	const struct page_bits *bits = &event->bits[word];
	bool anon = bits->anon & bit;
	struct page_state seen = {.resident = bits->resident & bit,
				  .dirty = dirty_bits(bits) & bit,
				  .migrating = bits->moving & bit,
				  .swapped = bits->swapped & bit,
				  .kind = anon ? KIND_ANON : counter_kind(event->file_counter)};

	for (; !differ && word < G_N_ELEMENTS(event->bits); word++, bits++, bit = 1)
		differ = -bit & ((bits->resident ^ -(uint64_t)seen.resident) |
				 (bits->anon ^ -(uint64_t)anon) |
				 (dirty_bits(bits) ^ -(uint64_t)seen.dirty) |
				 (bits->moving ^ -(uint64_t)seen.migrating) |
				 (bits->swapped ^ -(uint64_t)seen.swapped));
	index = differ ? (word - 1) * BITS_PER_WORD + __builtin_ctzll(differ) : 0;
	*run = (struct va_range){
		run->end, differ ? MIN(event->start + index * PAGE_BYTES, event->end) : event->end};
	return seen;
}

/* The first fault in the range that may still be under way, or an empty range at its end. */
static struct va_range next_open_fault(const struct comparison *comparison, struct va_range range)
{
	GPtrArray *threads = comparison->space->threads;
	struct va_range first = {range.end, range.end};

	for (guint i = 0; i < threads->len; i++) {
		const struct tracked_thread *thread = threads->pdata[i];

		if (thread != comparison->scanner && ranges_overlap(thread->fault, range) &&
		    thread->fault_time + FAULT_TIME > comparison->event->head.time &&
		    thread->fault.start < first.start)
			first = thread->fault;
	}
	return first;
}

static void note_skipped(const struct comparison *comparison)
{
	comparison->space->audit.skipped |= comparison->event->head.cause == SCAN_AUDIT;
}

/* Whether another thread is about to show pages of this kind as its own. */
static bool others_have_unscanned(const struct comparison *comparison, enum page_kind kind)
{
	for (struct tracked_thread *other = comparison->space->busy; other;
	     other = other->next_busy)
		if (other != comparison->author && other->unscanned[kind].pages > 0)
			return true;
	return false;
}

/* Whether pages that are new here may be another thread's, which will say so. */
static bool may_be_anothers(const struct comparison *comparison, uint64_t address,
			    enum page_kind kind)
{
	return others_have_unscanned(comparison, kind) ||
	       (!comparison->author && comparison->space->busy &&
		!region_map_find(comparison->space->state->regions, address));
}

static void reconcile_gone(struct tracked_space *space, struct found_pages found)
{
	reconcile_absent(space, found);
	emit_freed_in_swap(space, found.range, KIND_SHMEM, found.flags, unknown_actor(space));
}

/* For pages that the scan saw in swap, or not at all. */
static void reconcile_missing(const struct comparison *comparison, struct va_range range,
			      struct page_state seen)
{
	struct found_pages found = {.kind = seen.kind,
				    .flags = comparison->flags,
				    .thread = comparison->author,
				    .if_expected = comparison->if_expected};
	bool is_sure = seen.swapped ? !(comparison->event->head.flags & SCAN_UNSURE) &&
					      !may_be_anothers(comparison, range.start, seen.kind)
				    : comparison->may_lose;

	if (!is_sure ||
	    is_contested(comparison->space, comparison->scanner, range, comparison->author)) {
		note_skipped(comparison);
		return;
	}
	while (range.start < range.end) {
		struct va_range open = next_open_fault(comparison, range);

		found.range = (struct va_range){range.start, open.start};
		if (seen.swapped)
			reconcile_in_swap(comparison->space, found);
		else
			reconcile_gone(comparison->space, found);
		if (open.start < open.end)
			note_skipped(comparison);
		range.start = open.end;
	}
}

/*
 * A page on its way to swap or back is nowhere for a moment. If it may be `travelling`, it takes
 * two audits to end it, since its owner would be lost for good.
 */
static void reconcile_vanished(const struct comparison *comparison, struct va_range range,
			       bool travelling)
{
	bool doubts = travelling && comparison->event->head.cause == SCAN_AUDIT;

	for (struct va_range part = range; part.start < range.end;
	     part = (struct va_range){part.end, range.end}) {
		if (!doubts || has_vanished_before(comparison->space, &part))
			reconcile_missing(comparison, part, (struct page_state){0});
		else
			note_skipped(comparison);
	}
}

static void compare_empty_run(const struct comparison *comparison, struct va_range range)
{
	const struct tracked_space *space = comparison->space;
	/* A thread that scans has ended its own reclaim. */
	uint64_t last_out = comparison->scanner && comparison->scanner->tid == space->swap.reclaimer
				    ? space->swap.last_by_others
				    : space->swap.last_out;
	bool swaps = last_out && last_out + SWAP_OUT_TIME > comparison->event->head.time;
	struct holding known = {.end = range.start};

	while (space_next_swapped(space->state, known.end, range.end, &known))
		reconcile_vanished(comparison, range_of(&known), !comparison->scanner);
	known.end = range.start;
	while (space_next_resident(space->state, known.end, range.end, &known))
		reconcile_vanished(comparison, range_of(&known),
				   swaps && known.owner.kind != KIND_FILE);
}

/* `known` is the kind of the pages that are there now, or KIND_COUNT. */
static void reconcile_present(const struct comparison *comparison, struct va_range range,
			      struct page_state seen, enum page_kind known)
{
	struct found_pages found = {.direction = GAINS,
				    .range = range,
				    .kind = seen.kind,
				    .flags = comparison->flags | (seen.dirty ? PAGES_WRITTEN : 0),
				    .thread = comparison->author,
				    .if_expected = comparison->if_expected};
	struct tracked_space *space = comparison->space;

	if (!comparison->may_gain || range.start == range.end)
		return;
	/* A fault takes all that is new around it, since no other scan need pass there again. */
	if (comparison->event->head.cause != SCAN_FAULT &&
	    may_be_anothers(comparison, range.start, seen.kind)) {
		int64_t own = found.thread ? MAX(found.thread->unscanned[seen.kind].pages, 0) : 0;

		found.range.end = MIN(range.end, range.start + own * PAGE_BYTES);
		note_skipped(comparison);
	}
	if (comparison->event->head.flags & SCAN_HUGE)
		found.flags |= PAGES_HUGE;
	if (known != KIND_COUNT && found.if_expected) {
		/* A copy, or a new mapping's page: wait for both the loss and the gain. */
		if (!has_unaudited(space, known, LOSSES) || !has_unaudited(space, seen.kind, GAINS))
			return;
		found.if_expected = false;
	}
	if (known != KIND_COUNT) {
		reconcile(space, &(struct found_pages){.direction = LOSSES,
						       .range = found.range,
						       .kind = known,
						       .thread = found.thread,
						       .replaced = true});
		found.flags |= seen.kind == KIND_ANON ? PAGES_COPIED : 0;
	}
	reconcile(space, &found);
}

/* The scan says the same of all the pages in `range`. */
static void compare_resident_run(const struct comparison *comparison, struct va_range range,
				 struct page_state seen)
{
	struct holding known;

	for (; space_next_resident(comparison->space->state, range.start, range.end, &known);
	     range.start = known.end) {
		struct va_range both = {known.start, known.end};

		reconcile_present(comparison, (struct va_range){range.start, known.start}, seen,
				  KIND_COUNT);
		if (known.owner.kind != seen.kind &&
		    next_open_fault(comparison, both).start == both.end)
			reconcile_present(comparison, both, seen, known.owner.kind);
		else if (known.owner.kind == seen.kind && seen.dirty &&
			 !(known.owner.flags & PAGES_WRITTEN))
			emit_range(comparison->space, CHANGE_FLAG, both, PAGES_WRITTEN,
				   (struct actor){0});
	}
	reconcile_present(comparison, range, seen, KIND_COUNT);
}

void handle_pages(struct tracked_space *space, struct tracked_thread *thread,
		  const struct pages_event *event)
{
	enum scan_cause cause = event->head.cause;
	bool own = cause == SCAN_FAULT || cause == SCAN_CALL;
	struct comparison comparison = {
		.space = space,
		.event = event,
		.scanner = thread,
		.author = own ? thread : NULL,
		/* What its own call did not do is other threads' work, and they will say so. */
		.may_gain = cause != SCAN_CALL || (thread && thread->call.gained),
		.may_lose = !(event->head.flags & SCAN_UNSURE) && cause != SCAN_FAULT &&
			    (cause != SCAN_CALL || (thread && thread->call.lost)),
		/* An audit that runs beside a thread sees pages ahead of their events. */
		.if_expected = cause == SCAN_AUDIT && !(thread && space->threads->len == 1) &&
			       !space->audit.wants_whole && !has_unexplained(space),
		.flags = cause == SCAN_AUDIT ? PAGES_AUDITED : 0};

	space->swap.tables += cause == SCAN_AUDIT;
	for (struct va_range run = {.end = event->start}; run.end < event->end;) {
		struct page_state seen = next_page_state(event, &run);

		if (seen.resident || seen.swapped)
			note_not_vanished(space, run);
		if (seen.resident)
			compare_resident_run(&comparison, run, seen);
		else if (seen.migrating || cause == SCAN_FAULT)
			continue;
		else if (seen.swapped)
			reconcile_missing(&comparison, run, seen);
		else
			compare_empty_run(&comparison, run);
	}
	if (thread && (event->head.flags & SCAN_LAST) && thread->call.name == CALL_NONE)
		close_unscanned(thread, true, (struct va_range){event->start, event->end});
}
