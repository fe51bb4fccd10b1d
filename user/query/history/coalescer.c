#include "query/history/coalescer.h"

#include "containers/id_table.h"
#include "query/stacks/frames.h"
#include "text/units.h"

/* A pause this long ends a run, and so does this number of later entries. */
#define MAX_PAUSE NS_PER_SECOND
#define MAX_WAITING 4096

struct entry_run {
	struct history_entry entry;
	uint32_t site;	     /* the stack, cut off below its call site */
	uint64_t generation; /* its thread's, when it began */
};

struct coalescer {
	const struct trace *trace;
	bool strict;
	history_visitor *visit;
	void *context;
	GQueue waiting;		 /* of struct entry_run */
	GHashTable *open;	 /* the set of those that may still grow */
	GHashTable *generations; /* by tid: rises with each entry that ends the thread's runs */
	uint32_t sites[];	 /* by stack; 0 until it is needed */
};

static bool is_foldable(const struct change *change)
{
	return change->type == CHANGE_FILL || change->type == CHANGE_DROP ||
	       change->type == CHANGE_UNPLACED || change->type == CHANGE_IN_SWAP ||
	       (change->type == CHANGE_MAP && change->region.flags & REGION_GROWS_DOWN);
}

/* It takes in all that a trace can vary freely, or the waiting runs could all collide. */
static guint hash_run(const void *pointer)
{
	const struct entry_run *run = pointer;
	const struct history_entry *entry = &run->entry;
	const uint64_t parts[] = {
		run->site,
		run->generation,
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
	const struct entry_run *one = first, *other = second;
	const struct change *a = &one->entry.change, *b = &other->entry.change;

	return one->site == other->site && one->generation == other->generation &&
	       one->entry.identity == other->entry.identity &&
	       one->entry.region == other->entry.region &&
	       one->entry.impact.effects == other->entry.impact.effects && a->type == b->type &&
	       a->tid == b->tid && a->kind == b->kind &&
	       (a->flags | PAGES_WRITTEN) == (b->flags | PAGES_WRITTEN) &&
	       !one->entry.impact.rss_change == !other->entry.impact.rss_change &&
	       (one->entry.bytes < 0) == (other->entry.bytes < 0);
}

static void destroy(void *pointer)
{
	struct coalescer *coalescer = pointer;

	g_queue_clear_full(&coalescer->waiting, g_free);
	g_hash_table_unref(coalescer->open);
	g_free(coalescer);
}

struct coalescer *coalescer_create(struct replay *replay, bool strict, history_visitor *visit,
				   void *context)
{
	const struct trace *trace = replay_trace(replay);
	struct coalescer *coalescer =
		g_malloc0(sizeof(*coalescer) + trace_stack_limit(trace) * sizeof(uint32_t));

	*coalescer = (struct coalescer){
		.trace = trace,
		.strict = strict,
		.visit = visit,
		.context = context,
		.open = g_hash_table_new(hash_run, are_one_run),
		.generations = replay_id_table(replay, NULL),
	};
	return replay_keep(replay, coalescer, destroy);
}

/* Cuts a stack off below its call site, since one memset() faults at several instructions. */
static uint32_t site_of(struct coalescer *coalescer, uint32_t stack)
{
	uint32_t *site = &coalescer->sites[stack];
	g_autoptr(GArray) frames = NULL;

	if (*site || stack == STACK_NONE)
		return *site;
	frames = frames_of(coalescer->trace, stack, NULL);
	return *site = g_array_index(frames, struct frame, frames_call_site(frames)).stack;
}

/* A parent's id is always the lower one. */
static uint32_t common_start(const struct trace *trace, uint32_t one, uint32_t other)
{
	while (one != other) {
		uint32_t *deeper = one > other ? &one : &other;

		*deeper = trace_stack(trace, *deeper).parent;
	}
	return one;
}

static void extend(const struct trace *trace, struct history_entry *run,
		   const struct history_entry *entry)
{
	run->change.start = MIN(run->change.start, entry->change.start);
	run->change.end = MAX(run->change.end, entry->change.end);
	run->change.stack = common_start(trace, run->change.stack, entry->change.stack);
	run->last_time = entry->last_time;
	run->impact.rss_change += entry->impact.rss_change;
	run->bytes += entry->bytes;
}

static void pass_on_first(struct coalescer *coalescer)
{
	g_autofree struct entry_run *run = g_queue_pop_head(&coalescer->waiting);

	if (g_hash_table_lookup(coalescer->open, run) == run)
		g_hash_table_remove(coalescer->open, run);
	coalescer->visit(coalescer->context, &run->entry);
}

static bool fold(struct coalescer *coalescer, const struct entry_run *next)
{
	struct entry_run *run = g_hash_table_lookup(coalescer->open, next);
	int64_t bytes;

	if (!run || next->entry.change.time - run->entry.last_time >= MAX_PAUSE ||
	    __builtin_add_overflow(run->entry.bytes, next->entry.bytes, &bytes) ||
	    (coalescer->strict && run != g_queue_peek_tail(&coalescer->waiting)))
		return false;
	extend(coalescer->trace, &run->entry, &next->entry);
	return true;
}

void coalescer_add(struct coalescer *coalescer, const struct history_entry *entry)
{
	const struct change *change = &entry->change;
	void *tid = id_key(change->tid);
	struct entry_run next = {
		.entry = *entry,
		.generation = GPOINTER_TO_SIZE(g_hash_table_lookup(coalescer->generations, tid))};
	struct entry_run *kept;

	if (is_foldable(change)) {
		next.site = site_of(coalescer, change->stack);
		if (fold(coalescer, &next))
			return;
	} else if (change->type == CHANGE_MARK) {
		coalescer_flush(coalescer);
	} else {
		g_hash_table_insert(coalescer->generations, tid, id_key(next.generation + 1));
	}
	kept = g_memdup2(&next, sizeof(next));
	g_queue_push_tail(&coalescer->waiting, kept);
	if (is_foldable(change))
		g_hash_table_add(coalescer->open, kept);
	if (coalescer->waiting.length > MAX_WAITING)
		pass_on_first(coalescer);
}

void coalescer_flush(struct coalescer *coalescer)
{
	while (coalescer->waiting.length)
		pass_on_first(coalescer);
	g_hash_table_remove_all(coalescer->generations);
}
