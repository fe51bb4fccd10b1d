#include "query/gate/per_program.h"

#include <sys/mman.h>

struct program_pass {
	const struct report *report;
	struct per_program *options;
	struct replay *replay;
	struct aggregator *aggregator;
	struct result *result; /* that the aggregator adds to */
	bool is_before;
	uint32_t first_epoch;  /* of the window */
	struct totals totals;  /* after the previous change */
	int64_t shmem_of_call; /* dropped by the call that is still to come */
};

/* One program at one instant. */
struct program_check {
	struct program_pass *pass;
	const struct trace_identity *identity;
	struct instant at;
	uint32_t space; /* the one that was measured */
	struct result *result;
};

static void check_destroy(void *check)
{
	result_destroy(((struct program_check *)check)->result);
	g_free(check);
}

/* NULL if the process has none, or only borrows it after vfork. */
static const struct space *space_of(const struct program_check *check)
{
	const struct trace_process *process = check->identity->process;
	const struct space *space = replay_process_space(check->pass->replay, process->id);

	return space && space->identity && space->identity->process == process ? space : NULL;
}

static void begin(struct program_check *check, const struct space *space, enum metric metric)
{
	result_destroy(check->result);
	check->space = space->id;
	check->result =
		result_create(check->pass->report->trace, check->pass->report->query, metric);
	check->result->to = check->at;
}

static void add_to_result(void *context, const struct space *space, const struct blame *blame,
			  int64_t bytes)
{
	const struct program_pass *pass = context;

	(pass->is_before ? result_add_before : result_add)(pass->result, space, blame, bytes);
}

static void blame(struct program_check *check, const struct space *space, bool is_before)
{
	struct program_pass *pass = check->pass;
	struct result *result = check->result;

	*(is_before ? &result->totals_from : &result->totals_to) = space->totals;
	result->first_epoch = pass->first_epoch;
	pass->result = result;
	pass->is_before = is_before;
	aggregator_set_first_epoch(pass->aggregator,
				   metrics[result->metric].is_only_new ? pass->first_epoch : 0);
	result->guessed_bytes += aggregator_count_space(pass->aggregator, space);
}

static int64_t largest_figure(const struct program_pass *pass, const struct totals *totals)
{
	if (metrics[pass->report->result->metric].is_blocks)
		return INT64_MAX;
	if (metrics[pass->report->result->metric].is_mapped)
		return totals->mapped;
	return totals_rss(totals) + totals->swap + most_shmem_in_swap(&pass->options->swap);
}

static void measure(void *context)
{
	struct program_check *check = context;
	const struct program_pass *pass = check->pass;
	const struct space *space = space_of(check);
	enum metric metric = pass->report->result->metric;

	if (space && largest_figure(pass, &space->totals) > pass->options->budget) {
		/* A child born in the window did not grow by the old pages that it inherited. */
		if (check->space != space->id)
			begin(check, space,
			      metrics[metric].subtracts_start ? METRIC_RETAINED : metric);
		blame(check, space, false);
		result_finish(check->result);
		pass->options->visit(pass->options->context, check->identity, check->result);
	}
	g_clear_pointer(&check->result, result_destroy);
}

/* The replay is at the window's start. */
static void add_check(struct program_pass *pass, const struct trace_identity *identity,
		      struct instant at)
{
	struct program_check *check =
		replay_keep(pass->replay, g_new(struct program_check, 1), check_destroy);
	enum metric metric = pass->report->result->metric;

	*check = (struct program_check){pass, identity, .at = at};
	if (metrics[metric].subtracts_start && space_of(check)) {
		begin(check, space_of(check), metric);
		blame(check, space_of(check), true);
	}
	replay_schedule(pass->replay, at, measure, check);
}

static void add_program(struct program_pass *pass, const struct program_end *end,
			struct instant from)
{
	const struct trace_identity *identity = end->identity;

	/* Between a fork and its exec, the memory is the parent's. */
	if (identity->cause == CHANGE_PROCESS_START && identity->process->parent &&
	    identity->first.time && identity->next)
		return;
	if (end->at.position >= from.position && end->at.position < identity->last.position)
		add_check(pass, identity, end->at);
	if (identity->last.position >= from.position)
		add_check(pass, identity, identity->last);
}

static void note_swap(struct program_pass *pass)
{
	const struct totals *totals = replay_totals(pass->replay);
	struct swap_facts *swap = &pass->options->swap;
	int64_t bytes = totals->swap;

	pass->totals = *totals;
	if (totals->swap <= 0)
		return;
	for (unsigned kind = 0; kind < KIND_COUNT; kind++)
		bytes += query_has_kind(pass->report->query, kind) ? totals->resident[kind] : 0;
	swap->most = MAX(swap->most, totals->swap);
	swap->most_with_rss = MAX(swap->most_with_rss, bytes);
}

static void note_shmem(struct program_pass *pass, const struct change *change, int64_t dropped)
{
	struct swap_facts *swap = &pass->options->swap;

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

static void after_change(void *context, const struct change *change)
{
	struct program_pass *pass = context;
	struct totals before = pass->totals;

	note_swap(pass);
	pass->options->swap.swapped_out += MAX(pass->totals.swap - before.swap, 0);
	note_shmem(pass, change,
		   MAX(before.resident[KIND_SHMEM] - pass->totals.resident[KIND_SHMEM], 0));
}

bool per_program_visit(const struct report *report, struct per_program *options, GError **error)
{
	const struct result *result = report->result;
	struct instant from =
		result->is_window ? result->from : trace_summary(report->trace)->start;
	g_autoptr(Replay) replay = replay_create(report->trace, report->selection);
	struct program_pass pass = {report, options, .replay = replay};
	const GArray *programs;

	pass.aggregator = aggregator_create(
		replay, result->metric, result_fields(result) | BLAME_EPOCH, add_to_result, &pass);
	if ((options->each_program && !instants_find(report->instants, error)) ||
	    !replay_run_to(replay, from, error))
		return false;
	pass.first_epoch = ledger_next_epoch(replay_ledger(replay));
	programs = report->instants->ends.programs;
	for (guint i = 0; options->each_program && i < programs->len; i++)
		add_program(&pass, &g_array_index(programs, struct program_end, i), from);
	note_swap(&pass);
	replay_observe(replay, (struct observer){&pass, .after = after_change});
	return replay_run(replay, error) && replay_run_to(replay, result->to, error);
}
