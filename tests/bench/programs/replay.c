/* Replays a trace into the ledger, and prints the changes, the seconds and the peak RSS in bytes.
 */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "query/replay/replay.h"

/* getrusage() would count the process that forked this one. */
static uint64_t peak_resident(void)
{
	g_autofree char *status = NULL;

	if (!g_file_get_contents("/proc/self/status", &status, NULL, NULL))
		errx(1, "cannot read /proc/self/status");
	return g_ascii_strtoull(strstr(status, "VmHWM:") + strlen("VmHWM:"), NULL, 10) * 1024;
}

int main(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;

	if (argc != 2)
		errx(2, "usage: replay TRACE");

	g_autoptr(Trace) trace = trace_open(argv[1], &error);
	g_autoptr(Selection) selection = trace ? selection_create(trace, NULL, &error) : NULL;

	if (!selection)
		errx(1, "%s", error->message);

	g_autoptr(GTimer) timer = g_timer_new();
	g_autoptr(Replay) replay = replay_create(trace, selection);
	struct instant last = trace_summary(trace)->last;

	if (!replay_run_to(replay, last, &error))
		errx(1, "%s", error->message);
	printf("%" PRIu64 " %f %" PRIu64 "\n", last.position, g_timer_elapsed(timer, NULL),
	       peak_resident());
	return 0;
}
