/*
 * Prints what `top` holds at some instants of a trace: `top_snapshots FILE NANOSECONDS...`, in
 * rising order. A row is the time, the metric, the PID, the size, the growth, and a call site's
 * name and source, which are empty for the whole process.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "query/top.h"

static uint64_t cut;

/* The linker sends the model's calls here, so that to it the trace has only come as far as `cut`.
 */
bool run_to_cut(struct replay *replay, struct instant instant,
		GError **error) __asm__("__wrap_replay_run_to");
bool run_to(struct replay *replay, struct instant instant,
	    GError **error) __asm__("__real_replay_run_to");

bool run_to_cut(struct replay *replay, struct instant instant, GError **error)
{
	return run_to(replay, instant_at_time(MIN(instant.time, cut)), error);
}

static void print_rows(const GArray *rows, enum measure measure)
{
	for (guint i = 0; i < rows->len; i++) {
		const struct top_row *row = &g_array_index(rows, struct top_row, i);

		printf("%" PRIu64 "\t%s\t%s\t%" PRId64 "\t%" PRId64 "\t%s\t%s\n", cut,
		       measures[measure].metric, row->identity->process->pid_text,
		       row->figures[TOP_RESIDENT], row->figures[TOP_GROWTH],
		       row->site ? row->site->name : "", row->site ? row->site->source : "");
	}
}

int main(int argc, char **argv)
{
	int fd = argc > 1 ? open(argv[1], O_RDONLY | O_CLOEXEC) : -1;
	g_autoptr(GError) error = NULL;
	g_autoptr(Trace) trace = trace_follow(fd, "the trace");
	g_autoptr(Selection) selection = selection_create(trace, NULL, NULL);
	g_autoptr(TopModel) model = top_model_create(trace, selection);

	while (!trace_summary(trace)->exhausted)
		if (!trace_read_more(trace, &error))
			g_error("%s", error->message);
	for (int i = 2; i < argc; i++) {
		g_autoptr(TopSnapshot) snapshot = NULL;

		cut = strtoull(argv[i], NULL, 10);
		if (!top_model_catch_up(model, &error))
			g_error("%s", error->message);
		snapshot = top_snapshot_create(model);
		print_rows(snapshot->processes, snapshot->measure);
		print_rows(snapshot->sites, snapshot->measure);
	}
	return 0;
}
