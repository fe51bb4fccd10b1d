#include "report/formats/site_table.h"

#include "report/formats/call_site_text.h"
#include "text/units.h"

/* `whole` is what the shares are of: for growth, the gains without the losses. */
static void append_figures(GString *out, const struct report *report, const struct call_site *site,
			   int64_t whole)
{
	bool is_growth = metrics[report->result->metric].subtracts_start;

	if (report->diff)
		g_string_append_printf(out, "%11s %11s ", size_text(site->before).text,
				       size_text(site->before + site->bytes).text);
	g_string_append_printf(out, "%11s ",
			       (is_growth ? signed_size_text : size_text)(site->bytes).text);
	if (site->bytes > 0)
		g_string_append_printf(out, "%5.1f%%  ", 100 * (double)site->bytes / (double)whole);
	else
		g_string_append_printf(out, "%6s  ", "");
}

void site_table_append(GString *out, const struct report *report, const GPtrArray *sites,
		       unsigned most, unsigned width)
{
	enum grouping by = report->query->by == BY_HOLDER && !report->result->is_estimate
				   ? BY_TOUCH
				   : report->query->by;
	g_autofree char *heading = g_ascii_strup(groupings[by].heading, -1);
	guint shown = MIN(sites->len, most);
	struct call_site rest = {0};
	int64_t whole = 0;

	for (guint i = 0; i < sites->len; i++) {
		const struct call_site *site = sites->pdata[i];

		whole += MAX(site->bytes, 0);
		rest.bytes += i < shown ? 0 : site->bytes;
		rest.before += i < shown ? 0 : site->before;
	}
	if (report->diff)
		g_string_append_printf(out, "%11s %11s ", "BEFORE", "AFTER");
	g_string_append_printf(out, "%11s %6s  %s\n", "SIZE", "SHARE", heading);
	for (guint i = 0; i < shown; i++) {
		size_t start = out->len;

		append_figures(out, report, sites->pdata[i], whole);
		call_site_append(out, sites->pdata[i], width - 1 - (out->len - start));
		g_string_append_c(out, '\n');
	}
	if (shown < sites->len) {
		append_figures(out, report, &rest, whole);
		g_string_append_printf(out, "%u more\n", sites->len - shown);
	}
}
