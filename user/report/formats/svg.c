/* A flame graph in one SVG file: a picture that needs no script, and the stacks for the script. */
#include "query/caveats.h"
#include "report/formats/format.h"
#include "report/html/assets.h"
#include "report/html/packed_table.h"
#include "report/html/stack_tables.h"
#include "text/escape.h"
#include "text/process_text.h"
#include "text/units.h"

#define ROW_HEIGHT 19
#define SHADES 3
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
		    int64_t left)
{
	g_autofree char *name = NULL, *source = NULL, *where = NULL;
	double whole = (double)MAX(picture->width, 1), share;
	int64_t width = 0;

	for (const struct call_node *child = node->first_child; child; child = child->next_sibling)
		width += draw(picture, child, depth + 1, left + width);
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
		"<svg x=\"%.5f%%\" y=\"%u\" width=\"%.5f%%\" height=\"%u\" class=\"%s s%u\">"
		"<title>%s%s%s%s: %s, %.2f%%, %" G_GINT64_FORMAT " bytes</title>"
		"<rect width=\"100%%\" height=\"100%%\"/><text x=\"4\" y=\"13\">%s</text></svg>\n",
		100 * (double)left / whole, depth * ROW_HEIGHT, share, ROW_HEIGHT - 1,
		colour_class(picture, node, width), node->frame_id % SHADES, name,
		*where ? " (" : "", where, *where ? ")" : "",
		amount_text(picture, node->total).text, share, node->total,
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
			row->bytes / (int64_t)PAGE_BYTES);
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

static void write_line(FILE *out, const char *attributes, unsigned row, const char *text)
{
	g_autofree char *escaped = xml_text(text);

	fprintf(out, "<text %s x=\"10\" y=\"%u\">%s</text>\n", attributes,
		(row + 1) * ROW_HEIGHT + 3, escaped);
}

static void write_picture(const struct picture *picture, const struct report *report, FILE *out)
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
	unsigned row = 0, top = (caveats->len + 5) * ROW_HEIGHT - 6;

	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"1200\" height=\"%u\">\n"
		"<style>%s</style>\n<rect class=\"paper\" width=\"100%%\" height=\"100%%\"/>\n",
		top + (picture->rows + 1) * ROW_HEIGHT, svg_style);
	write_line(out, "class=\"heading\"", row++, heading);
	write_line(out, "class=\"remark\"", row++, target);
	for (guint i = 0; i < caveats->len; i++)
		write_line(out, "class=\"caveat\"", row++, caveats->pdata[i]);
	write_line(out, "id=\"thinned\" class=\"remark\"", row++, picture->too_thin ? thinned : "");
	write_line(out, "id=\"details\"", row, "");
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
	draw(&picture, call_tree_node(tree, 0), 0, 0);
	write_picture(&picture, report, out);
	fprintf(out, "%s<script id=\"report\" type=\"application/json\">", svg_controls);
	write_stacks(report, out);
	fprintf(out, "</script>\n<script><![CDATA[\n%s]]></script>\n</svg>\n", script);
	return true;
}
