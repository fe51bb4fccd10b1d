#include "report/history/writers.h"

#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>

#include "query/metrics.h"
#include "query/stacks/stack_texts.h"
#include "text/call_text.h"
#include "text/escape.h"
#include "text/region_mode.h"

#define LINE_START "%11s %7s %7s %10s  "
enum { EFFECT_COLUMNS = 18 };

struct text_printer {
	const struct trace *trace;
	const struct history_query *query;
	bool stacks;
	struct stack_texts *texts;
	FILE *out;
	GString *line;
	bool found_address;
};

static void append_range(GString *line, const struct change *change)
{
	g_string_append_printf(line, " 0x%" PRIx64 "-0x%" PRIx64, change->start, change->end);
}

static void append_pages(GString *line, const struct history_entry *entry)
{
	const struct change *change = &entry->change;
	int64_t pages = ABS(entry->bytes) / (int64_t)PAGE_BYTES;

	if (change->type != CHANGE_UNPLACED)
		append_range(line, change);
	g_string_append_printf(line, " %" PRId64 " ", pages);
	if (change->type != CHANGE_DROP)
		g_string_append_printf(line, "%s ", kind_names[change->kind]);
	g_string_append(line, pages == 1 ? "page" : "pages");
	if (moves_through_swap(change))
		g_string_append(line, change->type == CHANGE_FILL ? " came back" : " went to swap");
	else if (change->type == CHANGE_DROP && !entry->impact.rss_change)
		g_string_append(line, " from swap");
	if (change->flags & PAGES_HUGE)
		g_string_append(line, " (huge)");
	if (change->flags & (PAGES_AUDITED | PAGES_SETTLED))
		g_string_append(line, " (found by the audit)");
	if (change->type == CHANGE_UNPLACED)
		g_string_append(line, " at no known address");
	if (entry->region)
		g_string_append_printf(line, " in %s", entry->region);
	if (entry->last_time > change->time)
		g_string_append_printf(line, " over %s",
				       duration_text(entry->last_time - change->time).text);
}

static void append_exit(GString *line, int32_t status)
{
	if (status == EXIT_UNKNOWN)
		g_string_append(line, " from the trace, with no known status");
	else if (WIFSIGNALED(status))
		g_string_append_printf(line, " by %s", signal_text(WTERMSIG(status)).text);
	else
		g_string_append_printf(line, " with status %d", WEXITSTATUS(status));
}

static void append_details(GString *line, const struct trace *trace,
			   const struct history_entry *entry)
{
	const struct change *change = &entry->change;

	switch (change->type) {
	case CHANGE_PROCESS_START:
		if (entry->identity->process->parent)
			g_string_append_printf(line, " as a child of %s:",
					       entry->identity->process->parent->pid_text);
		/* fall through */
	case CHANGE_PROCESS_EXEC:
		g_string_append_printf(line, " %s", trace_string(trace, change->identity.command));
		break;
	case CHANGE_PROCESS_RENAME:
		g_string_append_printf(line, " to %s in cgroup %s",
				       trace_string(trace, change->identity.comm),
				       trace_string(trace, change->identity.cgroup));
		break;
	case CHANGE_PROCESS_EXIT:
		append_exit(line, change->exit.status);
		break;
	case CHANGE_THREAD:
		g_string_append_printf(line, " %s", trace_string(trace, change->thread.name));
		break;
	case CHANGE_MAP:
	case CHANGE_ALTER:
		append_range(line, change);
		g_string_append_printf(line, " %s %s", region_mode(change->region.flags).text,
				       entry->region ? entry->region : "");
		break;
	case CHANGE_UNMAP:
		append_range(line, change);
		break;
	case CHANGE_MOVE:
		append_range(line, change);
		g_string_append_printf(line, " to 0x%" PRIx64, change->move.to);
		break;
	case CHANGE_MARK:
		g_string_append_printf(line, " @%s", trace_string(trace, change->mark.name));
		break;
	case CHANGE_OOM:
		g_string_append(line, " killer chose this process");
		break;
	case CHANGE_CRASH:
		g_string_append_printf(line, " by %s at 0x%" PRIx64,
				       signal_text(change->crash.signal).text,
				       change->crash.address);
		break;
	case CHANGE_LOSS:
		g_string_append_printf(line, " of %" PRIu64 " events and %" PRIu64 " stacks",
				       change->loss.events, change->loss.stacks);
		break;
	default:
		append_pages(line, entry);
	}
}

static void append_event(GString *line, const struct trace *trace,
			 const struct history_entry *entry)
{
	const struct change *change = &entry->change;

	if (change->type == CHANGE_CALL) {
		g_autofree char *call = call_text(change);

		g_string_append(line, call);
		/* The arguments have only the number of a file descriptor. */
		if (change->call.name == CALL_MMAP && entry->region && *entry->region == '/')
			g_string_append_printf(line, " <%s>", entry->region);
	} else {
		g_string_append(line, history_entry_type(change));
		append_details(line, trace, entry);
	}
	if (entry->impact.effects & 1U << EFFECT_MOVED)
		g_string_append_printf(line, " (0x%" PRIx64 " is now 0x%" PRIx64 ")",
				       entry->impact.moved_from, entry->impact.moved_to);
}

static void append_effects(GString *line, unsigned effects)
{
	g_autoptr(GString) names = g_string_new(NULL);

	for (unsigned effect = 0; effect < EFFECT_COUNT; effect++)
		if (effects & 1U << effect)
			g_string_append_printf(names, "%s%s", names->len ? "," : "",
					       effect_names[effect]);
	g_string_append_printf(line, "%-*s ", EFFECT_COLUMNS, names->len ? names->str : "-");
}

/* To the microsecond. Printing a double would be a fifth of the cost of a line. */
static struct short_text exact_time_text(const struct trace *trace, uint64_t time)
{
	uint64_t microseconds = (time + 500) / 1000;

	if (time_is_by_clock(trace))
		return short_printf("%s.%06" PRIu64, clock_text(trace, time).text,
				    (trace_summary(trace)->header.wall_time + time) / 1000 %
					    G_USEC_PER_SEC);
	return short_printf("%" PRIu64 ".%06" PRIu64, microseconds / G_USEC_PER_SEC,
			    microseconds % G_USEC_PER_SEC);
}

static void append_columns(GString *line, const struct trace *trace,
			   const struct history_entry *entry)
{
	struct short_text time = exact_time_text(trace, entry->change.time);
	struct short_text tid = {"-"}, rss = {"0"};

	if (entry->change.tid)
		tid = short_printf("%u", entry->change.tid);
	if (entry->impact.rss_change)
		rss = short_printf("%+" PRId64 "K", entry->impact.rss_change / 1024);
	g_string_append_printf(line, LINE_START, time.text,
			       entry->identity ? entry->identity->process->pid_text : "-", tid.text,
			       rss.text);
}

/* Innermost frame first, as under strace -k. */
static void render_stack(GString *out, const GArray *frames)
{
	g_autoptr(GArray) shown = g_array_copy((GArray *)frames);

	frames_leave_out_interpreter(shown);
	for (guint i = shown->len; i-- > 0;)
		frame_describe(g_string_append(out, "\n\t> "),
			       &g_array_index(shown, struct frame, i));
}

static void print_entry(void *context, const struct history_entry *entry)
{
	struct text_printer *printer = context;
	GString *line = g_string_truncate(printer->line, 0);
	g_autoptr(GString) event = g_string_new(NULL);
	const char *stack = printer->stacks || entry->change.stack != STACK_NONE
				    ? stack_text(printer->texts, entry->change.stack)
				    : "";

	append_columns(line, printer->trace, entry);
	if (printer->query->watches_address)
		append_effects(line, entry->impact.effects);
	append_event(event, printer->trace, entry);
	append_plain(line, event->str);
	if (!printer->stacks && *stack)
		g_string_append(line, "  <- ");
	fprintf(printer->out, "%s%s\n", line->str, stack);
	printer->found_address |= entry->impact.effects;
}

bool history_write_text(struct trace *trace, const struct selection *selection,
			const struct history_query *query, bool stacks, FILE *out, GError **error)
{
	g_autoptr(GString) line = g_string_new(NULL);
	g_autoptr(StackTexts) texts =
		stack_texts_create(trace, stacks ? render_stack : render_call_site);
	struct text_printer printer = {trace, query, stacks, texts, out, line, false};
	struct left_out left_out;
	struct short_text heading = short_printf("%*s", (int)strlen(exact_time_text(trace, 0).text),
						 time_is_by_clock(trace) ? "TIME" : "SECONDS");

	fprintf(out, LINE_START, heading.text, "PID", "TID", "RSS");
	if (query->watches_address)
		fprintf(out, "%-*s ", EFFECT_COLUMNS, "EFFECT");
	fputs("EVENT\n", out);
	if (!history_visit(trace, selection, query, print_entry, &printer, &left_out, error))
		return false;
	if (history_is_filtered(query))
		fprintf(out,
			"The filters left out %" PRIu64 " event%s, with a change in RSS of %s.\n",
			left_out.entries, left_out.entries == 1 ? "" : "s",
			signed_size_text(left_out.impact.rss_change).text);
	if (query->watches_address && !printer.found_address && !left_out.impact.effects)
		fprintf(out,
			"No selected process mapped, touched or released 0x%" PRIx64
			" in this window.\n",
			query->address);
	return true;
}
