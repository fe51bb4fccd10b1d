#include "report/census/text.h"

#include "report/census/table.h"
#include "report/census/words.h"
#include "report/formats/site_table.h"
#include "text/escape.h"

/* With these, a report's verdict and its types fit into 24 lines. */
#define REPORT_ROWS 4

static void append_probes(GString *out, const struct heap_answer *answer, unsigned columns)
{
	const struct heap_callers *callers = answer->callers;
	g_autoptr(GString) text = g_string_new(NULL);

	g_string_printf(
		text,
		"Probed for %s: each of %s calls to the allocator took 1 to 15 us longer. "
		"Those named asked for blocks of that size in that time. They may have freed "
		"them since, and other code may have made the blocks that stay.",
		duration_text(callers->duration).text, count_text((int64_t)callers->calls).text);
	if (!callers->calls)
		g_string_printf(
			text,
			"Probed for %s, and saw no call: the process was idle, or reaches its "
			"allocator in another way.",
			duration_text(callers->duration).text);
	if (trace_summary(callers->trace)->lost_events)
		g_string_append(text, " Some calls were lost.");
	if (census_has_allocator(answer->contents->last, ALLOCATOR_PYMALLOC))
		g_string_append_printf(
			text,
			" An optimised Python inlines its allocator, so that probes miss "
			"most requests of up to 512 bytes. `sudo rssblame -p %u -d 30s` "
			"names the lines that touch new pages.",
			answer->pid);
	append_wrapped(g_string_append_c(out, '\n'), text->str, columns - 1);
}

static void append_next_step(GString *out, const struct heap_answer *answer)
{
	const struct heap_contents *contents = answer->contents;

	if (contents->verdict == TREND_GROWING && !answer->callers)
		g_string_append_printf(out,
				       "\nNext, to see who asks for such blocks:\n"
				       "  sudo rssblame heap -p %u --for 5s --callers\n",
				       answer->pid);
	else if (contents->verdict == TREND_OUTSIDE)
		g_string_append_printf(out,
				       "\nNext, to see which code touches that memory:\n"
				       "  sudo rssblame -p %u -d 30s\n",
				       answer->pid);
	else if (contents->verdict == TREND_SHORT)
		g_string_append_printf(
			out,
			"\nNext, to see what grows:\n"
			"  sudo rssblame heap -p %u --for %.0fs\n",
			answer->pid,
			MAX(10, 5.0 * (double)(contents->last->time - contents->first->time) /
					NS_PER_SECOND));
}

void heap_answer_write_text(const struct heap_answer *answer, FILE *out)
{
	const struct heap_contents *contents = answer->contents;
	struct text_size size = text_size_of(out);
	g_autoptr(GString) text = g_string_new(NULL);
	g_autofree char *whose = census_whose(answer->comm, short_printf("%u", answer->pid).text);
	g_autofree char *verdict = census_verdict(contents, whose);
	g_autofree char *figures = census_figures(contents->last);
	g_autofree char *heading = g_strconcat("Heap: ", figures, NULL);
	g_autofree char *allocators = census_allocators(contents->last);

	append_wrapped(text, verdict, size.columns - 1);
	append_wrapped(text, heading, size.columns - 1);
	g_string_append_printf(text, "Read from the tables of %s in %s", allocators,
			       duration_text(contents->last->duration).text);
	if (contents->count > 1)
		g_string_append_printf(
			text, ", %u times over %s", contents->count,
			duration_text(contents->last->time - contents->first->time).text);
	g_string_append(text, ".\n\n");
	census_table_append(text, contents, answer->callers,
			    census_row_count(contents, answer->top, DEFAULT_TOP), size.width);
	if (answer->callers)
		append_probes(text, answer, size.columns);
	append_next_step(text, answer);
	fputs(text->str, out);
}

void census_append_text(GString *out, const struct report *report, struct text_size size)
{
	g_auto(ShownCensus) shown = census_shown(report);

	if (!shown.contents)
		return;
	if (shown.verdict)
		append_wrapped(out, shown.verdict, size.columns - 1);
	append_wrapped(out, shown.heading, size.columns - 1);
	census_table_append(out, shown.contents, NULL,
			    census_row_count(shown.contents, report->top, REPORT_ROWS), size.width);
	g_string_append_c(out, '\n');
}
