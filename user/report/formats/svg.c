/* A flame graph in one SVG file: a picture that needs no script, and the stacks for the script. */
#include "query/caveats.h"
#include "report/formats/format.h"
#include "report/heap_text.h"
#include "report/html/assets.h"
#include "report/html/packed_table.h"
#include "report/html/stack_tables.h"
#include "text/escape.h"
#include "text/process_text.h"
#include "text/units.h"

#define ROW_HEIGHT 19
#define SHADES 3
#define LINE_COLUMNS 160
/* In percent of the whole. A thinner frame is left to its parent; a narrow one shows no name. */
#define THINNEST 0.01
#define NARROW 2.0
/* libxml2 refuses a run of text of over 10 MB, so comments cut the stacks into shorter ones. */
#define LONGEST_RUN 1000000

struct picture {
	bool is_signed;
	int64_t width; /* in bytes, with shrinkage counted as positive */
	GString *frames;
	unsigned rows, too_thin;
};

/* The lines above the frames. */
struct caption {
	GString *lines;
	unsigned rows;
};

static char *xml_text(const char *text)
{
	g_autofree char *plain = plain_text(text);

	return g_markup_escape_text(plain, -1);
}

static struct short_text amount_text(const struct picture *picture, int64_t bytes)
{
	return picture->is_signed ? signed_size_text(bytes) : size_text(bytes);
}

/* As frameClass() in flame_graph.js. */
static const char *colour_class(const struct picture *picture, const struct call_node *node,
				int64_t width)
{
	if (picture->is_signed && ABS(node->total) * 4 <= width)
		return "mixed";
	if (picture->is_signed)
		return node->total < 0 ? "shrank" : "grew";
	if (node->frame->kind == FRAME_LABEL)
		return "label";
	return frame_is_own(node->frame) ? "own" : "system";
}

/* Draws a node and all below it, and returns its width. Each is an <svg>, which clips its name. */
static int64_t draw(struct picture *picture, const struct call_node *node, unsigned depth,
		    int64_t left, bool is_blameless)
{
	g_autofree char *name = NULL, *source = NULL, *where = NULL;
	double whole = (double)MAX(picture->width, 1), share;
	int64_t width = 0;

	is_blameless |= frame_is_blameless(node->frame);
	for (const struct call_node *child = node->first_child; child; child = child->next_sibling)
		width += draw(picture, child, depth + 1, left + width, is_blameless);
	width += ABS(node->self);
	share = depth ? 100 * (double)width / whole : 100;
	if (share < THINNEST) {
		picture->too_thin += width > 0;
		return width;
	}
	name = xml_text(depth ? node->frame->name : "all");
	source = frame_source(node->frame);
	where = xml_text(source);
	picture->rows = MAX(picture->rows, depth + 1);
	g_string_append_printf(
		picture->frames,
		"<svg x=\"%.5f%%\" y=\"%u\" width=\"%.5f%%\" height=\"%u\" class=\"%s s%u%s\">"
		"<title>%s%s%s%s: %s, %.2f%%, %" G_GINT64_FORMAT " bytes</title>"
		"<rect width=\"100%%\" height=\"100%%\"/><text x=\"4\" y=\"13\">%s</text></svg>\n",
		100 * (double)left / whole, depth * ROW_HEIGHT, share, ROW_HEIGHT - 1,
		colour_class(picture, node, width), node->frame_id % SHADES,
		is_blameless ? " blameless" : "", name, *where ? " (" : "", where,
		*where ? ")" : "", amount_text(picture, node->total).text, share, node->total,
		share < NARROW ? "" : name);
	return width;
}

/* Every stack, however thin, in the tables that the HTML has. */
static void write_stacks(const struct report *report, FILE *out)
{
	struct stack_set *set = stack_set_create(report->trace);
	const GArray *rows = report->result->rows;
	struct packed_table entries = {0};
	g_autofree char *text = NULL;
	size_t size;
	struct json json = {.out = open_memstream(&text, &size)};

	for (guint i = 0; i < rows->len; i++) {
		const struct row *row = &g_array_index(rows, struct row, i);

		TABLE_ADD(
			&entries,
			stack_set_add(set, report->query->by, row->comm, row->stack, row->leaf)->id,
			row->bytes);
	}
	json_begin_object(&json, NULL);
	json_begin_object(&json, "tables");
	table_finish(&entries, &json, "entries");
	/* With none pruned, a node's number is its id. */
	stack_tables_finish(stack_tables_create(set, call_tree_size(set->tree)), &json);
	json_end_object(&json);
	stack_set_destroy(set);
	fclose(json.out);
	for (size_t i = 0; i < size; i++) {
		if (i % LONGEST_RUN == 0 && g_ascii_isprint(text[i]))
			fputs("<!---->", out);
		fputc_unlocked(text[i], out);
	}
}

static void add_line(struct caption *caption, const char *attributes, const char *text)
{
	g_autofree char *escaped = xml_text(text);

	g_string_append_printf(caption->lines, "<text %s x=\"10\" y=\"%u\">%s</text>\n", attributes,
			       ++caption->rows * ROW_HEIGHT + 3, escaped);
}

static void add_wrapped(struct caption *caption, const char *attributes, const char *text)
{
	g_autoptr(GString) wrapped = g_string_new(NULL);
	g_auto(GStrv) lines = NULL;

	append_wrapped(wrapped, text, LINE_COLUMNS);
	lines = g_strsplit(g_strchomp(wrapped->str), "\n", -1);
	for (char **line = lines; *line; line++)
		add_line(caption, attributes, *line);
}

static void add_estimate(struct caption *caption, const struct result *result)
{
	struct interval interval = result_interval(result);
	g_autofree char *total = g_strdup_printf(
		"Estimated from samples of the heap. The total's 95%% interval is %s to %s.",
		size_text(interval.low).text, size_text(interval.high).text);

	add_line(caption, "class=\"remark\"",
		 interval.low < interval.high ? total
					      : "The total is exact. How it divides within the "
						"heap is estimated from samples.");
}

static void add_heap(struct caption *caption, const struct report *report)
{
	g_autoptr(GArray) remarks = heap_remarks(report);

	if (report->result->is_estimate)
		add_estimate(caption, report->result);
	for (guint i = 0; i < remarks->len; i++) {
		const struct heap_remark *remark = &g_array_index(remarks, struct heap_remark, i);

		add_wrapped(caption, "class=\"heap\"", remark->sentence);
		if (remark->command)
			add_wrapped(caption, "class=\"command\"", remark->command);
	}
}

static void describe(struct caption *caption, const struct picture *picture,
		     const struct report *report)
{
	g_autoptr(GPtrArray) caveats = caveats_of(report->trace, report->result);
	g_autofree char *title = report_title(report);
	const struct trace_header *header = &trace_summary(report->trace)->header;
	g_autofree char *target = target_describe(header->target, header->target_text);
	g_autofree char *heading =
		g_strdup_printf("%s %s", amount_text(picture, report->result->total).text, title);
	g_autofree char *thinned =
		g_strdup_printf("%u frames under %g%% are not drawn, but count in their parents.",
				picture->too_thin, THINNEST);

	add_line(caption, "class=\"heading\"", heading);
	add_line(caption, "class=\"remark\"", target);
	for (guint i = 0; i < caveats->len; i++)
		add_line(caption, "class=\"caveat\"", caveats->pdata[i]);
	if (report->query->by == BY_HOLDER || report->result->is_estimate)
		add_heap(caption, report);
	add_line(caption, "id=\"thinned\" class=\"remark\"", picture->too_thin ? thinned : "");
	add_line(caption, "id=\"details\"", "");
}

static void write_picture(const struct picture *picture, const struct report *report, FILE *out)
{
	g_autoptr(GString) lines = g_string_new(NULL);
	struct caption caption = {.lines = lines};
	unsigned top;

	describe(&caption, picture, report);
	top = (caption.rows + 1) * ROW_HEIGHT - 6;
	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"1200\" height=\"%u\">\n"
		"<style>%s</style>\n<rect class=\"paper\" width=\"100%%\" height=\"100%%\"/>\n%s",
		top + (picture->rows + 1) * ROW_HEIGHT, svg_style, lines->str);
	fprintf(out,
		"<svg id=\"frames\" class=\"flame\" x=\"0.8%%\" y=\"%u\" width=\"98.4%%\" "
		"stroke-width=\"0.5\" data-signed=\"%s\">\n%s</svg>\n",
		top, picture->is_signed ? "true" : "false", picture->frames->str);
}

bool svg_write(const struct report *report, void *observed G_GNUC_UNUSED, FILE *out,
	       G_GNUC_UNUSED GError **error)
{
	const struct result *result = report->result;
	g_autoptr(CallTree) tree = call_tree_of(report->trace, result, MERGE_FUNCTIONS);
	g_autoptr(GString) frames = g_string_new(NULL);
	g_autofree char *script = modules_to_script(svg_modules);
	struct picture picture = {metrics[result->metric].subtracts_start, .frames = frames};

	for (uint32_t id = 0; id < call_tree_size(tree); id++)
		picture.width += ABS(call_tree_node(tree, id)->self);
	draw(&picture, call_tree_node(tree, 0), 0, 0, false);
	write_picture(&picture, report, out);
	fprintf(out, "%s<script id=\"report\" type=\"application/json\">", svg_controls);
	write_stacks(report, out);
	fprintf(out, "</script>\n<script><![CDATA[\n%s]]></script>\n</svg>\n", script);
	return true;
}
