/*
 * No event says that a teardown begins. So any release may be its start, until the program shows
 * that it goes on: it takes memory again, or it pauses for longer than freeing could need.
 */
#include "query/replay/teardown.h"

#include <signal.h>
#include <sys/wait.h>

#include "containers/id_table.h"
#include "query/replay/free_run.h"
#include "query/stacks/frames.h"
#include "text/process_text.h"
#include "text/units.h"

/* Between two lows, a teardown may take this part of what it has freed, up to a limit. */
#define GAIN_SHARE 16
#define MOST_GAIN (4 << 20)
#define MOST_WRAPPER_GAIN (1 << 20)
#define FAULT_AROUND 16 /* so many pages of code come with one fault */
/* It may pause for as long as the freed memory took to build, within these limits. */
#define LEAST_PAUSE (NS_PER_SECOND / 5)
#define MOST_PAUSE (10 * NS_PER_SECOND)
#define LAYER_SHARE 16
#define WRAPPER_SHARE 4 /* wrappers are at most this part of what they ran */
#define COPY_SHARE 4	/* a fork that adds less than this part is only a copy of its parent */

/* When the memory above `bytes` began to come. */
struct layer {
	int64_t bytes;
	uint64_t time;
};

/* Follows the size, resident or in swap, of one program or of the sum. */
struct size_history {
	int64_t bytes;
	GArray *layers;
	int64_t inherited, most; /* without file pages, which a fork does not copy */
	struct free_run frees;	 /* of one program */
	bool is_falling;
	/* While it falls: */
	struct instant start;
	int64_t top, low, gained;
	uint64_t top_time, low_time, pause;
	bool has_exit; /* a process has exited since `start` */
};

struct end_search {
	struct replay *replay;
	bool *is_exiting;     /* by stack */
	GHashTable *programs; /* from a process's id to struct size_history */
	struct size_history *sum;
	struct ends *ends;
	guint ended; /* of `ends->programs` */
	/* The program whose exit or exec is the next change, if there is one. */
	const struct trace_identity *leaving;
	bool is_copy;
	struct instant onset; /* of a fall that the change in hand would start */
};

static struct size_history *history_create(void)
{
	struct size_history *history = g_new0(struct size_history, 1);

	history->layers = g_array_new(FALSE, FALSE, sizeof(struct layer));
	return history;
}

static void history_destroy(void *history)
{
	g_array_unref(((struct size_history *)history)->layers);
	g_free(history);
}

static struct layer *top_layer(const struct size_history *history)
{
	guint count = history->layers->len;

	return count ? &g_array_index(history->layers, struct layer, count - 1) : NULL;
}

/* Ends a fall that has paused for too long. */
static void history_wait(struct size_history *history, uint64_t time)
{
	if (history->is_falling && time - history->low_time > history->pause)
		history->is_falling = false;
}

static void history_fall(struct size_history *history, struct instant before, struct instant onset,
			 int64_t bytes, bool is_exiting)
{
	const struct layer *layer = top_layer(history);

	if (!history->is_falling)
		*history = (struct size_history){.layers = history->layers,
						 .inherited = history->inherited,
						 .most = history->most,
						 .is_falling = true,
						 .frees = history->frees,
						 .start = onset,
						 .top = history->bytes,
						 .low = history->bytes,
						 .top_time = layer ? layer->time : 0,
						 .pause = LEAST_PAUSE};
	for (; (layer = top_layer(history)) && layer->bytes >= bytes; history->layers->len--) {
		uint64_t building = history->top_time - MIN(layer->time, history->top_time);

		history->pause = MAX(history->pause, MIN(building, MOST_PAUSE));
	}
	if (is_exiting)
		history->pause = UINT64_MAX;
	if (bytes < history->low) {
		history->low = bytes;
		history->low_time = before.time;
		history->gained = 0;
	}
}

static void history_rise(struct size_history *history, const struct change *change, int64_t bytes,
			 bool is_exiting)
{
	const struct layer *layer = top_layer(history);
	int64_t most = history->has_exit ? MOST_WRAPPER_GAIN : MOST_GAIN;

	if (!layer || history->bytes > layer->bytes + layer->bytes / LAYER_SHARE)
		g_array_append_vals(history->layers, &(struct layer){history->bytes, change->time},
				    1);
	if (!is_exiting && (change->type == CHANGE_FILL || change->type == CHANGE_UNPLACED))
		history->gained +=
			(bytes - history->bytes) / (change->kind == KIND_FILE ? FAULT_AROUND : 1);
	if (bytes >= history->top ||
	    history->gained > MIN((history->top - history->low) / GAIN_SHARE, most))
		history->is_falling = false;
}

/* `change` came at `before`, and has left `totals`. */
static void history_follow(const struct end_search *search, struct size_history *history,
			   const struct change *change, struct instant before,
			   const struct totals *totals)
{
	int64_t bytes = MAX(totals_size(totals, MEASURE_SWAP), 0);

	history_wait(history, change->time);
	if (bytes < history->bytes)
		history_fall(history, before, search->onset, bytes,
			     search->is_exiting[change->stack]);
	else if (bytes > history->bytes)
		history_rise(history, change, bytes, search->is_exiting[change->stack]);
	history->bytes = bytes;
	history->most = MAX(history->most, bytes - totals->resident[KIND_FILE]);
	if (change->type == CHANGE_PROCESS_START && change->time)
		history->inherited = history->most;
}

static bool is_followed_by_exec(const struct trace_identity *identity)
{
	return identity->next && identity->next->cause == CHANGE_PROCESS_EXEC;
}

/* Whether a stretch ends in a way that lets a program clean up. */
static bool may_tear_down(const struct trace_identity *last)
{
	const struct trace_process *process = last->process;

	if (last->next)
		return is_followed_by_exec(last);
	return process_has_status(process) &&
	       !(WIFSIGNALED(process->status) && WTERMSIG(process->status) == SIGKILL);
}

static struct instant history_end(struct size_history *history, const struct trace_identity *last,
				  struct instant onset)
{
	if (history)
		history_wait(history, last->last.time);
	if (!history || !may_tear_down(last))
		return last->last;
	return history->is_falling ? history->start : onset;
}

/* Only a program on its way out calls these. */
static bool is_exit_function(const char *name)
{
	static const char *const names[] = {"exit", "__run_exit_handlers", "quick_exit",
					    "Py_FinalizeEx", NULL};

	return g_strv_contains(names, name);
}

static struct size_history *history_of(struct end_search *search, const struct space *space)
{
	uint32_t process = space->identity->process->id;
	struct size_history *history = id_table_get(search->programs, process);

	if (!history) {
		history = history_create();
		g_hash_table_insert(search->programs, id_key(process), history);
	}
	return history;
}

static void follow_change(struct end_search *search, const struct change *change, bool is_leaving)
{
	struct instant before = {replay_instant(search->replay).position - 1, change->time};
	const struct space *space = change->type == CHANGE_MARK
					    ? replay_process_space(search->replay, change->process)
					    : replay_space(search->replay, change->space);
	struct size_history *history;

	/* One half of a settled pair would look like a release, and the other like a gain. */
	if (change->flags & PAGES_SETTLED)
		return;
	history = space && space->identity ? history_of(search, space) : NULL;
	if (history && space->heap)
		free_run_follow(&history->frees, space, change, before);
	if (!is_leaving)
		search->onset = free_run_start(history ? &history->frees : NULL, before);
	history_follow(search, search->sum, change, before, replay_totals(search->replay));
	if (history)
		history_follow(search, history, change, before, &space->totals);
}

/* Such an exit starts no teardown, which would put the parent's pages into `end` twice. */
static bool is_exit_of_copy(const struct size_history *sum, const struct size_history *program)
{
	int64_t little = program ? MIN(program->inherited / COPY_SHARE, MOST_GAIN) : 0;

	return little > 0 && program->most - program->inherited < little &&
	       (!sum->is_falling || sum->top - sum->bytes < little);
}

/* An exec goes on with another program, unless it is a wrapper's after an exit. */
static void after_change(void *context, const struct change *change)
{
	struct end_search *search = context;
	const struct trace_identity *leaving = g_steal_pointer(&search->leaving);
	struct size_history *sum = search->sum;
	bool had_exit = sum->is_falling && sum->has_exit;

	follow_change(search, change, leaving);
	if (leaving && is_followed_by_exec(leaving)) {
		sum->is_falling &= had_exit;
	} else if (leaving) {
		sum->is_falling &= !search->is_copy;
		sum->has_exit = true;
		if (sum->bytes <= sum->top / WRAPPER_SHARE)
			sum->pause = UINT64_MAX;
	}
}

static int compare_exits(const void *left, const void *right)
{
	const struct program_end *a = left, *b = right;
	uint64_t first = a->identity->last.position, second = b->identity->last.position;

	return (first > second) - (first < second);
}

static GArray *list_programs(const struct trace *trace, const struct selection *selection)
{
	const GPtrArray *processes = trace_processes(trace);
	GArray *programs = g_array_new(FALSE, FALSE, sizeof(struct program_end));

	for (guint i = 0; i < processes->len; i++) {
		const struct trace_process *process = processes->pdata[i];

		for (const struct trace_identity *at = process->first; at; at = at->next)
			if (selection_has(selection, at) && (!at->next || is_followed_by_exec(at) ||
							     !selection_has(selection, at->next)))
				g_array_append_vals(programs, &(struct program_end){at, at->last},
						    1);
	}
	g_array_sort(programs, compare_exits);
	return programs;
}

static void at_exit(void *context)
{
	struct end_search *search = context;
	GArray *programs = search->ends->programs;
	struct program_end *program = &g_array_index(programs, struct program_end, search->ended++);
	const struct trace_identity *last = program->identity;
	struct size_history *history = id_table_get(search->programs, last->process->id);
	struct instant start = trace_summary(replay_trace(search->replay))->start;
	struct instant onset = free_run_start(history ? &history->frees : NULL, last->last);
	struct instant end = history_end(search->sum, last, onset);

	program->at = history_end(history, last, onset);
	search->onset = may_tear_down(last) ? onset : last->last;
	search->is_copy = is_exit_of_copy(search->sum, history);
	search->leaving = last;
	g_hash_table_remove(search->programs, id_key(last->process->id));
	if (search->ended < programs->len)
		replay_schedule(search->replay, program[1].identity->last, at_exit, search);
	else if (may_tear_down(last))
		search->ends->all = end.position < start.position ? start : end;
}

void teardown_observe(struct replay *replay, const struct selection *selection, struct ends *ends)
{
	struct end_search *search = replay_new(replay, struct end_search);

	*ends = (struct ends){selection_exit(selection),
			      list_programs(replay_trace(replay), selection)};
	*search = (struct end_search){
		.replay = replay,
		.is_exiting = replay_keep(
			replay, stacks_inside(replay_trace(replay), is_exit_function), g_free),
		.programs = replay_id_table(replay, history_destroy),
		.sum = replay_keep(replay, history_create(), history_destroy),
		.ends = ends,
	};
	replay_observe(replay, (struct observer){search, .after = after_change});
	if (ends->programs->len)
		replay_schedule(replay,
				g_array_index(ends->programs, struct program_end, 0).identity->last,
				at_exit, search);
}
