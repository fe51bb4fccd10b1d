/* A flame graph in one SVG file. Each frame is a nested <svg>, which clips its name. */
#include "query/call_tree.h"
#include "query/caveats.h"
#include "report/formats/format.h"
#include "report/html/assets.h"
#include "text/escape.h"
#include "text/process_text.h"
#include "text/units.h"

#define ROW_HEIGHT 18
#define MARGIN 10
#define COLOUR_VARIANTS 3
/* In percent of the whole. A thinner frame is left to its parent; a narrow one shows no name. */
#define THINNEST 0.01
#define NARROW 2.0

struct box {
	const struct call_node *node;
	unsigned depth;
	int64_t left, width; /* in bytes, with shrinkage counted as positive */
};

struct picture {
	FILE *out;
	bool is_signed;
	int64_t width;
	GArray *boxes;
	unsigned rows, too_thin;
};

static int64_t gross_bytes(const struct call_node *node)
{
	int64_t bytes = ABS(node->self);

	for (const struct call_node *child = node->first_child; child; child = child->next_sibling)
		bytes += gross_bytes(child);
	return bytes;
}

static double percent(const struct picture *picture, int64_t bytes)
{
	return picture->width ? 100.0 * (double)bytes / (double)picture->width : 100;
}

/* Returns the node's width. */
static int64_t lay_out(struct picture *picture, const struct call_node *node, unsigned depth,
		       int64_t left)
{
	struct box box = {node, depth, left, 0};

	for (const struct call_node *child = node->first_child; child; child = child->next_sibling)
		box.width += lay_out(picture, child, depth + 1, left + box.width);
	box.width += ABS(node->self);
	if (!depth || (box.width && percent(picture, box.width) >= THINNEST)) {
		g_array_append_val(picture->boxes, box);
		picture->rows = MAX(picture->rows, depth + 1);
	} else if (box.width) {
		picture->too_thin++;
	}
	return box.width;
}

static struct short_text amount_text(const struct picture *picture, int64_t bytes)
{
	return picture->is_signed ? signed_size_text(bytes) : size_text(bytes);
}

static void write_text(FILE *out, const char *text)
{
	g_autofree char *plain = plain_text(text);
	g_autofree char *escaped = g_markup_escape_text(plain, -1);

	fputs(escaped, out);
}

static void write_colour_class(const struct picture *picture, const struct box *box)
{
	const struct call_node *node = box->node;

	if (picture->is_signed && ABS(node->total) * 4 < box->width)
		fputs("mixed", picture->out);
	else if (picture->is_signed)
		fputs(node->total < 0 ? "shrank" : "grew", picture->out);
	else if (!node->frame->location)
		fputs("label", picture->out);
	else
		fprintf(picture->out, "%s%u", frame_is_own(node->frame) ? "own" : "system",
			g_str_hash(node->frame->name) % COLOUR_VARIANTS);
}

static void write_box(const struct picture *picture, const struct box *box)
{
	const struct call_node *node = box->node;
	const char *name = box->depth ? node->frame->name : "all";
	double width = percent(picture, box->width);
	g_autoptr(GString) title = g_string_new(NULL);
	FILE *out = picture->out;

	if (node->frame->location)
		frame_describe(title, node->frame);
	else
		g_string_append(title, name);
	g_string_append_printf(title, ": %s, %.2f%%, %" G_GINT64_FORMAT " bytes",
			       amount_text(picture, node->total).text, width, node->total);
	fprintf(out, "<svg x=\"%.5f%%\" y=\"%u\" width=\"%.5f%%\" height=\"%u\" class=\"",
		box->left ? percent(picture, box->left) : 0, box->depth * ROW_HEIGHT, width,
		ROW_HEIGHT);
	write_colour_class(picture, box);
	fprintf(out, "%s\"><title>", width < NARROW ? " narrow" : "");
	write_text(out, title->str);
	fputs("</title><rect width=\"100%\" height=\"100%\"/><text x=\"4\" y=\"13\">", out);
	write_text(out, name);
	fputs("</text></svg>\n", out);
}

static void write_line(FILE *out, const char *attributes, unsigned row, const char *text)
{
	fprintf(out, "<text %s x=\"%u\" y=\"%u\">", attributes, MARGIN, (row + 1) * ROW_HEIGHT + 4);
	write_text(out, text);
	fputs("</text>\n", out);
}

/* The script shows them, since without it they would do nothing. */
static void write_controls(FILE *out)
{
	fputs("<svg x=\"100%\" overflow=\"visible\">\n"
	      "<text id=\"matched\" x=\"-230\" y=\"22\" text-anchor=\"end\"/>\n"
	      "<text id=\"reset\" x=\"-10\" y=\"44\" text-anchor=\"end\"/>\n"
	      "<foreignObject id=\"search-field\" class=\"outside\" x=\"-220\" y=\"7\" "
	      "width=\"210\" "
	      "height=\"24\"><input xmlns=\"http://www.w3.org/1999/xhtml\" id=\"search\" "
	      "type=\"search\" placeholder=\"Search (/)\"/></foreignObject>\n</svg>\n",
	      out);
}

static void write_picture(const struct picture *picture, const struct report *report)
{
	const struct result *result = report->result;
	g_autoptr(GPtrArray) caveats = caveats_of(report->trace, result);
	g_autofree char *title = report_title(report);
	const struct trace_header *header = &trace_summary(report->trace)->header;
	g_autofree char *target = target_describe(header->target, header->target_text);
	g_autofree char *script = modules_to_script(flame_modules);
	g_autofree char *heading =
		g_strdup_printf("%s %s", amount_text(picture, result->total).text, title);
	g_autofree char *thinned =
		g_strdup_printf("%u frames under %g%% are not drawn, but count in their parents.",
				picture->too_thin, THINNEST);
	unsigned row = 0, top = (caveats->len + 3) * ROW_HEIGHT + MARGIN + 4;
	unsigned height = top + (picture->rows + 1) * ROW_HEIGHT + MARGIN;
	FILE *out = picture->out;

	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"1200\" height=\"%u\">\n"
		"<style>%s</style>\n<rect class=\"paper\" width=\"100%%\" height=\"100%%\"/>\n",
		height, flame_style);
	write_line(out, "class=\"heading\"", row++, heading);
	write_line(out, "class=\"remark\"", row++, target);
	for (guint i = 0; i < caveats->len; i++)
		write_line(out, "class=\"caveat\"", row++, caveats->pdata[i]);
	write_line(out, "id=\"details\"", row, "");
	if (picture->too_thin)
		write_line(out, "class=\"remark\"", row + picture->rows + 2, thinned);
	write_controls(out);
	fprintf(out, "<svg id=\"frames\" x=\"0.8%%\" y=\"%u\" width=\"98.4%%\">\n", top);
	for (guint i = picture->boxes->len; i--;)
		write_box(picture, &g_array_index(picture->boxes, struct box, i));
	fprintf(out, "</svg>\n<script><![CDATA[\n%s]]></script>\n</svg>\n", script);
}

bool svg_write(const struct report *report, void *observed G_GNUC_UNUSED, FILE *out,
	       G_GNUC_UNUSED GError **error)
{
	g_autoptr(CallTree) tree = call_tree_of(report->trace, report->result, MERGE_FUNCTIONS);
	g_autoptr(GArray) boxes = g_array_new(FALSE, FALSE, sizeof(struct box));
	struct picture picture = {
		.out = out,
		.is_signed = report->result->metric == METRIC_GROWTH,
		.width = gross_bytes(call_tree_node(tree, 0)),
		.boxes = boxes,
	};

	lay_out(&picture, call_tree_node(tree, 0), 0, 0);
	write_picture(&picture, report);
	return true;
}
