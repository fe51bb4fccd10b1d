#include "cli/record_messages.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "capture/running.h"
#include "cli/cli.h"
#include "report/formats/format.h"
#include "text/escape.h"
#include "text/process_text.h"
#include "text/units.h"
#include "trace/process_names.h"

#define MOST_NAMED 5

static void clear_status(const struct record_messages *messages)
{
	if (messages->shows_status)
		fputs(CLEAR_LINE, stderr);
}

static void warn_of_unknown_name(const char *wanted)
{
	g_autoptr(GHashTable) all = running_names();
	g_autofree char **names = (char **)g_hash_table_get_keys_as_array(all, NULL);
	g_autoptr(GString) near = g_string_new(NULL);
	unsigned count = 0;

	for (char **name = names; *name && count < MOST_NAMED; name++)
		if (names_are_near(*name, wanted))
			g_string_append_printf(near, "%s%s",
					       count++ ? ", " : " The nearest names are: ", *name);
	cli_message("warning: no process is named %s yet.%s%s", wanted, near->str,
		    count ? "." : "");
}

void say_if_no_match(const struct target *target, const struct recorder_start *start)
{
	if (start->processes)
		return;
	if (target->kind == TARGET_CGROUP)
		cli_message("warning: no process is in the cgroup %s yet.", target->name);
	if (target->kind == TARGET_COMM)
		warn_of_unknown_name(target->name);
}

void say_recording(struct record_messages *messages, const struct recorder_options *options,
		   const struct recorder_start *start, const char *path)
{
	const struct target *target = &options->target;
	g_autofree char *text =
		target->command ? g_strdup(target->command[0]) : target_text(target);
	g_autofree char *description = target_describe(target->kind, text);
	const char *where = strcmp(path, "-") ? path : "stdout";

	if (!messages->quiet && target->command)
		cli_message("recording %s, run as %s, to %s%s", description, start->user, where,
			    start->takes_stdout ? ". Its own output goes to stderr." : "");
	else if (!messages->quiet)
		cli_message("recording %s to %s%s", description, where,
			    options->duration || !isatty(STDERR_FILENO) ? "" : ". Ctrl-C ends it.");
	say_if_no_match(target, start);
	messages->shows_status = !messages->quiet && !target->command && isatty(STDERR_FILENO);
}

void say_status(struct record_messages *messages, const struct recorder_status *status)
{
	uint64_t interval = MAX(status->elapsed - messages->status.elapsed, 1);
	uint64_t rate = (status->events - messages->status.events) * NS_PER_SECOND / interval;

	messages->status = *status;
	if (messages->shows_status && status->heaps_left)
		fprintf(stderr, CLEAR_LINE "Reading the heaps: %u left. Ctrl-C skips that.",
			status->heaps_left);
	else if (messages->shows_status)
		fprintf(stderr,
			CLEAR_LINE "%s  %u process%s  %" PRIu64 " events/s  RSS %s  lost %" PRIu64,
			duration_text(status->elapsed).text, status->processes,
			status->processes == 1 ? "" : "es", rate,
			size_text((int64_t)status->resident_bytes).text,
			status->lost_events + status->lost_stacks);
}

void say_waiting(const struct record_messages *messages, const GArray *pids)
{
	g_autoptr(GString) list = g_string_new(NULL);

	for (guint i = 0; i < MIN(pids->len, MOST_NAMED); i++) {
		pid_t pid = g_array_index(pids, pid_t, i);
		g_autofree char *name = running_name(pid);

		g_string_append_printf(list, "%s%s [%d]", i ? ", " : "", name ? name : "a process",
				       pid);
	}
	if (pids->len > MOST_NAMED)
		g_string_append_printf(list, " and %u more", pids->len - MOST_NAMED);
	clear_status(messages);
	cli_message("still waiting for %s. Ctrl-C ends the recording; --no-wait would not wait.",
		    list->str);
}

void say_losses(const struct record_messages *messages)
{
	const struct recorder_status *status = &messages->status;

	clear_status(messages);
	if (status->lost_events || status->lost_stacks)
		cli_message(
			"lost %" PRIu64 " events and %" PRIu64
			" stacks, so some bytes may have no call site. A larger --buffer helps.",
			status->lost_events, status->lost_stacks);
	if (status->lacks_disk)
		cli_message(
			"ended the recording after %s, before its trace fills the disk. To keep "
			"going within a fixed size, record with --keep SIZE, such as --keep 500M.",
			duration_text(status->elapsed).text);
	if (status->dropped_marks)
		cli_message("dropped the last %" PRIu64
			    " marks, as the programs made more than a trace keeps.",
			    status->dropped_marks);
	if (status->names_shortage) {
		g_autoptr(GError) error = NULL;

		recorder_fail(&error, "some code may have no names: %s.",
			      g_strerror(status->names_shortage));
		cli_print_error(error);
	}
}

void say_recorded(const struct record_messages *messages, const char *trace)
{
	g_autoptr(GString) next = g_string_new("rssblame report");
	struct stat status;

	if (messages->quiet || stat(trace, &status))
		return;
	if (strcmp(trace, DEFAULT_TRACE_PATH) != 0) {
		g_string_append(next, *trace == '-' ? " ./" : " ");
		append_shell_word(next, trace);
	}
	cli_message(
		"wrote %s (%s, %" PRIu64 " events in %s). Next: %s", trace,
		S_ISDIR(status.st_mode) ? "a folder of segments" : size_text(status.st_size).text,
		messages->status.events, duration_text(messages->status.elapsed).text, next->str);
}

void say_reported(const struct record_messages *messages, const char *trace, const char *report)
{
	bool is_page = report_format_for_path(report) == report_format_named("html");

	if (!messages->quiet)
		cli_message("wrote %s and %s.%s", trace, report,
			    is_page ? " Open that in a browser for the flame graph." : "");
}
