#include "resolve/journal.h"

/* Changes further apart than this are not joined, so it is the trace's resolution in time. */
#define JOIN_TIME NS_PER_MS
/* Enough for a few threads to grow a run each. */
#define JOIN_DEPTH 8
/* With the file's own flushes, a killed recorder must lose under a second. */
#define HOLD_TIME (300 * NS_PER_MS)
#define MAX_ENTRIES 200000

struct journal_entry {
	GList link;
	uint64_t time;
	struct journal_entry **handle; /* while held */
	struct change change;
};

struct journal {
	const struct resolver_sink *sink;
	GQueue entries;
	uint64_t now;
	uint64_t ready_time; /* 0 until CHANGE_READY is passed on */
};

struct journal *journal_create(const struct resolver_sink *sink)
{
	struct journal *journal = g_new0(struct journal, 1);

	journal->sink = sink;
	return journal;
}

void journal_destroy(struct journal *journal)
{
	GList *link;

	if (!journal)
		return;
	while ((link = g_queue_pop_head_link(&journal->entries))) {
		journal_let_go(link->data);
		g_free(link->data);
	}
	g_free(journal);
}

void journal_advance(struct journal *journal, uint64_t time)
{
	journal->now = MAX(journal->now, time);
}

uint64_t journal_now(const struct journal *journal)
{
	return journal->now;
}

void journal_let_go(struct journal_entry *held)
{
	if (held && held->handle) {
		*held->handle = NULL;
		held->handle = NULL;
	}
}

static bool is_amount(const struct change *change)
{
	return change->type == CHANGE_UNPLACED || change->type == CHANGE_SWAP;
}

static void pass_on_first(struct journal *journal)
{
	struct journal_entry *entry = g_queue_pop_head_link(&journal->entries)->data;
	struct change *change = &entry->change;

	journal_let_go(entry);
	if (change->type == CHANGE_READY)
		journal->ready_time = entry->time;
	change->time = journal->ready_time ? entry->time - journal->ready_time : 0;
	if (!is_amount(change) || change->amount.pages)
		journal->sink->change(journal->sink->context, change);
	g_free(entry);
}

static bool first_is_held(const struct journal *journal)
{
	const struct journal_entry *first = journal->entries.head->data;

	return first->handle && journal->now - first->time < HOLD_TIME &&
	       journal->entries.length < MAX_ENTRIES;
}

void journal_flush(struct journal *journal, bool all)
{
	while (journal->entries.head && (all || !first_is_held(journal)))
		pass_on_first(journal);
}

static struct journal_entry *create_entry(const struct change *change, uint64_t time)
{
	struct journal_entry *entry = g_new(struct journal_entry, 1);

	entry->link = (GList){.data = entry};
	entry->time = time;
	entry->handle = NULL;
	entry->change = *change;
	return entry;
}

static struct journal_entry *append(struct journal *journal, const struct change *change)
{
	struct journal_entry *entry = create_entry(change, journal->now);

	while (journal->entries.length > JOIN_DEPTH && !first_is_held(journal))
		pass_on_first(journal);
	g_queue_push_tail_link(&journal->entries, &entry->link);
	return entry;
}

static bool is_about_pages(const struct change *change)
{
	return change->type == CHANGE_FILL || change->type == CHANGE_DROP ||
	       change->type == CHANGE_FLAG;
}

static bool join_pages(struct change *earlier, const struct change *change)
{
	if (earlier->type != change->type || earlier->space != change->space ||
	    earlier->stack != change->stack || earlier->tid != change->tid ||
	    earlier->kind != change->kind || earlier->flags != change->flags)
		return false;
	if (earlier->end == change->start)
		earlier->end = change->end;
	else if (earlier->start == change->end)
		earlier->start = change->start;
	else
		return false;
	return true;
}

static bool join(struct change *earlier, const struct change *change)
{
	if (change->type != CHANGE_SWAP)
		return is_about_pages(change) && join_pages(earlier, change);
	if (earlier->type != CHANGE_SWAP || earlier->space != change->space)
		return false;
	earlier->amount.pages += change->amount.pages;
	return true;
}

/* Whether swapping the two leaves every peak, every mark and every owner as it is. */
static bool commute(const struct change *earlier, const struct change *change)
{
	if (is_amount(earlier) || is_amount(change))
		return is_amount(earlier) && is_amount(change) &&
		       (earlier->type == CHANGE_SWAP || change->type == CHANGE_SWAP ||
			(earlier->amount.pages < 0) == (change->amount.pages < 0));
	return earlier->type == change->type && is_about_pages(change) &&
	       (earlier->space != change->space || earlier->end <= change->start ||
		change->end <= earlier->start);
}

static bool is_recent(const struct journal *journal, const GList *link)
{
	return link && journal->now - ((struct journal_entry *)link->data)->time < JOIN_TIME;
}

void journal_add(struct journal *journal, const struct change *change)
{
	GList *link = journal->entries.tail;

	for (int depth = 0; depth < JOIN_DEPTH && is_recent(journal, link); depth++) {
		struct journal_entry *entry = link->data;

		if (join(&entry->change, change))
			return;
		if (!commute(&entry->change, change))
			break;
		link = link->prev;
	}
	append(journal, change);
}

void journal_hold(struct journal *journal, const struct change *change,
		  struct journal_entry **handle)
{
	*handle = append(journal, change);
	(*handle)->handle = handle;
}

bool journal_extend(struct journal *journal, struct journal_entry *held, int64_t pages)
{
	GList *link = journal->entries.tail;

	for (int depth = 0; depth < JOIN_DEPTH && is_recent(journal, link); depth++) {
		struct journal_entry *entry = link->data;

		if (entry == held) {
			held->change.amount.pages += pages;
			return true;
		}
		if (!commute(&entry->change, &held->change))
			break;
		link = link->prev;
	}
	return false;
}

void journal_replace(struct journal *journal, struct journal_entry *held, int64_t pages,
		     const struct change *change)
{
	struct journal_entry *before = held->link.prev ? held->link.prev->data : NULL;

	held->change.amount.pages -= pages;
	if (before && before->time == held->time && join(&before->change, change))
		return;
	g_queue_insert_before_link(&journal->entries, &held->link,
				   &create_entry(change, held->time)->link);
}
