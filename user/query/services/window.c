#include "query/services/window.h"

/* A shell or another wrapper is smaller. */
#define LEAST_PROGRAM (4 << 20)
#define MOST_TICKS (UINT64_C(8) * LEVEL_SLICES)

struct sizes {
	int64_t now, first;
};

/* The services' sizes by one measure. */
struct size_count {
	struct replay *replay;
	const struct query *query;
	enum measure measure;
	struct aggregator *aggregator; /* NULL where the spaces' totals will do */
	GArray *sizes;		       /* by a service's id */
};

struct trends_pass {
	struct service_tracker *tracker;
	struct instant from, to;
	struct size_count *measured, *rss; /* may be one */
	GArray *running;		   /* unsigned, by a service's id */
	GArray *trends;
};

static struct sizes *sizes_of(const struct size_count *count, const struct trace_service *service)
{
	g_array_set_size(count->sizes, MAX(count->sizes->len, service->id + 1));
	return &g_array_index(count->sizes, struct sizes, service->id);
}

static void add_size(void *context, const struct space *space, const struct blame *blame,
		     int64_t bytes)
{
	const struct size_count *count = context;

	if (tracker_heeds(count->query, replay_trace(count->replay), blame))
		sizes_of(count, space->identity->service)->now += bytes;
}

static struct size_count *size_count_create(struct replay *replay, const struct query *query,
					    enum measure measure)
{
	struct size_count *count = replay_new(replay, struct size_count);
	unsigned fields = blame_measure(measure) | (query->filter ? BLAME_HOLDER : 0);

	*count = (struct size_count){replay, query, measure,
				     .sizes = replay_array(replay, sizeof(struct sizes))};
	if (query->filter || measure & MEASURE_ONCE)
		count->aggregator =
			aggregator_create(replay, METRIC_RESIDENT, fields, add_size, count);
	return count;
}

static void add_totals(struct size_count *count, const struct space *space,
		       const struct totals *totals)
{
	for (enum page_kind kind = 0; kind < KIND_COUNT; kind++)
		add_size(count, space, &(struct blame){.kind = kind},
			 totals_of_kind(totals, kind, count->measure));
}

static bool are_of_one_service(const GPtrArray *spaces)
{
	const struct space **all = (const struct space **)spaces->pdata;

	for (guint i = 1; i < spaces->len; i++)
		if (all[i]->identity->service != all[0]->identity->service)
			return false;
	return spaces->len;
}

static void count_sizes(struct size_count *count)
{
	g_autoptr(GPtrArray) spaces = ledger_spaces(replay_ledger(count->replay));

	for (guint i = 0; i < count->sizes->len; i++) {
		struct sizes *sizes = &g_array_index(count->sizes, struct sizes, i);

		*sizes = (struct sizes){.first = sizes->now};
	}
	if (!count->query->filter && are_of_one_service(spaces)) {
		add_totals(count, spaces->pdata[0], replay_totals(count->replay));
	} else if (count->aggregator) {
		aggregator_update(count->aggregator);
		aggregator_stop(count->aggregator);
	} else {
		for (guint i = 0; i < spaces->len; i++)
			add_totals(count, spaces->pdata[i],
				   &((const struct space *)spaces->pdata[i])->totals);
	}
}

static void count_all_sizes(const struct trends_pass *pass)
{
	count_sizes(pass->measured);
	if (pass->rss != pass->measured)
		count_sizes(pass->rss);
}

static void at_start(void *context)
{
	struct trends_pass *pass = context;
	uint64_t time = pass->to.time - pass->from.time, ticks = LEVEL_SLICES;

	/* For the services that start late in a long window. The others join their slices. */
	while (ticks < MOST_TICKS && time / ticks * LEAST_SLICES > AMPLE_TIME)
		ticks *= 2;
	service_tracker_start(pass->tracker, pass->from.time, time / ticks);
	count_all_sizes(pass);
}

static void at_shown(void *context)
{
	struct trends_pass *pass = context;
	const GPtrArray *services = pass->tracker->services;

	count_all_sizes(pass);
	g_array_set_size(pass->running, services->len);
	for (guint i = 0; i < services->len; i++) {
		const struct service_history *history = services->pdata[i];

		if (history)
			g_array_index(pass->running, unsigned, i) =
				(unsigned)history->levels[LEVEL_SPACES].now;
	}
}

static void at_end(void *context)
{
	struct trends_pass *pass = context;
	GArray *all = pass->trends;

	service_tracker_stop(pass->tracker, pass->to.time);
	service_trends_judge(pass->tracker, all);
	g_array_set_size(pass->running, pass->tracker->services->len);
	for (guint i = 0; i < all->len; i++) {
		struct service_trend *trend = &g_array_index(all, struct service_trend, i);
		struct sizes measured = *sizes_of(pass->measured, trend->service);
		struct sizes rss = *sizes_of(pass->rss, trend->service);

		trend->grown = measured.now - measured.first;
		trend->size = measured.now;
		trend->rss_grown = rss.now - rss.first;
		trend->rss = rss.now;
		trend->running = g_array_index(pass->running, unsigned, trend->service->id);
	}
	g_array_sort(all, service_trends_compare);
}

const GArray *service_trends_observe(struct replay *replay, const struct query *query,
				     struct instant from, struct instant shown, struct instant to)
{
	struct trends_pass *pass = replay_new(replay, struct trends_pass);

	*pass = (struct trends_pass){service_tracker_create(replay, query), from, to,
				     .running = replay_array(replay, sizeof(unsigned)),
				     .trends = replay_keep(replay, service_trends_create(),
							   (GDestroyNotify)g_array_unref)};
	pass->rss = size_count_create(replay, query, MEASURE_RSS);
	pass->measured =
		query->measure ? size_count_create(replay, query, query->measure) : pass->rss;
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
