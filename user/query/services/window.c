#include "query/services/window.h"

/* A shell or another wrapper is smaller. */
#define LEAST_PROGRAM (4 << 20)
#define MOST_TICKS (UINT64_C(8) * LEVEL_SLICES)

struct trends_pass {
	struct service_tracker *tracker;
	struct instant from, to;
	GArray *shown; /* struct sizes, by a service's id */
	GArray *trends;
};

struct sizes {
	int64_t rss, spaces;
};

static void at_start(void *context)
{
	struct trends_pass *pass = context;
	uint64_t time = pass->to.time - pass->from.time, ticks = LEVEL_SLICES;

	/* For the services that start late in a long window. The others join their slices. */
	while (ticks < MOST_TICKS && time / ticks * LEAST_SLICES > AMPLE_TIME)
		ticks *= 2;
	service_tracker_start(pass->tracker, pass->from.time, time / ticks);
}

static void at_shown(void *context)
{
	struct trends_pass *pass = context;
	const GPtrArray *services = pass->tracker->services;

	aggregator_update(pass->tracker->aggregator);
	g_array_set_size(pass->shown, services->len);
	for (guint i = 0; i < services->len; i++) {
		const struct service_history *history = services->pdata[i];

		if (history)
			g_array_index(pass->shown, struct sizes, i) = (struct sizes){
				history->levels[LEVEL_RSS].now, history->levels[LEVEL_SPACES].now};
	}
}

static void at_end(void *context)
{
	struct trends_pass *pass = context;
	GArray *all = pass->trends;

	service_tracker_stop(pass->tracker, pass->to.time);
	service_trends_judge(pass->tracker, all);
	g_array_set_size(pass->shown, pass->tracker->services->len);
	for (guint i = 0; i < all->len; i++) {
		struct service_trend *trend = &g_array_index(all, struct service_trend, i);
		struct sizes shown = g_array_index(pass->shown, struct sizes, trend->service->id);

		trend->grown += shown.rss - trend->rss;
		trend->rss = shown.rss;
		trend->running = (unsigned)shown.spaces;
	}
	g_array_sort(all, service_trends_compare);
}

const GArray *service_trends_observe(struct replay *replay, const struct query *query,
				     struct instant from, struct instant shown, struct instant to)
{
	struct trends_pass *pass = replay_new(replay, struct trends_pass);

	*pass = (struct trends_pass){
		service_tracker_create(replay, query), from, to,
		replay_array(replay, sizeof(struct sizes)),
		replay_keep(replay, service_trends_create(), (GDestroyNotify)g_array_unref)};
	replay_schedule(replay, from, at_start, pass);
	replay_schedule(replay, shown, at_shown, pass);
	replay_schedule(replay, to, at_end, pass);
	return pass->trends;
}

int64_t least_program_bytes(const struct trace *trace)
{
	enum target_kind target = trace_summary(trace)->header.target;

	return target == TARGET_ALL || target == TARGET_CGROUP ? 0 : LEAST_PROGRAM;
}

bool has_several_services(struct instants *instants, bool *has_several, GError **error)
{
	const GPtrArray *processes = trace_processes(instants->trace);
	int64_t least = least_program_bytes(instants->trace);
	const struct trace_service *first = NULL;

	*has_several = false;
	if (!instants_find(instants, error))
		return false;
	for (guint i = 0; i < processes->len && !*has_several; i++) {
		const struct trace_process *process = processes->pdata[i];
		const struct peak_pair *peaks =
			g_hash_table_lookup(instants->peaks.by_process, process);
		const struct trace_service *service = process->latest->service;

		if (!peaks || peaks->resident.bytes < least ||
		    !selection_has(instants->selection, process->latest))
			continue;
		*has_several = first && first != service;
		first = service;
	}
	return true;
}
