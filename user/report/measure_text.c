#include "report/measure_text.h"

#include "query/call_sites.h"
#include "report/formats/call_site_text.h"
#include "text/units.h"

#define SITE_COLUMNS 160

/* Why the figure may be above the kernel's Pss. Without `totals`, what holds for any trace. */
static void append_unknown_sharers(GString *line, const struct totals *totals)
{
	g_string_append(line, " Sharers that are not traced or not selected take no share");
	if (totals && totals->untraced)
		g_string_append_printf(line, ": at the attach, they had %s of the anonymous pages",
				       size_text(totals->untraced).text);
	g_string_append_c(line, '.');
	if (totals && totals->mergeable)
		g_string_append(line, " Pages that KSM may have merged count separately.");
}

char *measure_line(enum measure measure, const struct totals *totals, unsigned processes)
{
	GString *line;

	if (!measure)
		return processes < 2 ? NULL
				     : g_strdup_printf("This is a sum over %u processes: a shared "
						       "page counts once in each.",
						       processes);
	line = g_string_new(measure & MEASURE_ONCE ? "Real memory is " : "The footprint is ");
	if (measure & MEASURE_SWAP && !totals)
		g_string_append(line, "what is in RAM or in swap");
	else if (measure & MEASURE_SWAP)
		g_string_append_printf(line, "%s in RAM and %s in swap",
				       size_text(totals_size(totals, measure & MEASURE_ONCE)).text,
				       size_text(totals_swapped(totals, measure)).text);
	else
		g_string_append(line, "what is in RAM");
	if (measure & MEASURE_ONCE)
		g_string_append(line, ", with a shared page once");
	if (processes > 1 && measure & MEASURE_ONCE && totals)
		g_string_append_printf(line, "; the RSS of %u processes sums to %s", processes,
				       size_text(totals_rss(totals)).text);
	else if (processes > 1 && !(measure & MEASURE_ONCE))
		g_string_append_printf(line, ", summed over %u processes", processes);
	g_string_append_c(line, '.');
	if (measure & MEASURE_ONCE)
		append_unknown_sharers(line, totals);
	return g_string_free(line, FALSE);
}

char *copies_sentence(const struct trace *trace, const struct copies *copies)
{
	GString *sentence = g_string_new(NULL);

	g_string_printf(
		sentence,
		"Copy-on-write: %s is private copies of pages that a fork had shared, which "
		"RSS does not show. ",
		size_text(copies->bytes).text);
	stack_site_append(sentence, trace, copies->stack, SITE_COLUMNS);
	if (copies->site_bytes < copies->bytes)
		g_string_append_printf(
			sentence,
			" wrote to %s of them; `report --metric copied` lists the others.",
			size_text(copies->site_bytes).text);
	else
		g_string_append(sentence, " wrote to them.");
	return g_string_free(sentence, FALSE);
}
