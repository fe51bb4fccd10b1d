#include "query/history/history.h"

#include "containers/id_table.h"
#include "query/history/calls.h"
#include "query/history/coalescer.h"
#include "query/history/watch.h"
#include "query/stacks/frames.h"
#include "text/call_text.h"

const char *const effect_names[EFFECT_COUNT] = {
	[EFFECT_RELEASED] = "released",
	[EFFECT_UNMAPPED] = "unmapped",
	[EFFECT_MAPPED] = "mapped",
	[EFFECT_INHERITED] = "inherited",
	[EFFECT_MOVED] = "moved",
	[EFFECT_PROTECTED] = "protected",
	[EFFECT_NAMED] = "named",
	[EFFECT_TOUCHED] = "touched",
	[EFFECT_COPIED] = "copied",
	[EFFECT_LAZILY_FREED] = "lazily_freed",
	[EFFECT_SWAPPED_OUT] = "swapped_out",
	[EFFECT_SWAPPED_IN] = "swapped_in",
};

struct history_pass {
	const struct history_query *query;
	const struct selection *selection;
	struct replay *replay;
	struct call_index *calls;
	struct watch *watch; /* NULL without an address */
	struct coalescer *coalescer;
	GHashTable *teardowns; /* by process: the impact of one that came before its exit or exec */
	struct history_entry entry; /* of the change being applied */
	int64_t rss_before;
	uint64_t gap_end;	       /* of the latest gap, or 0 */
	struct history_entry settling; /* the latest settled change, or pair of them */
	history_visitor *visit;
	void *context;
	struct left_out *left_out;
};

static const char *const plain_types[] = {
	[CHANGE_PROCESS_START] = "start",
	[CHANGE_PROCESS_EXEC] = "exec",
	[CHANGE_PROCESS_RENAME] = "rename",
	[CHANGE_PROCESS_EXIT] = "exit",
	[CHANGE_THREAD] = "thread",
	[CHANGE_MAP] = "map",
	[CHANGE_UNMAP] = "unmap",
	[CHANGE_ALTER] = "protect",
	[CHANGE_MOVE] = "move",
	[CHANGE_DROP] = "release",
	[CHANGE_CALL] = "call",
	[CHANGE_MARK] = "mark",
	[CHANGE_OOM] = "oom",
	[CHANGE_CRASH] = "crash",
	[CHANGE_LOSS] = "loss",
	[CHANGE_IN_SWAP] = "in_swap",
};

const char *history_entry_type(const struct change *change)
{
	if (change->type == CHANGE_UNPLACED)
		return change->amount.pages < 0 ? "release" : "fill";
	if (moves_through_swap(change))
		return change->type == CHANGE_FILL ? "swap_in" : "swap_out";
	if (change->type != CHANGE_FILL)
		return change->type < G_N_ELEMENTS(plain_types) ? plain_types[change->type] : NULL;
	if (!change->tid || change->stack == STACK_EXEC ||
	    change->flags & (PAGES_BASELINE | PAGES_AUDITED | PAGES_SETTLED))
		return "fill";
	return change->flags & PAGES_COPIED ? "copy" : "fault";
}

GPtrArray *history_names(void)
{
	static const char *const page_types[] = {"fault", "copy", "fill", "swap_out", "swap_in"};
	GPtrArray *names = g_ptr_array_new();

	for (enum call_name call = CALL_MMAP; call < CALL_COUNT; call++)
		g_ptr_array_add(names, (void *)call_text_name(call));
	for (size_t i = 0; i < G_N_ELEMENTS(page_types); i++)
		g_ptr_array_add(names, (void *)page_types[i]);
	for (size_t i = 0; i < G_N_ELEMENTS(plain_types); i++)
		if (plain_types[i])
			g_ptr_array_add(names, (void *)plain_types[i]);
	return names;
}

/* Whose the change is at this instant; NULL if that is no selected process. */
static const struct trace_identity *selected_identity(const struct history_pass *pass,
						      const struct change *change)
{
	const struct trace_identity *identity;
	const struct space *space;

	if (change->process) {
		identity = replay_identity(pass->replay, change->process);
		return identity && selection_has(pass->selection, identity) ? identity : NULL;
	}
	space = replay_space(pass->replay, change->space);
	return space ? space->identity : NULL;
}

static const char *name_of_region(const struct history_pass *pass, const struct change *change)
{
	const struct space *space = replay_space(pass->replay, change->space);
	const struct region *region = space && change->start < change->end
					      ? region_map_find(space->regions, change->start)
					      : NULL;

	return region ? region_name(replay_trace(pass->replay), region) : NULL;
}

static void add_impact(struct impact *sum, const struct impact *part)
{
	sum->rss_change += part->rss_change;
	sum->effects |= part->effects;
	if (part->effects & 1U << EFFECT_MOVED) {
		sum->moved_from = part->moved_from;
		sum->moved_to = part->moved_to;
	}
	/* A move is a mapping and an unmapping too, which goes without saying. */
	if (sum->effects & 1U << EFFECT_MOVED)
		sum->effects = 1U << EFFECT_MOVED;
}

/* Hands an entry's impact on to the call, exit or exec that it is a part of, if there is one. */
static bool add_to_cause(struct history_pass *pass, struct history_entry *entry, uint64_t position)
{
	const struct change *change = &entry->change;
	struct impact *call = call_index_follow(pass->calls, change, position);

	if (call) {
		add_impact(call, &entry->impact);
		entry->impact = *call;
		return change->type != CHANGE_CALL;
	}
	if (change->type == CHANGE_SPACE_END && entry->identity) {
		g_hash_table_insert(pass->teardowns, id_key(entry->identity->process->id),
				    g_memdup2(&entry->impact, sizeof(entry->impact)));
	} else if (change->type == CHANGE_PROCESS_EXIT || change->type == CHANGE_PROCESS_EXEC) {
		void *process = id_key(change->process);
		const struct impact *teardown = g_hash_table_lookup(pass->teardowns, process);

		if (teardown)
			add_impact(&entry->impact, teardown);
		g_hash_table_remove(pass->teardowns, process);
	}
	return false;
}

static bool is_shown(const struct history_pass *pass, const struct history_entry *entry)
{
	const struct change *change = &entry->change;

	/* The last such record may only count what did arrive. */
	if (change->type == CHANGE_LOSS)
		return change->loss.events || change->loss.stacks;
	if (change->type == CHANGE_MARK && !change->process)
		return true;
	if (!entry->identity || !history_entry_type(change))
		return false;
	return !pass->watch || entry->impact.effects || change->type == CHANGE_MARK ||
	       watch_is_named_by(pass->watch, change);
}

/* A pair of settled changes cancels out. One alone takes an amount back, and that is listed. */
static void end_settling(struct history_pass *pass)
{
	struct history_entry *last = &pass->settling;
	int64_t bytes = last->impact.rss_change;

	if (bytes) {
		last->change.type = CHANGE_UNPLACED;
		last->change.start = last->change.end = 0;
		last->change.amount.pages = bytes / (int64_t)PAGE_BYTES;
		last->bytes = bytes;
		last->region = NULL;
		coalescer_add(pass->coalescer, last);
	}
	last->impact.rss_change = 0;
}

static void show(struct history_pass *pass, struct history_entry *entry)
{
	bool settles = !pass->watch && entry->change.flags & PAGES_SETTLED;

	if (settles &&
	    (entry->change.type == CHANGE_FILL || pass->settling.change.type == CHANGE_DROP))
		add_impact(&entry->impact, &pass->settling.impact);
	else
		end_settling(pass);
	if (settles)
		pass->settling = *entry;
	else
		coalescer_add(pass->coalescer, entry);
}

/* What a change removes is named before it, and what it adds after. */
static void before_change(void *context, const struct change *change)
{
	struct history_pass *pass = context;

	pass->rss_before = totals_rss(replay_totals(pass->replay));
	pass->entry = (struct history_entry){
		.change = *change,
		.identity = selected_identity(pass, change),
		.last_time = change->time,
		.bytes = change->type == CHANGE_UNPLACED
				 ? change->amount.pages * (int64_t)PAGE_BYTES
				 : (int64_t)(change->end - change->start),
		.region = name_of_region(pass, change),
		.impact = pass->watch ? watch_follow(pass->watch, change) : (struct impact){0},
	};
}

static void after_change(void *context, const struct change *change)
{
	struct history_pass *pass = context;
	struct history_entry *entry = &pass->entry;
	uint64_t position = replay_instant(pass->replay).position - 1;
	const struct trace_identity *identity = selected_identity(pass, change);
	const char *region = change->type == CHANGE_MAP ? name_of_region(pass, change) : NULL;

	entry->impact.rss_change = totals_rss(replay_totals(pass->replay)) - pass->rss_before;
	entry->identity = identity ? identity : entry->identity;
	entry->region = region ? region : entry->region;
	if (change->type == CHANGE_GAP)
		pass->gap_end = change->time;
	/* Those only catch up with what happened at some time in the gap. */
	if (pass->gap_end && change->time == pass->gap_end)
		return;
	if (!add_to_cause(pass, entry, position) && position >= pass->query->from.position &&
	    is_shown(pass, entry))
		show(pass, entry);
}

static bool is_named(GPtrArray *names, const char *name)
{
	return g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL);
}

static bool passes_filters(const struct history_query *query, const struct history_entry *entry)
{
	const struct change *change = &entry->change;

	if (change->type == CHANGE_MARK || change->type == CHANGE_OOM ||
	    change->type == CHANGE_CRASH || change->type == CHANGE_LOSS)
		return true;
	if ((uint64_t)MAX(ABS(entry->bytes), ABS(entry->impact.rss_change)) < query->min_size)
		return false;
	return !query->names || is_named(query->names, history_entry_type(change)) ||
	       (change->type == CHANGE_CALL &&
		is_named(query->names, call_text_name(change->call.name)));
}

/* After the coalescer, so that a run of small faults is judged by its sum. */
static void filter(void *context, const struct history_entry *entry)
{
	struct history_pass *pass = context;

	if (passes_filters(pass->query, entry)) {
		pass->visit(pass->context, entry);
	} else {
		pass->left_out->entries++;
		add_impact(&pass->left_out->impact, &entry->impact);
	}
}

bool history_visit(struct trace *trace, const struct selection *selection,
		   const struct history_query *query, history_visitor *visit, void *context,
		   struct left_out *left_out, GError **error)
{
	g_autoptr(Replay) replay = replay_create(trace, selection);
	struct history_pass pass = {
		.query = query,
		.selection = selection,
		.replay = replay,
		.calls = call_index_create(replay, error),
		.watch = query->watches_address ? watch_observe(replay, query->address) : NULL,
		.coalescer = coalescer_create(replay, query->watches_address, filter, &pass),
		.teardowns = replay_id_table(replay, g_free),
		.visit = visit,
		.context = context,
		.left_out = left_out,
	};

	*left_out = (struct left_out){0};
	replay_observe(replay, (struct observer){&pass, before_change, .after = after_change});
	if (!pass.calls || !replay_run_to(replay, query->to, error))
		return false;
	end_settling(&pass);
	coalescer_flush(pass.coalescer);
	return true;
}
