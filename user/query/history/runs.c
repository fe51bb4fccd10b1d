#include "query/history/runs.h"

#include "containers/id_table.h"
#include "query/stacks/site_stacks.h"
#include "text/units.h"

/* A pause this long ends a run, and so does this number of later entries. */
#define MAX_PAUSE NS_PER_SECOND
#define MAX_WAITING 4096

struct run {
	struct history_entry entry;
	uint32_t site;	/* the stack, cut off below its call site */
	uint64_t epoch; /* its thread's, when it began */
};

struct run_folder {
	struct trace *trace;
	bool strict;
	history_visitor *visit;
	void *context;
	GQueue waiting;	    /* of struct run */
	GHashTable *open;   /* the set of those that may still grow */
	GHashTable *epochs; /* by tid: rises with each entry that ends the thread's runs */
	struct site_stacks *sites;
};

static bool is_foldable(const struct change *change)
{
	return change->type == CHANGE_FILL || change->type == CHANGE_DROP ||
	       change->type == CHANGE_UNPLACED ||
	       (change->type == CHANGE_MAP && change->region.flags & REGION_GROWS_DOWN);
}

/* It takes in all that a trace can vary freely, or the waiting runs could all collide. */
static guint hash_run(const void *pointer)
{
	const struct run *run = pointer;
	const struct history_entry *entry = &run->entry;
	const uint64_t parts[] = {
		run->site,
		run->epoch,
		(uintptr_t)entry->identity,
		(uintptr_t)entry->region,
		entry->change.tid,
		entry->change.flags | PAGES_WRITTEN,
	};
	guint hash = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
		hash = id_hash(((uint64_t)hash << 32) + parts[i]);
	return hash;
}

static gboolean are_one_run(const void *first, const void *second)
{
	const struct run *one = first, *other = second;
	const struct change *a = &one->entry.change, *b = &other->entry.change;

	return one->site == other->site && one->epoch == other->epoch &&
	       one->entry.identity == other->entry.identity &&
	       one->entry.region == other->entry.region &&
	       one->entry.impact.effects == other->entry.impact.effects && a->type == b->type &&
	       a->tid == b->tid && a->kind == b->kind &&
	       (a->flags | PAGES_WRITTEN) == (b->flags | PAGES_WRITTEN) &&
	       (one->entry.bytes < 0) == (other->entry.bytes < 0);
}

struct run_folder *run_folder_create(struct trace *trace, bool strict, history_visitor *visit,
				     void *context)
{
	struct run_folder *folder = g_new(struct run_folder, 1);

	*folder = (struct run_folder){
		.trace = trace,
		.strict = strict,
		.visit = visit,
		.context = context,
		.open = g_hash_table_new(hash_run, are_one_run),
		.epochs = id_table_create(NULL),
		.sites = site_stacks_create(trace),
	};
	return folder;
}

void run_folder_destroy(struct run_folder *folder)
{
	if (!folder)
		return;
	g_queue_clear_full(&folder->waiting, g_free);
	g_hash_table_unref(folder->open);
	g_hash_table_unref(folder->epochs);
	site_stacks_destroy(folder->sites);
	g_free(folder);
}

/* A parent's id is always the lower one. */
static uint32_t common_start(struct trace *trace, uint32_t one, uint32_t other)
{
	while (one != other) {
		uint32_t *deeper = one > other ? &one : &other;

		*deeper = trace_stack(trace, *deeper).parent;
	}
	return one;
}

static void extend(struct trace *trace, struct history_entry *run,
		   const struct history_entry *entry)
{
	run->change.start = MIN(run->change.start, entry->change.start);
	run->change.end = MAX(run->change.end, entry->change.end);
	run->change.stack = common_start(trace, run->change.stack, entry->change.stack);
	run->last_time = entry->last_time;
	run->impact.rss_change += entry->impact.rss_change;
	run->bytes += entry->bytes;
}

static void pass_on_first(struct run_folder *folder)
{
	g_autofree struct run *run = g_queue_pop_head(&folder->waiting);

	if (g_hash_table_lookup(folder->open, run) == run)
		g_hash_table_remove(folder->open, run);
	folder->visit(folder->context, &run->entry);
}

static bool fold(struct run_folder *folder, const struct run *next)
{
	struct run *run = g_hash_table_lookup(folder->open, next);
	int64_t bytes;

	if (!run || next->entry.change.time - run->entry.last_time >= MAX_PAUSE ||
	    __builtin_add_overflow(run->entry.bytes, next->entry.bytes, &bytes) ||
	    (folder->strict && run != g_queue_peek_tail(&folder->waiting)))
		return false;
	extend(folder->trace, &run->entry, &next->entry);
	return true;
}

void run_folder_add(struct run_folder *folder, const struct history_entry *entry)
{
	const struct change *change = &entry->change;
	void *tid = id_key(change->tid);
	struct run next = {.entry = *entry,
			   .epoch = GPOINTER_TO_SIZE(g_hash_table_lookup(folder->epochs, tid))};
	struct run *kept;

	if (is_foldable(change)) {
		next.site = site_stack(folder->sites, change->stack);
		if (fold(folder, &next))
			return;
	} else if (change->type == CHANGE_MARK) {
		run_folder_flush(folder);
	} else {
		g_hash_table_insert(folder->epochs, tid, id_key(next.epoch + 1));
	}
	kept = g_memdup2(&next, sizeof(next));
	g_queue_push_tail(&folder->waiting, kept);
	if (is_foldable(change))
		g_hash_table_add(folder->open, kept);
	if (folder->waiting.length > MAX_WAITING)
		pass_on_first(folder);
}

void run_folder_flush(struct run_folder *folder)
{
	while (folder->waiting.length)
		pass_on_first(folder);
	g_hash_table_remove_all(folder->epochs);
}
