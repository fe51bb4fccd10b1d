#include "query/maps/maps.h"

#include "query/call_sites.h"
#include "query/maps/origins.h"

struct maps_builder {
	struct maps *maps;
	struct replay *replay;
	struct origins *origins; /* NULL without owners */
	struct call_sites *sites;
};

static bool is_dirty(const struct owner *owner)
{
	if (owner->flags & PAGES_LAZY_FREE)
		return false;
	return owner->kind == KIND_ANON || owner->flags & PAGES_WRITTEN;
}

/* Among the pages that were added since the last call. */
static struct filler take_filler(struct call_sites *sites)
{
	const GPtrArray *largest = call_sites_largest(sites, 1);
	const struct call_site *site = largest->len ? largest->pdata[0] : NULL;
	struct filler filler = {site ? site->stack : STACK_NONE, site ? site->bytes : 0};

	call_sites_reset(sites);
	return filler;
}

static struct mapping measure(const struct maps_builder *builder, const struct space *space,
			      const struct region *region)
{
	struct mapping mapping = {.region = *region};
	struct holding holding = {.end = region->start};

	while (space_next_pages(space, holding.end, region->end, &holding)) {
		mapping.resident += holding.bytes;
		mapping.dirty += is_dirty(&holding.owner) ? holding.bytes : 0;
		if (builder->origins)
			call_sites_add_pages(builder->sites, &holding);
	}
	if (builder->origins)
		mapping.of_resident = take_filler(builder->sites);
	holding.end = region->start;
	while (space_next_swapped(space, holding.end, region->end, &holding)) {
		mapping.swapped += holding.bytes;
		if (builder->origins)
			call_sites_add_pages(builder->sites, &holding);
	}
	if (builder->origins) {
		mapping.of_swapped = take_filler(builder->sites);
		origins_describe(builder->origins, space, &mapping);
	}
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
		last->swapped += mapping->swapped;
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

static void add_process(const struct maps_builder *builder, const struct trace_identity *identity,
			const struct space *space)
{
	struct process_maps process = {
		.identity = identity,
		.mappings = replay_array(builder->replay, sizeof(struct mapping)),
	};

	for (const struct region *region = region_map_next(space->regions, 0); region;
	     region = region_map_next(space->regions, region->end)) {
		struct mapping mapping = measure(builder, space, region);

		add_row(process.mappings, &mapping, !builder->maps->has_owners);
		add_to_totals(&process.totals, &mapping);
	}
	process.totals.unplaced = totals_rss(&space->totals) - process.totals.resident;
	process.totals.swapped = totals_swapped(&space->totals, MEASURE_RSS);
	g_array_append_val(builder->maps->processes, process);
}

static void add_processes(const struct maps_builder *builder, const struct selection *selection)
{
	const GPtrArray *processes = trace_processes(builder->maps->trace);

	for (guint i = 0; i < processes->len; i++) {
		const struct trace_process *process = processes->pdata[i];
		const struct trace_identity *identity =
			replay_identity(builder->replay, process->id);
		const struct space *space = replay_process_space(builder->replay, process->id);

		if (identity && space && selection_has(selection, identity))
			add_process(builder, identity, space);
	}
}

const struct maps *maps_at(struct replay *replay, const struct selection *selection,
			   struct instant at, bool owners, GError **error)
{
	struct maps *maps = replay_new(replay, struct maps);
	g_autoptr(CallSites) sites = call_sites_create_apart(replay_trace(replay));
	struct maps_builder builder = {maps, replay, owners ? origins_observe(replay) : NULL,
				       sites};

	*maps = (struct maps){replay_trace(replay), at, owners,
			      replay_array(replay, sizeof(struct process_maps))};
	if (!replay_run_to(replay, at, error))
		return NULL;
	add_processes(&builder, selection);
	return maps;
}

static int64_t amount_of(const struct mapping *mapping, enum maps_order order)
{
	if (order == MAPS_BY_SIZE)
		return (int64_t)(mapping->region.end - mapping->region.start);
	return order == MAPS_BY_RSS ? mapping->resident : mapping->dirty;
}

static int compare_mappings(const void *first, const void *second, void *context)
{
	const enum maps_order *order = context;
	int64_t a = amount_of(first, *order), b = amount_of(second, *order);

	return (a < b) - (a > b);
}

void maps_sort(const struct maps *maps, enum maps_order order)
{
	for (guint i = 0; order != MAPS_BY_ADDRESS && i < maps->processes->len; i++)
		g_array_sort_with_data(
			g_array_index(maps->processes, struct process_maps, i).mappings,
			compare_mappings, &order);
}
