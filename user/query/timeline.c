#include "query/timeline.h"

#include "arch.h"
#include "query/replay/instant.h"
#include "query/replay/space_notes.h"
#include "text/error.h"
#include "text/units.h"

/* Of one space, in bytes. */
struct extent {
	int64_t virt, data;
};

struct sampler {
	struct timeline *timeline;
	struct replay *replay;
	struct space_notes *extents;
	const GPtrArray *kills; /* of struct trace_event */
	guint next_mark, next_kill;
	uint64_t next_step; /* a time */
	struct sample current;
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

uint64_t timeline_round_step(const struct trace *trace, const struct selection *selection,
			     unsigned steps)
{
	return round_step(first_time(trace, selection), selection_exit(selection).time, steps);
}

static void *create_extent(const void *parent)
{
	return parent ? g_memdup2(parent, sizeof(struct extent)) : g_new0(struct extent, 1);
}

/* The kernel's data_vm and stack_vm, which /proc/PID/statm adds up. */
static bool counts_as_data(uint32_t flags)
{
	return flags & REGION_GROWS_DOWN ||
	       (flags & (REGION_WRITE | REGION_SHARED)) == REGION_WRITE;
}

/* Adds what is mapped in a change's range to its space's extent, or takes it off. */
static void count_range(struct sampler *sampler, const struct change *change, int sign)
{
	const struct space *space;
	struct extent *extent;

	if (change->type != CHANGE_MAP && change->type != CHANGE_UNMAP &&
	    change->type != CHANGE_ALTER)
		return;
	space = replay_space(sampler->replay, change->space);
	if (!space)
		return;
	extent = space_notes_get(sampler->extents, space->id);
	/* The gate page above is in /proc/PID/maps, but no part of VIRT. */
	for (const struct region *region = region_map_next(space->regions, change->start);
	     region && region->start < MIN(change->end, USER_ADDRESS_END);
	     region = region_map_next(space->regions, region->end)) {
		int64_t bytes = (int64_t)(MIN(region->end, change->end) -
					  MAX(region->start, change->start));

		extent->virt += sign * bytes;
		extent->data += counts_as_data(region->flags) ? sign * bytes : 0;
	}
}

static void sum_spaces(struct sampler *sampler)
{
	g_autoptr(GPtrArray) spaces = ledger_spaces(replay_ledger(sampler->replay));
	struct sample *sample = &sampler->current;

	sample->totals = *replay_totals(sampler->replay);
	sample->spaces = spaces->len;
	sample->virt = sample->data = sample->code = 0;
	for (guint i = 0; i < spaces->len; i++) {
		const struct space *space = spaces->pdata[i];
		const struct extent *extent = space_notes_get(sampler->extents, space->id);

		sample->virt += extent->virt;
		sample->data += extent->data;
		sample->code += (int64_t)MIN(space->code_bytes, (uint64_t)extent->virt);
	}
	sampler->is_summed = true;
}

static void start_peak_here(struct sampler *sampler)
{
	memcpy(sampler->current.peak, replay_totals(sampler->replay)->resident,
	       sizeof(sampler->current.peak));
}

static void take_sample(struct sampler *sampler, enum sample_cause cause, uint64_t time)
{
	if (!sampler->is_summed)
		sum_spaces(sampler);
	sampler->current.time = time;
	sampler->current.cause = cause;
	sampler->current.mark = sampler->next_mark;
	g_array_append_val(sampler->timeline->samples, sampler->current);
	start_peak_here(sampler);
}

static void take_steps_before(struct sampler *sampler, uint64_t time)
{
	for (; sampler->next_step < time; sampler->next_step += sampler->timeline->every)
		take_sample(sampler, SAMPLE_STEP, sampler->next_step);
}

static bool has_passed(const struct sampler *sampler, const struct trace_event *event)
{
	return event->at.position <= replay_instant(sampler->replay).position;
}

static void take_events(struct sampler *sampler, const struct change *change)
{
	const GArray *marks = sampler->timeline->marks;

	if (change->type == CHANGE_MARK && sampler->next_mark < marks->len &&
	    has_passed(sampler,
		       g_array_index(marks, struct named_mark, sampler->next_mark).event)) {
		take_sample(sampler, SAMPLE_MARK, change->time);
		sampler->next_mark++;
	} else if (change->type == CHANGE_OOM && sampler->next_kill < sampler->kills->len &&
		   has_passed(sampler, sampler->kills->pdata[sampler->next_kill])) {
		take_sample(sampler, SAMPLE_OOM, change->time);
		sampler->next_kill++;
	}
}

static bool advance(struct sampler *sampler, GError **error)
{
	const struct change *change = replay_peek(sampler->replay, error);

	if (!change)
		return false;
	take_steps_before(sampler, change->time);
	count_range(sampler, change, -1);
	change = replay_step(sampler->replay, error);
	if (!change)
		return false;
	sampler->is_summed = false;
	space_notes_follow(sampler->extents, change);
	count_range(sampler, change, +1);
	if (totals_rss(replay_totals(sampler->replay)) > sample_peak_rss(&sampler->current))
		start_peak_here(sampler);
	take_events(sampler, change);
	return true;
}

static bool sample_until(struct sampler *sampler, struct instant end, GError **error)
{
	while (replay_instant(sampler->replay).position < end.position)
		if (!advance(sampler, error))
			return false;
	take_steps_before(sampler, end.time);
	take_sample(sampler, SAMPLE_END, end.time);
	return true;
}

static bool check_row_count(uint64_t span, uint64_t every, GError **error)
{
	if (span / every < TIMELINE_MAX_ROWS)
		return true;
	return report_fail(error,
			   "that step gives more than %d rows over %s. Make --every %s or longer.",
			   TIMELINE_MAX_ROWS, duration_text(span).text,
			   duration_text(MAX(2 * (span / TIMELINE_MAX_ROWS), 1000)).text);
}

struct timeline *timeline_create(struct trace *trace, const struct selection *selection,
				 uint64_t every, GError **error)
{
	static const struct note_type type = {create_extent, g_free};
	uint64_t first = first_time(trace, selection);
	struct instant end = selection_exit(selection);
	struct timeline *timeline = g_new(struct timeline, 1);
	g_autoptr(Replay) replay = replay_create(trace, selection);
	g_autoptr(SpaceNotes) extents = space_notes_create(&type);
	g_autoptr(GPtrArray) kills = selection_events(selection, CHANGE_OOM);
	struct sampler sampler = {timeline, replay, extents, kills,
				  .next_step = first / every * every};

	*timeline =
		(struct timeline){trace, every, g_array_new(FALSE, FALSE, sizeof(struct sample)),
				  time_marks(trace, selection)};
	if (!check_row_count(end.time - first, every, error) || !sample_until(&sampler, end, error))
		g_clear_pointer(&timeline, timeline_destroy);
	return timeline;
}

void timeline_destroy(struct timeline *timeline)
{
	if (!timeline)
		return;
	g_array_unref(timeline->samples);
	g_array_unref(timeline->marks);
	g_free(timeline);
}

int64_t sample_peak_rss(const struct sample *sample)
{
	return sample->peak[KIND_ANON] + sample->peak[KIND_FILE] + sample->peak[KIND_SHMEM];
}

int64_t sample_shared(const struct sample *sample)
{
	return sample->totals.resident[KIND_FILE] + sample->totals.resident[KIND_SHMEM];
}

const struct named_mark *sample_mark(const struct timeline *timeline, const struct sample *sample)
{
	if (sample->cause != SAMPLE_MARK)
		return NULL;
	return &g_array_index(timeline->marks, struct named_mark, sample->mark);
}
