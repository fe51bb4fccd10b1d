#include "report/query/blame.h"

#include "report/stacks/frames.h"

const char *const metric_names[METRIC_COUNT] = {
	[METRIC_RESIDENT] = "resident", [METRIC_GROWTH] = "growth",
	[METRIC_RETAINED] = "retained", [METRIC_FAULTED] = "faulted",
	[METRIC_RELEASED] = "released", [METRIC_COPIED] = "copied",
	[METRIC_VIRTUAL] = "virtual",
};
const char *const grouping_names[BY_COUNT] = {"touch", "map", "region", "thread", "process"};
const char *const kind_names[KIND_COUNT] = {"anon", "file", "shmem"};

/* `region` is NULL for bytes that lie in none. */
static void blame_part(const struct blamer *blamer, const struct space *space,
		       const struct owner *owner, const struct region *region, int64_t bytes)
{
	struct blame blame = {.stack = owner->stack, .kind = owner->kind, .bytes = bytes};

	if (blamer->by == BY_MAP)
		blame.stack = region ? region->stack : STACK_NONE;
	if (!blame.stack)
		blame.stack = STACK_UNATTRIBUTED;
	if (blamer->by == BY_THREAD)
		blame.tid = owner->tid;
	if (blamer->by == BY_REGION ||
	    (region && blame.stack == STACK_BEFORE_TRACING && grouping_shows_stacks(blamer->by)))
		blame.region = region_name(blamer->trace, region);
	blamer->add(blamer->context, space, &blame);
}

void blame_holding(void *context, const struct space *space, const struct holding *holding)
{
	const struct blamer *blamer = context;
	bool needs_regions = blamer->by == BY_MAP || blamer->by == BY_REGION ||
			     holding->owner.stack == STACK_BEFORE_TRACING;
	int64_t sign = holding->bytes < 0 ? -1 : 1;

	if (!needs_regions || holding->start == holding->end) {
		blame_part(blamer, space, &holding->owner, NULL, holding->bytes);
		return;
	}
	for (uint64_t start = holding->start, end; start < holding->end; start = end) {
		const struct region *region = region_map_next(space->regions, start);

		end = holding->end;
		if (region && region->start > start) {
			end = MIN(end, region->start);
			region = NULL;
		} else if (region) {
			end = MIN(end, region->end);
		}
		blame_part(blamer, space, &holding->owner, region, sign * (int64_t)(end - start));
	}
}

void blame_regions(const struct blamer *blamer, const struct space *space)
{
	for (const struct region *region = region_map_next(space->regions, 0); region;
	     region = region_map_next(space->regions, region->end)) {
		struct owner mapper = {region->stack, region->tid, region_kind(region), 0, 0};

		blame_part(blamer, space, &mapper, region, (int64_t)(region->end - region->start));
	}
}

bool metric_counts(enum metric metric, const struct change *change, enum delta_cause cause,
		   const struct holding *delta, struct holding *counted)
{
	if (cause != (metric == METRIC_RELEASED ? DELTA_RELEASED : DELTA_FILLED) ||
	    (metric == METRIC_COPIED && !(change->flags & PAGES_COPIED)))
		return false;
	*counted = *delta;
	counted->bytes = ABS(delta->bytes);
	counted->owner.stack = change->stack;
	counted->owner.tid = change->tid;
	return true;
}

char *blame_leaf(const struct trace *trace, enum grouping by, const struct trace_process *process,
		 const struct blame *blame)
{
	const char *name;

	if (by == BY_PROCESS)
		return g_strdup_printf("[pid %s]", process->pid_text);
	if (by != BY_THREAD)
		return g_strdup(blame->region);
	if (!blame->tid && blame->stack && blame->stack < STACK_FIRST_FREE)
		return g_strdup(trace_string(trace, trace_stack(trace, blame->stack).label));
	if (!blame->tid)
		return g_strdup("[no thread]");
	name = blame->tid == process->pid ? NULL : trace_thread_name(trace, process, blame->tid);
	return g_strdup_printf("%s [tid %u]", name ? name : process->latest->comm, blame->tid);
}
