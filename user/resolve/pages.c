/* Holding the pages that a scan saw against the pages that we know. */
#include "resolve/handlers.h"

/* A fault is counted just before its page is mapped, so for this long its page may look absent. */
#define FAULT_TIME (5 * NS_PER_MS)

/* What the scan says of one page. */
struct sighting {
	bool resident, dirty, no_verdict;
	enum page_kind kind;
};

struct comparison {
	struct space *space;
	const struct pages_event *event;
	struct thread *scanner; /* the thread in whose hook the scan ran, or NULL */
	struct thread *payer;	/* the scanner, if the scan belongs to its fault or call */
	bool may_gain, may_lose, if_expected;
	uint32_t flags;
};

static struct sighting sighting_at(const struct pages_event *event, uint64_t address)
{
	uint64_t index = (address - event->start) / PAGE_BYTES;
	const struct page_bits *bits = &event->bits[index / BITS_PER_WORD];
	uint64_t bit = UINT64_C(1) << (index % BITS_PER_WORD);

	return (struct sighting){.resident = bits->resident & bit,
				 .dirty = (bits->dirty & bit) && !(bits->anon & bit),
				 .no_verdict = bits->moving & bit,
				 .kind = bits->anon & bit ? KIND_ANON
							  : counter_kind(event->file_counter)};
}

static bool same_sighting(struct sighting a, struct sighting b)
{
	return a.resident == b.resident && a.dirty == b.dirty && a.no_verdict == b.no_verdict &&
	       a.kind == b.kind;
}

/* The first fault in the range that may still be under way, or an empty range at its end. */
static struct range next_open_fault(const struct comparison *comparison, struct range range)
{
	GPtrArray *threads = comparison->space->threads;
	struct range first = {range.end, range.end};

	for (guint i = 0; i < threads->len; i++) {
		const struct thread *thread = threads->pdata[i];

		if (thread != comparison->scanner && ranges_overlap(thread->fault, range) &&
		    thread->fault_time + FAULT_TIME > comparison->event->head.time &&
		    thread->fault.start < first.start)
			first = thread->fault;
	}
	return first;
}

static void put_off(const struct comparison *comparison)
{
	comparison->space->audit.put_off |= comparison->event->head.cause == SCAN_AUDIT;
}

static void lose(const struct comparison *comparison, struct range range)
{
	if (!comparison->may_lose ||
	    is_contested(comparison->space, comparison->scanner, range, comparison->payer)) {
		put_off(comparison);
		return;
	}
	while (range.start < range.end) {
		struct range open = next_open_fault(comparison, range);

		account_absent(comparison->space,
			       (struct finding){.range = {range.start, open.start},
						.flags = comparison->flags,
						.thread = comparison->payer,
						.if_expected = comparison->if_expected});
		if (open.start < open.end)
			put_off(comparison);
		range.start = open.end;
	}
}

/* Whether another thread is about to show pages of this kind as its own. */
static bool others_have_credit(const struct comparison *comparison, enum page_kind kind)
{
	GPtrArray *busy = comparison->space->busy_threads;

	for (guint i = 0; i < busy->len; i++) {
		const struct thread *thread = busy->pdata[i];

		if (thread != comparison->payer && thread->credit[kind].pages > 0)
			return true;
	}
	return false;
}

static bool is_new_mapping(const struct comparison *comparison, uint64_t address)
{
	return !comparison->payer && comparison->space->busy_threads->len &&
	       !region_map_find(comparison->space->regions, address);
}

static void gain(const struct comparison *comparison, struct range range, struct sighting seen,
		 uint32_t tag)
{
	struct finding finding = {.range = range,
				  .kind = seen.kind,
				  .flags = comparison->flags | (seen.dirty ? PAGES_WRITTEN : 0),
				  .thread = comparison->payer,
				  .if_expected = comparison->if_expected};
	struct space *space = comparison->space;

	/* A fault takes all that is new around it, since no other scan need pass there again. */
	if (comparison->event->head.cause != SCAN_FAULT &&
	    (others_have_credit(comparison, seen.kind) ||
	     is_new_mapping(comparison, range.start))) {
		int64_t own = finding.thread ? MAX(finding.thread->credit[seen.kind].pages, 0) : 0;

		finding.range.end = MIN(range.end, range.start + own * PAGE_BYTES);
		put_off(comparison);
	}
	if (comparison->event->head.flags & SCAN_HUGE)
		finding.flags |= PAGES_HUGE;
	if (tag && finding.if_expected) {
		/* A copy, or a page of a new mapping: its claims say so on both sides, or not yet.
		 */
		if (!has_claims(space, tag_kind(tag), LOSSES) ||
		    !has_claims(space, seen.kind, GAINS))
			return;
		finding.if_expected = false;
	}
	if (tag) {
		account_loss(space, &(struct finding){.range = finding.range,
						      .kind = tag_kind(tag),
						      .thread = finding.thread,
						      .replaced = true});
		finding.flags |= seen.kind == KIND_ANON ? PAGES_COPIED : 0;
	}
	account_gain(space, &finding);
}

static void compare_run(const struct comparison *comparison, struct range range,
			struct sighting seen, uint32_t tag)
{
	struct space *space = comparison->space;

	if (seen.no_verdict)
		return;
	if (!seen.resident) {
		if (tag)
			lose(comparison, range);
	} else if (tag && tag_kind(tag) == seen.kind) {
		if (!seen.dirty || (tag & TAG_WRITTEN))
			return;
		page_map_set(space->pages, range.start, range.end, tag | TAG_WRITTEN);
		space_emit(space, &(struct change){.type = CHANGE_FLAG,
						   .flags = PAGES_WRITTEN,
						   .start = range.start,
						   .end = range.end});
	} else if (comparison->may_gain &&
		   (!tag || next_open_fault(comparison, range).start == range.end)) {
		gain(comparison, range, seen, tag);
	}
}

static void compare_table(const struct comparison *comparison)
{
	const struct pages_event *event = comparison->event;
	const struct page_map *pages = comparison->space->pages;

	for (struct range run = {.end = event->start}; run.end < event->end;) {
		struct sighting seen = sighting_at(event, run.end);
		uint32_t tag = page_map_get(pages, run.end);

		run.start = run.end;
		do
			run.end += PAGE_BYTES;
		while (run.end < event->end && page_map_get(pages, run.end) == tag &&
		       same_sighting(sighting_at(event, run.end), seen));
		compare_run(comparison, run, seen, tag);
	}
}

static bool shows_nothing(const struct pages_event *event)
{
	for (size_t i = 0; i < G_N_ELEMENTS(event->bits); i++)
		if (event->bits[i].resident || event->bits[i].moving)
			return false;
	return true;
}

void handle_pages(struct space *space, struct thread *thread, const struct pages_event *event)
{
	enum scan_cause cause = event->head.cause;
	bool own = cause == SCAN_FAULT || cause == SCAN_CALL;
	struct comparison comparison = {
		.space = space,
		.event = event,
		.scanner = thread,
		.payer = own ? thread : NULL,
		/* What its own call did not do is other threads' work, and they will say so. */
		.may_gain = cause != SCAN_CALL || (thread && thread->call.gained),
		.may_lose = !(event->head.flags & SCAN_UNSURE) && cause != SCAN_FAULT &&
			    (cause != SCAN_CALL || (thread && thread->call.lost)),
		/* An audit that runs beside a thread sees pages ahead of their events. */
		.if_expected = cause == SCAN_AUDIT && !(thread && space->threads->len == 1) &&
			       !space->audit.wants_whole && !has_slack(space),
		.flags = cause == SCAN_AUDIT ? PAGES_AUDITED : 0};
	struct page_run run = {.end = event->start};

	if (!shows_nothing(event))
		compare_table(&comparison);
	else
		while (page_map_next(space->pages, run.end, event->end, &run))
			lose(&comparison, (struct range){run.start, run.end});
	if (thread && (event->head.flags & SCAN_LAST) && thread->call.name == CALL_NONE)
		close_credit(thread, true, (struct range){event->start, event->end});
}
