/*
 * No event says that a teardown begins. So any release may be its start, until the program shows
 * that it goes on: it takes memory again, or it pauses for longer than freeing could need.
 */
#include "report/replay/teardown.h"

#include <signal.h>
#include <sys/wait.h>

#include "report/replay/replay.h"
#include "report/text/units.h"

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
struct watch {
	int64_t bytes;
	GArray *layers;
	int64_t inherited, most; /* without file pages, which a fork does not copy */
	bool is_falling;
	/* While it falls: */
	struct instant start;
	int64_t top, low, gained;
	uint64_t top_time, low_time, pause;
	bool has_exit; /* a process has exited since `start` */
};

struct search {
	struct replay *replay;
	bool *is_exiting;     /* by stack */
	GHashTable *programs; /* from struct trace_process to struct watch */
	struct watch *sum;
};

static struct watch *watch_create(void)
{
	struct watch *watch = g_new0(struct watch, 1);

	watch->layers = g_array_new(FALSE, FALSE, sizeof(struct layer));
	return watch;
}

static void watch_destroy(void *watch)
{
	g_array_unref(((struct watch *)watch)->layers);
	g_free(watch);
}

static struct layer *top_layer(const struct watch *watch)
{
	guint count = watch->layers->len;

	return count ? &g_array_index(watch->layers, struct layer, count - 1) : NULL;
}

/* Ends a fall that has paused for too long. */
static void watch_wait(struct watch *watch, uint64_t time)
{
	if (watch->is_falling && time - watch->low_time > watch->pause)
		watch->is_falling = false;
}

static void watch_fall(struct watch *watch, struct instant before, int64_t bytes, bool is_exiting)
{
	const struct layer *layer = top_layer(watch);

	if (!watch->is_falling)
		*watch = (struct watch){.layers = watch->layers,
					.inherited = watch->inherited,
					.most = watch->most,
					.is_falling = true,
					.start = before,
					.top = watch->bytes,
					.low = watch->bytes,
					.top_time = layer ? layer->time : 0,
					.pause = LEAST_PAUSE};
	for (; (layer = top_layer(watch)) && layer->bytes >= bytes; watch->layers->len--) {
		uint64_t building = watch->top_time - MIN(layer->time, watch->top_time);

		watch->pause = MAX(watch->pause, MIN(building, MOST_PAUSE));
	}
	if (is_exiting)
		watch->pause = UINT64_MAX;
	if (bytes < watch->low) {
		watch->low = bytes;
		watch->low_time = before.time;
		watch->gained = 0;
	}
}

static void watch_rise(struct watch *watch, const struct change *change, int64_t bytes,
		       bool is_exiting)
{
	const struct layer *layer = top_layer(watch);
	int64_t most = watch->has_exit ? MOST_WRAPPER_GAIN : MOST_GAIN;

	if (!layer || watch->bytes > layer->bytes + layer->bytes / LAYER_SHARE)
		g_array_append_vals(watch->layers, &(struct layer){watch->bytes, change->time}, 1);
	if (!is_exiting && (change->type == CHANGE_FILL || change->type == CHANGE_UNPLACED))
		watch->gained +=
			(bytes - watch->bytes) / (change->kind == KIND_FILE ? FAULT_AROUND : 1);
	if (bytes >= watch->top ||
	    watch->gained > MIN((watch->top - watch->low) / GAIN_SHARE, most))
		watch->is_falling = false;
}

/* `change` came at `before`, and has left `totals`. */
static void watch_follow(const struct search *search, struct watch *watch,
			 const struct change *change, struct instant before,
			 const struct totals *totals)
{
	int64_t bytes = MAX(totals_rss(totals) + totals->swap, 0);

	watch_wait(watch, change->time);
	if (bytes < watch->bytes)
		watch_fall(watch, before, bytes, search->is_exiting[change->stack]);
	else if (bytes > watch->bytes)
		watch_rise(watch, change, bytes, search->is_exiting[change->stack]);
	watch->bytes = bytes;
	watch->most = MAX(watch->most, bytes - totals->resident[KIND_FILE]);
	if (change->type == CHANGE_PROCESS_START && change->time)
		watch->inherited = watch->most;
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
	return process->exited && process->status != EXIT_UNKNOWN &&
	       !(WIFSIGNALED(process->status) && WTERMSIG(process->status) == SIGKILL);
}

static struct instant watch_end(struct watch *watch, const struct trace_identity *last)
{
	if (watch)
		watch_wait(watch, last->last.time);
	return watch && watch->is_falling && may_tear_down(last) ? watch->start : last->last;
}

/* For each stack, whether it lies in a function that only a program on its way out calls. */
static bool *find_exiting_stacks(const struct trace *trace)
{
	static const char *const names[] = {"exit", "__run_exit_handlers", "quick_exit",
					    "Py_FinalizeEx", NULL};
	bool *is_exiting = g_new0(bool, trace_stack_limit(trace));

	for (uint32_t id = STACK_FIRST_FREE; id < trace_stack_limit(trace); id++) {
		struct trace_stack node = trace_stack(trace, id);
		struct trace_location location = trace_location(trace, node.location);

		is_exiting[id] =
			is_exiting[node.parent] ||
			(node.location &&
			 g_strv_contains(names, location.lines[location.line_count - 1].function));
	}
	return is_exiting;
}

static bool step(struct search *search, GError **error)
{
	uint64_t position = replay_instant(search->replay).position;
	const struct change *change = replay_step(search->replay, error);
	const struct space *space;
	struct instant before;
	struct watch *watch;

	/* One half of a settled pair would look like a release, and the other like a gain. */
	if (!change || change->flags & PAGES_SETTLED)
		return change;
	before = (struct instant){position, change->time};
	watch_follow(search, search->sum, change, before, replay_totals(search->replay));
	space = replay_space(search->replay, change->space);
	if (!space || !space->identity)
		return true;
	watch = g_hash_table_lookup(search->programs, space->identity->process);
	if (!watch) {
		watch = watch_create();
		g_hash_table_insert(search->programs, (void *)space->identity->process, watch);
	}
	watch_follow(search, watch, change, before, &space->totals);
	return true;
}

/* Such an exit starts no teardown, which would put the parent's pages into `end` twice. */
static bool is_exit_of_copy(const struct watch *sum, const struct watch *program)
{
	int64_t little = program ? MIN(program->inherited / COPY_SHARE, MOST_GAIN) : 0;

	return little > 0 && program->most - program->inherited < little &&
	       (!sum->is_falling || sum->top - sum->bytes < little);
}

/* An exec goes on with another program, unless it is a wrapper's after an exit. */
static bool step_over_exit(struct search *search, const struct program_end *program, bool is_copy,
			   GError **error)
{
	struct watch *sum = search->sum;
	bool had_exit = sum->is_falling && sum->has_exit;

	if (!step(search, error))
		return false;
	if (is_followed_by_exec(program->identity)) {
		sum->is_falling &= had_exit;
		return true;
	}
	sum->is_falling &= !is_copy;
	sum->has_exit = true;
	if (sum->bytes <= sum->top / WRAPPER_SHARE)
		sum->pause = UINT64_MAX;
	return true;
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

static bool follow_programs(struct search *search, GArray *programs, struct instant *end,
			    GError **error)
{
	for (guint i = 0; i < programs->len; i++) {
		struct program_end *program = &g_array_index(programs, struct program_end, i);
		const struct trace_identity *last = program->identity;
		struct watch *watch;
		bool is_copy;

		while (replay_instant(search->replay).position < last->last.position)
			if (!step(search, error))
				return false;
		watch = g_hash_table_lookup(search->programs, last->process);
		program->at = watch_end(watch, last);
		*end = watch_end(search->sum, last);
		is_copy = is_exit_of_copy(search->sum, watch);
		g_hash_table_remove(search->programs, last->process);
		if (i + 1 < programs->len &&
		    program[1].identity->last.position > last->last.position &&
		    !step_over_exit(search, program, is_copy, error))
			return false;
	}
	return true;
}

static bool find_ends(struct trace *trace, const struct selection *selection, GArray *programs,
		      struct instant *end, GError **error)
{
	g_autoptr(Replay) replay = replay_create(trace, selection, REPLAY_NO_REGIONS);
	g_autoptr(GHashTable) watches = g_hash_table_new_full(NULL, NULL, NULL, watch_destroy);
	struct search search = {replay, find_exiting_stacks(trace), watches, watch_create()};
	bool found = follow_programs(&search, programs, end, error);

	watch_destroy(search.sum);
	g_free(search.is_exiting);
	return found;
}

bool teardown_find(struct trace *trace, const struct selection *selection, struct instant *end,
		   GError **error)
{
	g_autoptr(GArray) programs = list_programs(trace, selection);
	struct instant start = trace_summary(trace)->start;

	*end = selection_exit(selection);
	if (!programs->len ||
	    !may_tear_down(g_array_index(programs, struct program_end, programs->len - 1).identity))
		return true;
	if (!find_ends(trace, selection, programs, end, error))
		return false;
	if (end->position < start.position)
		*end = start;
	return true;
}

GArray *teardown_find_each(struct trace *trace, const struct selection *selection, GError **error)
{
	g_autoptr(GArray) programs = list_programs(trace, selection);
	struct instant end;

	return find_ends(trace, selection, programs, &end, error) ? g_steal_pointer(&programs)
								  : NULL;
}
