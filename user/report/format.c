#include "report/format.h"

#include <string.h>

#include "report/units.h"

const struct report_format report_formats[] = {
	{.name = "text", .endings = {".txt"}, .write = text_report_write, .states_caveats = true},
	{.name = "json", .endings = {".json"}, .write = json_report_write, .states_caveats = true},
	{.name = "folded", .endings = {".folded", ".collapsed"}, .write = folded_write},
	{.name = "svg", .endings = {".svg"}, .write = svg_write},
	{.name = "html", .endings = {".html", ".htm"}, .write = html_write},
	{.name = "pprof",
	 .endings = {".pprof", ".pb.gz", ".prof"},
	 .write = pprof_write,
	 .per_process = true,
	 .binary = true},
	{.name = "perfetto",
	 .endings = {".perfetto", ".perfetto.json", ".trace.json"},
	 .write = perfetto_write},
	{.name = NULL},
};

const struct report_format *report_format_named(const char *name)
{
	for (const struct report_format *format = report_formats; format->name; format++)
		if (!g_ascii_strcasecmp(format->name, name))
			return format;
	return NULL;
}

const struct report_format *report_format_for_path(const char *path)
{
	g_autofree char *lower = g_ascii_strdown(path, -1);
	const struct report_format *best = NULL;
	size_t best_length = 0;

	/* The longest ending wins, so ".perfetto.json" is not ".json". */
	for (const struct report_format *format = report_formats; format->name; format++) {
		for (size_t i = 0; i < G_N_ELEMENTS(format->endings) && format->endings[i]; i++) {
			const char *ending = format->endings[i];

			if (strlen(ending) > best_length && g_str_has_suffix(lower, ending)) {
				best = format;
				best_length = strlen(ending);
			}
		}
	}
	return best;
}

static void append_instant(GString *out, const struct time_spec *spec, const char *fallback,
			   struct instant instant)
{
	if (spec->kind == TIME_OFFSET)
		g_string_append(out, duration_text(instant.time).text);
	else
		g_string_append_printf(out, "%s (%s)", spec->text ? spec->text : fallback,
				       duration_text(instant.time).text);
}

char *report_title(const struct report *report)
{
	const struct query *query = report->query;
	const struct result *result = report->result;
	GString *title = g_string_new(metric_names[result->metric]);

	if (result->is_window) {
		append_instant(g_string_append(title, " from "), &query->from, "start",
			       result->from);
		append_instant(g_string_append(title, " to "), &query->to, "end", result->to);
	} else {
		append_instant(g_string_append(title, " at "), &query->at, "peak", result->to);
	}
	if (query->by != BY_TOUCH)
		g_string_append_printf(title, ", by %s", grouping_names[query->by]);
	for (unsigned kind = 0; kind < KIND_COUNT; kind++)
		if (query->kinds & 1U << kind)
			g_string_append_printf(title, ", %s", kind_names[kind]);
	return g_string_free(title, FALSE);
}
