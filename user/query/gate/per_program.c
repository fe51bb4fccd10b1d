#include "query/gate/per_program.h"

#include <sys/mman.h>

struct program_pass {
	const struct report *report;
	struct per_program *options;
	struct query query; /* of one program, which shares with nobody */
	struct replay *replay;
	struct aggregator *aggregator;
	struct result *result; /* that the aggregator adds to */
	bool is_before;
	uint32_t first_epoch;	     /* of the window */
	struct totals first, totals; /* at its start, and after the previous change */
	bool has_swap;
	int64_t swapped_out; /* in the window, whether it came back or not */
	/* Shmem that left with no word of where to. A truncation looks the same as a reclaim. */
	int64_t shmem_paged_out, shmem_taken;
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
	check->result = result_create(check->pass->report->trace, &check->pass->query, metric);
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

/* Reclaim that swaps shmem out takes anonymous pages too. */
static int64_t doubtful_shmem(const struct program_pass *pass)
{
	return pass->shmem_paged_out + (pass->has_swap ? pass->shmem_taken : 0);
}

static void add_ownerless(void *bytes, const struct space *space G_GNUC_UNUSED,
			  const struct holding *pages)
{
	if (pages->owner.stack == STACK_UNATTRIBUTED && pages->owner.kind == KIND_ANON)
		*(int64_t *)bytes += pages->bytes;
}

static int64_t ownerless_swap(const struct program_pass *pass, const struct space *space)
{
	int64_t most = MIN(space->totals.swap, pass->swapped_out), bytes = 0;

	if (most <= 0 || !pass->report->result->is_window)
		return 0;
	space_holdings(space, MEASURE_SWAP, add_ownerless, &bytes);
	return MIN(bytes, most);
}

static void note_doubts(void *context)
{
	struct program_pass *pass = context;
	g_autoptr(GPtrArray) spaces = ledger_spaces(replay_ledger(pass->replay));
	int64_t bytes = 0;

	for (guint i = 0; i < spaces->len; i++)
		bytes += ownerless_swap(pass, spaces->pdata[i]);
	pass->options->swap.ownerless = MIN(bytes, pass->swapped_out);
}

/* Of each kind that others may map too, what the program gained beyond all of them together. */
static int64_t shared_gains(const struct program_pass *pass, const struct result *result)
{
	enum measure measure = pass->report->result->measure;
	int64_t bytes = 0;

	if (!(measure & MEASURE_ONCE) || !result->is_window)
		return 0;
	for (enum page_kind kind = KIND_FILE; kind < KIND_COUNT; kind++) {
		int64_t all = totals_of_kind(replay_totals(pass->replay), kind, measure) -
			      totals_of_kind(&pass->first, kind, measure);

		bytes += MAX(result->total_by_kind[kind] - MAX(all, 0), 0);
	}
	return bytes;
}

static int64_t largest_figure(const struct program_pass *pass, const struct totals *totals)
{
	if (metrics[pass->report->result->metric].is_blocks)
		return INT64_MAX;
	if (metrics[pass->report->result->metric].is_mapped)
		return totals->mapped;
	return totals_size(totals, MEASURE_SWAP) + doubtful_shmem(pass);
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
		pass->options->visit(pass->options->context,
				     &(struct program_figures){
					     check->identity,
					     check->result,
					     {ownerless_swap(pass, space), doubtful_shmem(pass)},
					     shared_gains(pass, check->result)});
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

static void note_shmem(struct program_pass *pass, const struct change *change, int64_t dropped)
{
	if (change->flags & (PAGES_SETTLED | PAGES_SWAPPED))
		return;
	if (change->type == CHANGE_UNPLACED || change->flags & PAGES_AUDITED) {
		pass->shmem_taken += dropped;
	} else if (change->type == CHANGE_DROP) {
		pass->shmem_of_call += dropped;
	} else if (change->type == CHANGE_CALL) {
		if (change->call.name == CALL_MADVISE && change->call.args[2] == MADV_PAGEOUT)
			pass->shmem_paged_out += pass->shmem_of_call;
		pass->shmem_of_call = 0;
	}
}

static void after_change(void *context, const struct change *change)
{
	struct program_pass *pass = context;
	struct totals before = pass->totals;

	pass->totals = *replay_totals(pass->replay);
	pass->has_swap |= pass->totals.swap > 0;
	pass->swapped_out += MAX(pass->totals.swap - before.swap, 0);
	note_shmem(pass, change,
		   MAX(before.resident[KIND_SHMEM] - pass->totals.resident[KIND_SHMEM], 0));
}

bool per_program_visit(const struct report *report, struct per_program *options, GError **error)
{
	const struct result *result = report->result;
	struct instant from =
		result->is_window ? result->from : trace_summary(report->trace)->start;
	g_autoptr(Replay) replay = replay_create(report->trace, report->selection);
	struct program_pass pass = {report, options, *report->query, .replay = replay};
	unsigned fields = result_fields(result) & ~blame_measure(MEASURE_ONCE);
	const GArray *programs;

	pass.query.measure &= ~MEASURE_ONCE;
	if (result->measure & MEASURE_ONCE && result->is_window)
		ledger_track_sharing(replay_ledger(replay));
	pass.aggregator = aggregator_create(replay, result->metric, fields | BLAME_EPOCH,
					    add_to_result, &pass);
	if ((options->visit && !instants_find(report->instants, error)) ||
	    !replay_run_to(replay, from, error))
		return false;
	pass.first_epoch = ledger_next_epoch(replay_ledger(replay));
	programs = report->instants->ends.programs;
	for (guint i = 0; options->visit && i < programs->len; i++)
		add_program(&pass, &g_array_index(programs, struct program_end, i), from);
	pass.first = pass.totals = *replay_totals(replay);
	pass.has_swap = pass.totals.swap > 0;
	replay_observe(replay, (struct observer){&pass, .after = after_change});
	replay_schedule(replay, result->to, note_doubts, &pass);
	if (!replay_run(replay, error))
		return false;
	options->swap.shmem = doubtful_shmem(&pass);
	return true;
}
