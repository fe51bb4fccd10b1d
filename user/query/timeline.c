#include "query/timeline.h"

#include "arch.h"
#include "query/replay/space_notes.h"
#include "text/error.h"
#include "text/units.h"

/* Of one space, in bytes. */
struct vm_sizes {
	int64_t virt, data;
};

struct sampler {
	struct timeline timeline;
	struct replay *replay;
	struct space_notes *sizes;
	GArray *marks; /* struct named_mark */
	guint next_mark;
	uint64_t next_step, end; /* times */
	struct timeline_sample current;
	bool is_summed; /* no change has come since `current` got its sums */
};

static uint64_t first_time(const struct trace *trace, const struct selection *selection)
{
	const GPtrArray *processes = trace_processes(trace);
	uint64_t time = selection_exit(selection).time;

	for (guint i = 0; i < processes->len; i++) {
		const struct trace_process *process = processes->pdata[i];

		for (const struct trace_identity *it = process->first; it; it = it->next)
			if (selection_has(selection, it))
				time = MIN(time, it->first.time);
	}
	return time;
}

static void *create_sizes(const void *parent)
{
	return parent ? g_memdup2(parent, sizeof(struct vm_sizes)) : g_new0(struct vm_sizes, 1);
}

/* The kernel's data_vm and stack_vm, which /proc/PID/statm adds up. */
static bool counts_as_data(uint32_t flags)
{
	return flags & REGION_GROWS_DOWN ||
	       (flags & (REGION_WRITE | REGION_SHARED)) == REGION_WRITE;
}

/* Adds what is mapped in a change's range to its space's sizes, or takes it off. */
static void count_range(struct sampler *sampler, const struct change *change, int sign)
{
	const struct space *space;
	struct vm_sizes *sizes;

	if (change->type != CHANGE_MAP && change->type != CHANGE_UNMAP &&
	    change->type != CHANGE_ALTER)
		return;
	space = replay_space(sampler->replay, change->space);
	if (!space)
		return;
	sizes = space_notes_get(sampler->sizes, space->id);
	/* The gate page above is in /proc/PID/maps, but no part of VIRT. */
	for (const struct region *region = region_map_next(space->regions, change->start);
	     region && region->start < MIN(change->end, USER_ADDRESS_END);
	     region = region_map_next(space->regions, region->end)) {
		int64_t bytes = (int64_t)(MIN(region->end, change->end) -
					  MAX(region->start, change->start));

		sizes->virt += sign * bytes;
		sizes->data += counts_as_data(region->flags) ? sign * bytes : 0;
	}
}

static void sum_spaces(struct sampler *sampler)
{
	g_autoptr(GPtrArray) spaces = ledger_spaces(replay_ledger(sampler->replay));
	struct timeline_sample *sample = &sampler->current;

	sample->totals = *replay_totals(sampler->replay);
	sample->spaces = spaces->len;
	sample->virt = sample->data = sample->code = 0;
	for (guint i = 0; i < spaces->len; i++) {
		const struct space *space = spaces->pdata[i];
		const struct vm_sizes *sizes = space_notes_get(sampler->sizes, space->id);

		sample->virt += sizes->virt;
		sample->data += sizes->data;
		sample->code += (int64_t)MIN(space->code_bytes, (uint64_t)sizes->virt);
	}
	sampler->is_summed = true;
}

static void take_sample(struct sampler *sampler, enum sample_cause cause, uint64_t time)
{
	struct timeline_sample *sample = &sampler->current;

	if (!sampler->is_summed)
		sum_spaces(sampler);
	sample->time = time;
	sample->cause = cause;
	sample->mark = cause == SAMPLE_MARK ? &g_array_index(sampler->marks, struct named_mark,
							     sampler->next_mark++)
					    : NULL;
	g_array_append_vals(sampler->timeline.samples, sample, 1);
	sample->peak = sample->totals;
}

/* Another observer can take the replay past the end. */
static void take_steps_before(struct sampler *sampler, uint64_t time)
{
	time = MIN(time, sampler->end);
	for (; sampler->next_step < time; sampler->next_step += sampler->timeline.every)
		take_sample(sampler, SAMPLE_STEP, sampler->next_step);
}

static void before_change(void *sampler, const struct change *change)
{
	take_steps_before(sampler, change->time);
	count_range(sampler, change, -1);
}

static void after_change(void *context, const struct change *change)
{
	struct sampler *sampler = context;
	const struct totals *totals = replay_totals(sampler->replay);
	enum measure measure = sampler->timeline.measure;

	sampler->is_summed = false;
	count_range(sampler, change, +1);
	if (totals_size(totals, measure) > totals_size(&sampler->current.peak, measure))
		sampler->current.peak = *totals;
}

static void at_mark(void *sampler)
{
	take_sample(sampler, SAMPLE_MARK, replay_instant(((struct sampler *)sampler)->replay).time);
}

static void at_kill(void *sampler)
{
	take_sample(sampler, SAMPLE_OOM, replay_instant(((struct sampler *)sampler)->replay).time);
}

static void at_end(void *context)
{
	struct sampler *sampler = context;

	take_steps_before(sampler, sampler->end);
	take_sample(sampler, SAMPLE_END, sampler->end);
}

static void schedule_events(struct sampler *sampler, const struct selection *selection,
			    struct instant end)
{
	g_autoptr(GPtrArray) events = selection_events(selection, CHANGE_MARK);

	g_ptr_array_extend_and_steal(events, selection_events(selection, CHANGE_OOM));
	for (guint i = 0; i < events->len; i++) {
		const struct trace_event *event = events->pdata[i];

		if (event->at.position <= end.position)
			replay_schedule(sampler->replay, event->at,
					event->change.type == CHANGE_MARK ? at_mark : at_kill,
					sampler);
	}
	replay_schedule(sampler->replay, end, at_end, sampler);
}

static bool check_row_count(uint64_t span, uint64_t every, GError **error)
{
	return span / every < TIMELINE_MAX_ROWS ||
	       report_fail(error,
			   "that step gives more than %d rows over %s. Make --every %s or longer.",
			   TIMELINE_MAX_ROWS, duration_text(span).text,
			   duration_text(MAX(2 * (span / TIMELINE_MAX_ROWS), 1000)).text);
}

struct timeline *timeline_observe(struct replay *replay, const struct selection *selection,
				  uint64_t every, unsigned steps, GError **error)
{
	const struct trace *trace = replay_trace(replay);
	struct sampler *sampler = replay_new(replay, struct sampler);
	uint64_t first = first_time(trace, selection);
	struct instant end = selection_exit(selection);

	every = every ? every : round_step(first, end.time, steps);
	if (!check_row_count(end.time - first, every, error))
		return NULL;
	*sampler = (struct sampler){
		.timeline = {trace, MEASURE_RSS, every,
			     replay_array(replay, sizeof(struct timeline_sample))},
		.replay = replay,
		.sizes = space_notes_observe(replay, create_sizes, g_free),
		.marks = time_marks(trace, selection),
		.next_step = first / every * every,
		.end = end.time,
	};
	replay_keep(replay, sampler->marks, (GDestroyNotify)g_array_unref);
	replay_observe(replay, (struct observer){sampler, before_change, .after = after_change});
	schedule_events(sampler, selection, end);
	return &sampler->timeline;
}

struct peak_pass {
	struct timeline_peak peak;
	struct replay *replay;
	enum measure measure;
};

static void at_peak(void *context)
{
	struct peak_pass *pass = context;
	g_autoptr(GPtrArray) spaces = ledger_spaces(replay_ledger(pass->replay));
	struct copies copies = copies_find(pass->replay, NULL);

	pass->peak.totals = *replay_totals(pass->replay);
	pass->peak.spaces = spaces->len;
	if (pass->measure & MEASURE_ONCE &&
	    copies_explain(copies.bytes, totals_size(&pass->peak.totals, pass->measure)))
		pass->peak.copies = copies;
}

const struct timeline_peak *timeline_peak_observe(struct replay *replay,
						  const struct instants *instants)
{
	struct peak_pass *pass = replay_new(replay, struct peak_pass);
	struct instant at = instants->peaks.all.resident.at;

	*pass = (struct peak_pass){{.time = at.time}, replay, instants->measure};
	replay_schedule(replay, at, at_peak, pass);
	return &pass->peak;
}
