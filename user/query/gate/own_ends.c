#include "query/gate/own_ends.h"

#include <sys/mman.h>

struct check {
	const struct trace_identity *identity;
	struct instant at;
	uint32_t space; /* the one that was measured */
	struct result *result;
};

struct pass {
	const struct report *report;
	struct own_ends *ends;
	struct replay *replay;
	uint32_t first_epoch;  /* of the window */
	int64_t shmem_of_call; /* dropped by the call that is still to come */
};

static void clear_check(void *entry)
{
	struct check *check = entry;

	g_clear_pointer(&check->result, result_destroy);
}

static int earlier_first(const void *left, const void *right)
{
	const struct check *a = left, *b = right;

	return (a->at.position > b->at.position) - (a->at.position < b->at.position);
}

static bool list_checks(const struct report *report, struct instant from, GArray *checks,
			GError **error)
{
	const GArray *programs =
		instants_find(report->instants, error) ? report->instants->ends.programs : NULL;

	for (guint i = 0; programs && i < programs->len; i++) {
		const struct program_end *program = &g_array_index(programs, struct program_end, i);
		const struct trace_identity *identity = program->identity;
		struct check end = {.identity = identity, .at = program->at};
		struct check last = {.identity = identity, .at = identity->last};

		/* Between a fork and its exec, the memory is the parent's. */
		if (identity->cause == CHANGE_PROCESS_START && identity->process->parent &&
		    identity->first.time && identity->next)
			continue;
		if (end.at.position >= from.position && end.at.position < last.at.position)
			g_array_append_val(checks, end);
		if (last.at.position >= from.position)
			g_array_append_val(checks, last);
	}
	g_array_sort(checks, earlier_first);
	return programs;
}

/* NULL if the process has none, or only borrows it after vfork. */
static const struct space *space_of(const struct pass *pass, const struct check *check)
{
	const struct trace_process *process = check->identity->process;
	const struct space *space = replay_process_space(pass->replay, process->id);

	return space && space->identity && space->identity->process == process ? space : NULL;
}

static void begin(struct pass *pass, struct check *check, const struct space *space,
		  enum metric metric)
{
	clear_check(check);
	check->space = space->id;
	check->result = result_create(pass->report->trace, pass->report->query, metric);
	check->result->to = check->at;
}

static void blame(struct pass *pass, struct check *check, const struct space *space, bool is_before)
{
	struct result *result = check->result;
	struct blamer blamer = {pass->report->trace, metrics[result->metric].source,
				result_fields(result), is_before ? result_add_before : result_add,
				result};

	*(is_before ? &result->totals_from : &result->totals_to) = space->totals;
	result->first_epoch = pass->first_epoch;
	result->guessed_bytes += blame_space(&blamer, space);
}

static void open_window(struct pass *pass, GArray *checks)
{
	for (guint i = 0; pass->report->result->metric == METRIC_GROWTH && i < checks->len; i++) {
		struct check *check = &g_array_index(checks, struct check, i);
		const struct space *space = space_of(pass, check);

		if (!space)
			continue;
		begin(pass, check, space, METRIC_GROWTH);
		blame(pass, check, space, true);
	}
	pass->first_epoch = ledger_next_epoch(replay_ledger(pass->replay));
}

static int64_t largest_figure(const struct pass *pass, const struct totals *totals)
{
	if (metrics[pass->report->result->metric].is_mapped)
		return totals->mapped;
	return totals_rss(totals) + totals->swap + most_shmem_in_swap(&pass->ends->swap);
}

static void measure(struct pass *pass, struct check *check)
{
	const struct space *space = space_of(pass, check);
	enum metric metric = pass->report->result->metric;

	if (!space || largest_figure(pass, &space->totals) <= pass->ends->budget)
		return;
	/* A child born in the window did not grow by the old pages that it inherited. */
	if (check->space != space->id)
		begin(pass, check, space, metric == METRIC_GROWTH ? METRIC_RETAINED : metric);
	blame(pass, check, space, false);
	result_finish(check->result);
	pass->ends->visit(pass->ends->context, check->identity, check->result);
}

static void note_swap(struct pass *pass)
{
	const struct totals *totals = replay_totals(pass->replay);
	struct swap_facts *swap = &pass->ends->swap;
	int64_t bytes = totals->swap;

	if (totals->swap <= 0)
		return;
	for (unsigned kind = 0; kind < KIND_COUNT; kind++)
		bytes += query_has_kind(pass->report->query, kind) ? totals->resident[kind] : 0;
	swap->most = MAX(swap->most, totals->swap);
	swap->most_with_rss = MAX(swap->most_with_rss, bytes);
}

static void note_shmem(struct pass *pass, const struct change *change, int64_t dropped)
{
	struct swap_facts *swap = &pass->ends->swap;

	if (change->flags & PAGES_SETTLED)
		return;
	if (change->type == CHANGE_UNPLACED || change->flags & PAGES_AUDITED) {
		swap->shmem_taken += dropped;
	} else if (change->type == CHANGE_DROP) {
		pass->shmem_of_call += dropped;
	} else if (change->type == CHANGE_CALL) {
		if (change->call.name == CALL_MADVISE && change->call.args[2] == MADV_PAGEOUT)
			swap->shmem_paged_out += pass->shmem_of_call;
		pass->shmem_of_call = 0;
	}
}

static bool run_to(struct pass *pass, struct instant goal, GError **error)
{
	for (note_swap(pass); replay_instant(pass->replay).position < goal.position;
	     note_swap(pass)) {
		const struct totals *totals = replay_totals(pass->replay);
		int64_t swap = totals->swap, shmem = totals->resident[KIND_SHMEM];
		const struct change *change = replay_step(pass->replay, error);

		if (!change)
			return false;
		pass->ends->swap.swapped_out += MAX(totals->swap - swap, 0);
		note_shmem(pass, change, MAX(shmem - totals->resident[KIND_SHMEM], 0));
	}
	return true;
}

bool own_ends_visit(const struct report *report, struct own_ends *ends, GError **error)
{
	const struct result *result = report->result;
	struct instant from =
		result->is_window ? result->from : trace_summary(report->trace)->start;
	g_autoptr(Replay) replay = replay_create(report->trace, report->selection);
	g_autoptr(GArray) checks = g_array_new(FALSE, FALSE, sizeof(struct check));
	struct pass pass = {.report = report, .ends = ends, .replay = replay};

	if (groupings[report->query->by].fields & BLAME_THREAD)
		ledger_track_threads(replay_ledger(replay));
	g_array_set_clear_func(checks, clear_check);
	if ((ends->each_program && !list_checks(report, from, checks, error)) ||
	    !replay_run_to(replay, from, error))
		return false;
	open_window(&pass, checks);
	for (guint i = 0; i < checks->len; i++) {
		struct check *check = &g_array_index(checks, struct check, i);

		if (!run_to(&pass, check->at, error))
			return false;
		measure(&pass, check);
		clear_check(check);
	}
	return run_to(&pass, result->to, error);
}
