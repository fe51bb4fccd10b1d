#include "query/history/history.h"

#include "containers/id_table.h"
#include "query/history/calls.h"
#include "query/history/runs.h"
#include "query/history/watch.h"
#include "query/stacks/frames.h"

const char *const effect_names[EFFECT_COUNT] = {
	[EFFECT_RELEASED] = "released", [EFFECT_UNMAPPED] = "unmapped",
	[EFFECT_MAPPED] = "mapped",	[EFFECT_INHERITED] = "inherited",
	[EFFECT_MOVED] = "moved",	[EFFECT_PROTECTED] = "protected",
	[EFFECT_NAMED] = "named",	[EFFECT_TOUCHED] = "touched",
	[EFFECT_COPIED] = "copied",	[EFFECT_LAZILY_FREED] = "lazily_freed",
};

struct walker {
	const struct trace *trace;
	const struct selection *selection;
	struct replay *replay;
	struct call_index *calls;
	struct watch *watch; /* NULL without an address */
	struct run_folder *folder;
	GHashTable *teardowns; /* by process: the impact of one that came before its exit or exec */
	struct history_entry settling; /* the latest settled change, or pair of them */
};

/* NULL for a change that makes no entry. */
static const char *type_of(const struct change *change)
{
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
	};

	if (change->type == CHANGE_UNPLACED)
		return change->amount.pages < 0 ? "release" : "fill";
	if (change->type != CHANGE_FILL)
		return change->type < G_N_ELEMENTS(plain_types) ? plain_types[change->type] : NULL;
	if (!change->tid || change->stack == STACK_EXEC ||
	    change->flags & (PAGES_BASELINE | PAGES_AUDITED | PAGES_SETTLED))
		return "fill";
	return change->flags & PAGES_COPIED ? "copy" : "fault";
}

const char *history_entry_type(const struct history_entry *entry)
{
	return type_of(&entry->change);
}

/* Whose the change is at this instant; NULL if that is no selected process. */
static const struct trace_identity *selected_identity(const struct walker *walker,
						      const struct change *change)
{
	const struct trace_identity *identity;
	const struct space *space;

	if (change->process) {
		identity = replay_identity(walker->replay, change->process);
		return identity && selection_has(walker->selection, identity) ? identity : NULL;
	}
	space = replay_space(walker->replay, change->space);
	return space ? space->identity : NULL;
}

static const char *name_of_region(const struct walker *walker, const struct change *change)
{
	const struct space *space = replay_space(walker->replay, change->space);
	const struct region *region = space && change->start < change->end
					      ? region_map_find(space->regions, change->start)
					      : NULL;

	return region ? region_name(walker->trace, region) : NULL;
}

/* Applies the next change. What it removes is named before that, and what it adds after. */
static bool apply_change(struct walker *walker, struct history_entry *entry, GError **error)
{
	const struct change *change = replay_peek(walker->replay, error);
	int64_t rss_before = totals_rss(replay_totals(walker->replay));
	const struct trace_identity *identity;
	const char *region;

	if (!change)
		return false;
	*entry = (struct history_entry){
		.change = *change,
		.identity = selected_identity(walker, change),
		.last_time = change->time,
		.bytes = change->type == CHANGE_UNPLACED
				 ? change->amount.pages * (int64_t)PAGE_BYTES
				 : (int64_t)(change->end - change->start),
		.region = name_of_region(walker, change),
	};
	if (walker->watch)
		entry->impact = watch_follow(walker->watch, change);
	change = replay_step(walker->replay, error);
	if (!change)
		return false;
	entry->impact.rss_change = totals_rss(replay_totals(walker->replay)) - rss_before;
	identity = selected_identity(walker, change);
	region = change->type == CHANGE_MAP ? name_of_region(walker, change) : NULL;
	entry->identity = identity ? identity : entry->identity;
	entry->region = region ? region : entry->region;
	return true;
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
static bool pass_to_cause(struct walker *walker, struct history_entry *entry, uint64_t position)
{
	const struct change *change = &entry->change;
	struct impact *call = call_index_follow(walker->calls, change, position);

	if (call) {
		add_impact(call, &entry->impact);
		entry->impact = *call;
		return change->type != CHANGE_CALL;
	}
	if (change->type == CHANGE_SPACE_END && entry->identity) {
		g_hash_table_insert(walker->teardowns, id_key(entry->identity->process->id),
				    g_memdup2(&entry->impact, sizeof(entry->impact)));
	} else if (change->type == CHANGE_PROCESS_EXIT || change->type == CHANGE_PROCESS_EXEC) {
		void *process = id_key(change->process);
		const struct impact *teardown = g_hash_table_lookup(walker->teardowns, process);

		if (teardown)
			add_impact(&entry->impact, teardown);
		g_hash_table_remove(walker->teardowns, process);
	}
	return false;
}

static bool is_shown(const struct walker *walker, const struct history_entry *entry)
{
	const struct change *change = &entry->change;

	/* The last such record may only count what did arrive. */
	if (change->type == CHANGE_LOSS)
		return change->loss.events || change->loss.stacks;
	if (change->type == CHANGE_MARK && !change->process)
		return true;
	if (!entry->identity || !type_of(change))
		return false;
	return !walker->watch || entry->impact.effects || change->type == CHANGE_MARK ||
	       watch_is_named_by(walker->watch, change);
}

/* A pair of settled changes cancels out. One alone takes an amount back, and that is listed. */
static void end_settling(struct walker *walker)
{
	struct history_entry *last = &walker->settling;
	int64_t bytes = last->impact.rss_change;

	if (bytes) {
		last->change.type = CHANGE_UNPLACED;
		last->change.start = last->change.end = 0;
		last->change.amount.pages = bytes / (int64_t)PAGE_BYTES;
		last->bytes = bytes;
		last->region = NULL;
		run_folder_add(walker->folder, last);
	}
	last->impact.rss_change = 0;
}

static void show(struct walker *walker, struct history_entry *entry)
{
	bool settles = !walker->watch && entry->change.flags & PAGES_SETTLED;

	if (settles &&
	    (entry->change.type == CHANGE_FILL || walker->settling.change.type == CHANGE_DROP))
		add_impact(&entry->impact, &walker->settling.impact);
	else
		end_settling(walker);
	if (settles)
		walker->settling = *entry;
	else
		run_folder_add(walker->folder, entry);
}

bool history_walk(struct trace *trace, const struct selection *selection,
		  const struct history_query *query, history_visitor *visit, void *context,
		  GError **error)
{
	g_autoptr(CallIndex) calls = call_index_create(trace, error);
	g_autoptr(Replay) replay = replay_create(trace, selection);
	g_autoptr(Watch) watch =
		query->watches_address ? watch_create(replay, query->address) : NULL;
	g_autoptr(RunFolder) folder = run_folder_create(trace, watch, visit, context);
	g_autoptr(GHashTable) teardowns = id_table_create(g_free);
	struct walker walker = {trace, selection, replay,    calls,
				watch, folder,	  teardowns, .settling = {}};

	if (!calls)
		return false;
	for (uint64_t position = 0; position < query->to.position; position++) {
		struct history_entry entry;

		if (!apply_change(&walker, &entry, error))
			return false;
		if (!pass_to_cause(&walker, &entry, position) && position >= query->from.position &&
		    is_shown(&walker, &entry))
			show(&walker, &entry);
	}
	end_settling(&walker);
	run_folder_flush(folder);
	return true;
}
