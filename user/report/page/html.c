#include "report/page/html.h"

#include <stdlib.h>

#include "report/assets/assets.h"
#include "report/page/sampler.h"
#include "report/query/caveats.h"
#include "report/text/escape.h"
#include "report/text/process_text.h"
#include "report/text/units.h"

/* The data is pruned until it fits, which leaves the whole file under 10 MB. */
#define MOST_DATA_BYTES 8000000
#define MOST_REGIONS 80000
#define FEWEST_KEPT 100

/* How much of the data is written. */
struct extent {
	uint32_t nodes, regions;
};

G_GNUC_PRINTF(3, 4)
static void json_printf(struct json *json, const char *key, const char *format, ...)
{
	g_autofree char *plain = NULL;
	va_list arguments;

	va_start(arguments, format);
	plain = plain_vprintf(format, arguments);
	va_end(arguments);
	json_string(json, key, plain);
}

static void write_command(const struct report *report, struct json *json)
{
	const struct filter_spec *filters = report->filter_spec;
	const struct selection_spec *selected = report->selection_spec;
	g_autoptr(GString) command = g_string_new("rssblame report ");
	g_autoptr(GString) pids = g_string_new(NULL);

	append_shell_word(command, trace_summary(report->trace)->name);
	append_option(command, "--comm", selected->comm);
	append_option(command, "--cgroup", selected->cgroup);
	append_option(command, "--focus", filters->focus);
	append_option(command, "--ignore", filters->ignore);
	for (const char *const *path = filters->suppressions; path && *path; path++)
		append_option(command, "--suppress", *path);
	append_option(pids, "--pid", selected->pids);
	json_string(json, "command", command->str);
	json_string(json, "pids", g_strchug(pids->str));
}

static void write_heading(const struct report *report, const struct page_data *data,
			  struct json *json)
{
	const struct trace_summary *summary = trace_summary(report->trace);
	const struct trace_header *header = &summary->header;
	g_autoptr(GDateTime) began =
		g_date_time_new_from_unix_utc(header->wall_time / NS_PER_SECOND);
	g_autofree char *date = g_date_time_format(began, "%F %R UTC");
	g_autoptr(GPtrArray) caveats = caveats_of(report->trace, NULL);
	g_autofree char *target = target_describe(header->target, header->target_text);
	uint32_t processes = data->roster->selected_count;

	json_printf(json, "title", "%s", target);
	json_printf(json, "facts", "%s · %s · %u process%s · Linux %s", date,
		    duration_text(summary->last.time).text, processes, processes == 1 ? "" : "es",
		    header->kernel);
	json_int(json, "corrected", summary->audit_corrected_bytes);
	json_begin_array(json, "caveats");
	for (guint i = 0; i < caveats->len; i++)
		json_string(json, NULL, caveats->pdata[i]);
	json_end_array(json);
}

static void write_first_view(const struct report *report, const struct page_data *data,
			     struct json *json)
{
	const GArray *stops = data->stops;
	const struct result *result = report->result;
	struct instant from =
		result->is_window ? result->from : trace_summary(report->trace)->start;
	struct instant to = result->is_window ? result->to : moments_end(data->moments);

	json_begin_object(json, "firstView");
	json_string(json, "metric", metric_names[result->metric]);
	json_string(json, "by", grouping_names[report->query->by]);
	json_int(json, "kinds",
		 report->query->kinds ? report->query->kinds : (1 << KIND_COUNT) - 1);
	json_int(json, "at", stops_first_from(stops, result->to));
	json_int(json, "from", stops_first_from(stops, from));
	json_int(json, "to", stops_first_from(stops, to));
	json_end_object(json);
}

static void write_notes(const struct report *report, const struct page_data *data,
			struct extent extent, uint32_t marks, struct json *json)
{
	g_autoptr(GPtrArray) all_marks = selection_events(report->selection, CHANGE_MARK);
	const struct roster *roster = data->roster;
	const struct result *result = report->result;

	json_begin_array(json, "notes");
	json_printf(
		json, NULL,
		"Time is thinned to %u stops, %s%s apart and at each named moment. Every figure "
		"is exact at its stop.",
		data->stops->len, data->thinned ? "at least " : "",
		duration_text(data->period).text);
	if (roster->selected_count > 1)
		json_string(json, NULL, "A page that several processes share counts once in each.");
	if (report->query->filter)
		json_printf(json, NULL,
			    "The command's filters apply to all but the address space. In the "
			    "first view they hide %s.",
			    size_text(result->filtered_bytes + result->suppressed_bytes).text);
	if (books_have_blurred_forks(data->books))
		json_string(json, NULL,
			    "With so many forks, `retained` for one late child may include pages "
			    "that it inherited. The command gives the exact figure.");
	if (marks < all_marks->len)
		json_printf(json, NULL,
			    "Of %u marks, %u are stops. Name another with --at or --from.",
			    all_marks->len, marks);
	if (extent.nodes < stack_tree_size(data->tree))
		json_printf(
			json, NULL,
			"Of %u frames, the %u largest are kept. The rest count as [small stacks] "
			"below their callers, so the totals hold.",
			stack_tree_size(data->tree), extent.nodes);
	if (extent.regions < picture_region_count(data->picture))
		json_printf(json, NULL, "Of %u regions, the %u largest are pictured.",
			    picture_region_count(data->picture), extent.regions);
	if (roster->listed->len < roster->selected_count)
		json_printf(json, NULL,
			    "Of %u processes, the %u largest are listed. All are counted.",
			    roster->selected_count, roster->listed->len);
	json_end_array(json);
}

static void write_data(const struct report *report, const struct page_data *data,
		       struct extent extent, FILE *out)
{
	struct pruned_tree *pruned = pruned_tree_create(data->tree, extent.nodes);
	struct json json = {.out = out};
	uint32_t marks;

	json_begin_object(&json, NULL);
	write_heading(report, data, &json);
	write_command(report, &json);
	write_first_view(report, data, &json);
	marks = stops_write(data->stops, data->moments, &json);
	write_notes(report, data, extent, marks, &json);
	roster_write(data->roster, report->selection, data->stops, &json);
	json_begin_object(&json, "tables");
	books_write(data->books, pruned, &json);
	picture_write(data->picture, extent.regions, data->stops->len, pruned, &json);
	pruned_tree_write_tables(pruned, &json);
	json_end_object(&json);
	pruned_tree_write_names(pruned, &json);
	json_end_object(&json);
	pruned_tree_destroy(pruned);
}

/* Shrinks the larger of the two, counting a region as so many nodes as take the same room. */
static bool shrink(struct extent *extent, size_t size)
{
	uint32_t *larger = extent->nodes / 8 > extent->regions ? &extent->nodes : &extent->regions;

	*larger = (uint32_t)(0.85 * *larger * MOST_DATA_BYTES / (double)size) + 1;
	return extent->nodes / 8 > FEWEST_KEPT || extent->regions > FEWEST_KEPT;
}

static char *fitted_data(const struct report *report, const struct page_data *data)
{
	struct extent extent = {stack_tree_size(data->tree),
				MIN(picture_region_count(data->picture), MOST_REGIONS)};

	for (;;) {
		char *text;
		size_t size;
		FILE *out = open_memstream(&text, &size);

		write_data(report, data, extent, out);
		fclose(out);
		if (size <= MOST_DATA_BYTES || !shrink(&extent, size))
			return text;
		free(text);
	}
}

/* The form in which a content security policy names the one script that may run. */
static char *script_hash(const char *script)
{
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	guint8 digest[32];
	gsize size = sizeof(digest);

	g_checksum_update(checksum, (const guchar *)script, -1);
	g_checksum_get_digest(checksum, digest, &size);
	return g_base64_encode(digest, size);
}

bool html_write(const struct report *report, FILE *out, GError **error)
{
	g_autoptr(PageData) data = page_data_create(report, error);
	g_autofree char *script = modules_to_script(page_modules);
	g_autofree char *hash = script_hash(script);
	g_autofree char *text = NULL;

	if (!data)
		return false;
	text = fitted_data(report, data);
	fprintf(out,
		"<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
		"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
		"style-src 'unsafe-inline'; img-src data:; script-src 'sha256-%s'\">\n"
		"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
		"<link rel=\"icon\" "
		"href=\"data:,\">\n<title>rssblame</title>\n<style>\n%s</style>\n"
		"<script id=\"report\" type=\"application/json\">%s</script>\n"
		"<script type=\"module\">%s</script>\n</head>\n%s</html>\n",
		hash, page_style, text, script, page_markup);
	return true;
}
