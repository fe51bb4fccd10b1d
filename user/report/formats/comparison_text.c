#include "report/formats/comparison_text.h"

#include "query/compare/noise.h"
#include "report/formats/call_site_text.h"
#include "report/formats/format.h"
#include "report/formats/site_table.h"
#include "text/escape.h"
#include "text/process_text.h"
#include "text/units.h"

#define MOST_RENAMES 3
#define TARGET_COLUMNS 60
#define ADD(remarks, ...) g_ptr_array_add(remarks, g_strdup_printf(__VA_ARGS__))

char *comparison_heading(const struct comparison *comparison)
{
	int64_t before = comparison->sides[SIDE_OLD]->result->total;
	int64_t change = comparison->result->total;
	struct interval interval = comparison_interval(comparison);
	GString *heading = g_string_new(NULL);
	g_autofree char *title = report_title(&comparison->difference);

	title[0] = g_ascii_toupper(title[0]);
	g_string_printf(heading, "%s: %s", title, signed_size_text(change).text);
	if (before > 0 && change)
		g_string_append_printf(heading, " (%+.1f%%)",
				       100 * (double)change / (double)before);
	g_string_append_printf(heading, ", from %s to %s", size_text(before).text,
			       size_text(before + change).text);
	if (interval.low < interval.high)
		g_string_append(heading, ", estimated");
	return g_string_free(heading, FALSE);
}

static char *describe_side(const char *word, const struct report *report)
{
	const struct trace_summary *summary = trace_summary(report->trace);
	const struct result *result = report->result;
	g_autofree char *target =
		target_describe(summary->header.target, summary->header.target_text);
	GString *line = g_string_new(NULL);

	g_string_printf(line, "%s %s, ", word, summary->name);
	if (result->is_window)
		g_string_append_printf(line, "from %s ",
				       time_text(report->trace, result->from.time).text);
	g_string_append_printf(line, "%s %s: ", result->is_window ? "to" : "at",
			       time_text(report->trace, result->to.time).text);
	append_fitted(line, target, TARGET_COLUMNS, FALSE);
	return g_string_free(line, FALSE);
}

static void add_measure(GPtrArray *remarks, const struct result *old, const struct result *new)
{
	enum measure measure = new->measure;
	bool is_sum = old->space_count > 1 || new->space_count > 1;

	if (measure & MEASURE_SWAP)
		ADD(remarks, "Both count what is in swap (%s before, %s after)%s.",
		    size_text(totals_swapped(&old->totals_to, measure)).text,
		    size_text(totals_swapped(&new->totals_to, measure)).text,
		    measure & MEASURE_ONCE ? ", and a shared page once" : "");
	else if (measure & MEASURE_ONCE)
		ADD(remarks, "Both count what is in RAM, and a shared page once.");
	if (!(measure & MEASURE_ONCE) && is_sum)
		ADD(remarks,
		    "These are sums over %u and %u processes: a shared page counts in each.",
		    old->space_count, new->space_count);
}

static void add_renames(GPtrArray *remarks, const struct renames *renames)
{
	g_autoptr(GArray) programs = renamed_programs(renames);

	for (guint i = 0; i < MIN(programs->len, MOST_RENAMES); i++) {
		const struct rename *program = &g_array_index(programs, struct rename, i);

		ADD(remarks, "%s is taken for the program that was called %s.",
		    program->names[SIDE_NEW], program->names[SIDE_OLD]);
	}
	if (programs->len > MOST_RENAMES)
		ADD(remarks, "So are %u more.", programs->len - MOST_RENAMES);
}

static void add_estimate(GPtrArray *remarks, const struct comparison *comparison)
{
	struct interval interval = comparison_interval(comparison);

	if (interval.low < interval.high)
		ADD(remarks, "The total's 95%% interval is %s to %s%s.",
		    signed_size_text(interval.low).text, signed_size_text(interval.high).text,
		    interval.low <= 0 && interval.high >= 0 ? ", so the change may be mere noise"
							    : "");
	else if (comparison->result->is_estimate)
		ADD(remarks, "The total is exact. How it divides within the heap is estimated from "
			     "samples.");
}

GPtrArray *comparison_remarks(const struct comparison *comparison)
{
	const struct report *old = comparison->sides[SIDE_OLD], *new = comparison->sides[SIDE_NEW];
	GPtrArray *remarks = g_ptr_array_new_with_free_func(g_free);

	g_ptr_array_add(remarks, describe_side("Before:", old));
	g_ptr_array_add(remarks, describe_side("After: ", new));
	if (report_has_measure(new))
		add_measure(remarks, old->result, new->result);
	add_renames(remarks, comparison->renames);
	add_estimate(remarks, comparison);
	return remarks;
}

struct table {
	GString *out;
	unsigned width;
	const GArray *changes;	/* struct site_change; NULL unless there are estimates */
	int64_t before, change; /* of the rows that are still to come */
};

static void append_figures(struct table *table, int64_t before, int64_t change, const char *noise)
{
	g_string_append_printf(table->out, "%11s %11s %11s ", size_text(before).text,
			       size_text(before + change).text, signed_size_text(change).text);
	if (table->changes)
		g_string_append_printf(table->out, "%10s ", noise);
	g_string_append_c(table->out, ' ');
	table->before -= before;
	table->change -= change;
}

static bool is_noise_row(const struct call_site *site)
{
	return g_str_equal(site->name, SAMPLING_NOISE_LABEL) ||
	       g_str_equal(site->name, FILE_NOISE_LABEL);
}

static void append_site(struct table *table, const struct call_site *site)
{
	struct amount noise = {0};
	size_t start = table->out->len;
	int64_t reach;

	if (table->changes && !is_noise_row(site))
		noise.variance = g_array_index(table->changes, struct site_change, site->id)
					 .estimated.variance;
	reach = amount_interval(noise).high;
	append_figures(table, site->before, site->bytes,
		       reach >= (int64_t)PAGE_BYTES ? size_text(reach).text : "");
	call_site_append(table->out, site, table->width - 1 - (table->out->len - start));
	g_string_append_c(table->out, '\n');
}

/* The noise comes after all that changed, however large it is. */
static void append_rows(struct table *table, const GPtrArray *sites, unsigned most)
{
	unsigned changed = 0;

	for (guint i = 0; i < sites->len; i++)
		if (!is_noise_row(sites->pdata[i]) && changed++ < most)
			append_site(table, sites->pdata[i]);
	for (guint i = 0; i < sites->len; i++)
		if (is_noise_row(sites->pdata[i]))
			append_site(table, sites->pdata[i]);
	if (changed <= most && !table->before)
		return;
	append_figures(table, table->before, table->change, "");
	if (changed > most)
		g_string_append_printf(table->out, "%u more, and ", changed - most);
	g_string_append(table->out, "what did not change\n");
}

static void append_table(GString *out, const struct report *report, unsigned width)
{
	const struct result *result = report->result;
	g_autofree char *heading = site_table_heading(report);
	g_autoptr(CallSites) all = call_sites_of(report->trace, result, report->query->by, NULL);
	g_autoptr(GArray) changes = result->is_estimate ? site_changes(all, result) : NULL;
	const GPtrArray *sites = call_sites_largest(all, G_MAXUINT);
	struct table table = {out, width, changes,
			      report->comparison->sides[SIDE_OLD]->result->total, result->total};

	if (!sites->len) {
		g_string_append_printf(out, "Nothing changed%s.\n",
				       changes ? " by more than the samples' noise" : "");
		return;
	}
	g_string_append_printf(out, "%11s %11s %11s %s %s\n", "BEFORE", "AFTER", "CHANGE",
			       changes ? "    +/-95% " : "", heading);
	append_rows(&table, sites, report->top ?: DEFAULT_TOP);
}

static void append_left_out(GString *out, const char *what, int64_t before, int64_t after)
{
	if (before || after)
		g_string_append_printf(out, "%s %s before, and %s after.\n", what,
				       size_text(before).text, size_text(after).text);
}

static void append_footer(GString *out, const struct report *report)
{
	const struct result *old = report->comparison->sides[SIDE_OLD]->result;
	const struct result *new = report->comparison->sides[SIDE_NEW]->result;
	const int64_t *kinds = report->result->total_by_kind;

	g_string_append(out, "\nBy kind:");
	for (unsigned kind = 0; kind < KIND_COUNT; kind++)
		g_string_append_printf(out, " %s %s%s", kind_names[kind],
				       signed_size_text(kinds[kind]).text,
				       kind + 1 < KIND_COUNT ? "," : ".\n");
	append_left_out(out, "Filtered: --focus and --ignore left out", old->filtered_bytes,
			new->filtered_bytes);
	append_left_out(out, "Suppressed: the suppressions hid", old->suppressed_bytes,
			new->suppressed_bytes);
	if (report->result->is_estimate && report_has_measure(report))
		g_string_append(out, "For exact figures, by who touched each page first, add "
				     "--by touch.\n");
}

bool comparison_text_write(const struct report *report, void *observed G_GNUC_UNUSED, FILE *out,
			   GError **error G_GNUC_UNUSED)
{
	g_autofree char *heading = comparison_heading(report->comparison);
	g_autoptr(GPtrArray) remarks = comparison_remarks(report->comparison);
	g_autoptr(GPtrArray) caveats = report_caveats(report);
	g_autoptr(GString) text = g_string_new(NULL);
	struct text_size size = text_size_of(out);

	append_wrapped(text, heading, size.columns - 1);
	for (guint i = 0; i < remarks->len; i++)
		append_wrapped(text, remarks->pdata[i], size.columns - 1);
	for (guint i = 0; i < caveats->len; i++) {
		g_autofree char *warning = g_strconcat("Warning: ", caveats->pdata[i], NULL);

		append_wrapped(text, warning, size.columns - 1);
	}
	append_table(g_string_append_c(text, '\n'), report, size.width);
	append_footer(text, report);
	fputs(text->str, out);
	return true;
}
