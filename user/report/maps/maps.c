#include "report/maps/maps.h"

#include "report/maps/origins.h"
#include "report/stacks/frames.h"
#include "trace/costs.h"
#include "trace/id_table.h"

/* What it costs to keep and write a row, in the steps of trace_limits. */
#define ROW_STEPS 24

struct builder {
	struct maps *maps;
	struct replay *replay;
	struct space_notes *origins; /* NULL without owners */
};

static bool is_dirty(const struct owner *owner)
{
	if (owner->flags & PAGES_LAZY_FREE)
		return false;
	return owner->kind == KIND_ANON || owner->flags & PAGES_WRITTEN;
}

static void credit_filler(struct mapping *mapping, GHashTable *bytes_by_stack,
			  const struct holding *holding)
{
	void *key = id_key(holding->owner.stack);
	gsize bytes = GPOINTER_TO_SIZE(g_hash_table_lookup(bytes_by_stack, key)) + holding->bytes;

	g_hash_table_insert(bytes_by_stack, key, id_key(bytes));
	if ((int64_t)bytes > mapping->filled) {
		mapping->filled = (int64_t)bytes;
		mapping->filler = holding->owner.stack;
	}
}

static struct mapping measure(const struct builder *builder, const struct space *space,
			      const struct region *region)
{
	bool owners = builder->maps->has_owners;
	g_autoptr(GHashTable) bytes_by_stack = owners ? id_table_create(NULL) : NULL;
	struct mapping mapping = {.region = *region};
	struct holding holding = {.end = region->start};

	while (replay_next_pages(builder->replay, space, holding.end, region->end, &holding)) {
		mapping.resident += holding.bytes;
		mapping.dirty += is_dirty(&holding.owner) ? holding.bytes : 0;
		if (owners)
			credit_filler(&mapping, bytes_by_stack, &holding);
	}
	if (owners)
		origins_describe(builder->origins, builder->maps->trace, space, &mapping);
	return mapping;
}

static bool kernel_would_join(const struct region *low, const struct region *high)
{
	return low->end == high->start && low->flags == high->flags && low->label == high->label &&
	       low->file == high->file &&
	       (!low->file || low->offset + (low->end - low->start) == high->offset);
}

static void add_row(GArray *mappings, const struct mapping *mapping, bool may_join)
{
	struct mapping *last =
		mappings->len ? &g_array_index(mappings, struct mapping, mappings->len - 1) : NULL;

	if (may_join && last && kernel_would_join(&last->region, &mapping->region)) {
		last->region.end = mapping->region.end;
		last->resident += mapping->resident;
		last->dirty += mapping->dirty;
	} else {
		g_array_append_vals(mappings, mapping, 1);
	}
}

static void add_to_totals(struct mapping_totals *totals, const struct mapping *mapping)
{
	int64_t bytes = (int64_t)(mapping->region.end - mapping->region.start);

	totals->mapped += bytes;
	if (mapping->region.flags & REGION_SHARED)
		totals->shared += bytes;
	else if (mapping->region.flags & REGION_WRITE)
		totals->writable_private += bytes;
	totals->resident += mapping->resident;
	totals->dirty += mapping->dirty;
}

static bool can_afford_row(struct trace *trace, const struct region *region)
{
	uint64_t names = text_steps(region_name(trace, region)) +
			 text_steps(trace_file(trace, region->file).path);

	return trace_spend(trace, ROW_STEPS + WRITING_WEIGHT * names);
}

static void add_process(const struct builder *builder, const struct trace_identity *identity,
			const struct space *space)
{
	struct process_maps process = {
		.identity = identity,
		.mappings = g_array_new(FALSE, FALSE, sizeof(struct mapping)),
	};

	for (const struct region *region = region_map_next(space->regions, 0);
	     region && can_afford_row(builder->maps->trace, region);
	     region = region_map_next(space->regions, region->end)) {
		struct mapping mapping = measure(builder, space, region);

		add_row(process.mappings, &mapping, !builder->maps->has_owners);
		add_to_totals(&process.totals, &mapping);
	}
	process.totals.unplaced = totals_rss(&space->totals) - process.totals.resident;
	g_array_append_val(builder->maps->processes, process);
}

static bool run_to_instant(const struct builder *builder, GError **error)
{
	while (builder->origins &&
	       replay_instant(builder->replay).position < builder->maps->at.position) {
		const struct change *change = replay_step(builder->replay, error);

		if (!change)
			return false;
		origins_follow(builder->origins, builder->replay, change);
	}
	return replay_run_to(builder->replay, builder->maps->at, error);
}

static bool add_processes(const struct builder *builder, const struct selection *selection,
			  GError **error)
{
	const GPtrArray *processes = trace_processes(builder->maps->trace);

	for (guint i = 0; i < processes->len; i++) {
		const struct trace_process *process = processes->pdata[i];
		const struct trace_identity *identity =
			replay_identity(builder->replay, process->id);
		const struct space *space = replay_process_space(builder->replay, process->id);

		if (!identity || !space || !selection_has(selection, identity))
			continue;
		add_process(builder, identity, space);
		if (!replay_check_limits(builder->replay, error))
			return false;
	}
	return true;
}

static void clear_process(void *process)
{
	g_array_unref(((struct process_maps *)process)->mappings);
}

struct maps *maps_create(struct trace *trace, const struct selection *selection, struct instant at,
			 bool owners, GError **error)
{
	struct maps *maps = g_new(struct maps, 1);
	g_autoptr(Replay) replay = replay_create(trace, selection, 0);
	g_autoptr(SpaceNotes) origins = owners ? origins_create() : NULL;
	struct builder builder = {maps, replay, origins};

	*maps = (struct maps){trace, at, owners,
			      g_array_new(FALSE, FALSE, sizeof(struct process_maps))};
	g_array_set_clear_func(maps->processes, clear_process);
	if (!run_to_instant(&builder, error) || !add_processes(&builder, selection, error))
		g_clear_pointer(&maps, maps_destroy);
	return maps;
}

void maps_destroy(struct maps *maps)
{
	if (!maps)
		return;
	g_array_unref(maps->processes);
	g_free(maps);
}
