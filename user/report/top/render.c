#include "report/top/view.h"

#include <inttypes.h>

#include "report/measure_text.h"
#include "report/services/table.h"
#include "report/services/words.h"
#include "text/escape.h"
#include "text/units.h"

#define ROW_FORMAT "%c%11s %11s %11s %8s  %s"
/* Of the screen's lines. Findings come first, and leave the table what they do not need. */
#define FINDINGS_SHARE 3
#define SERVICES_PERCENT 50
#define LEAST_SERVICE_ROWS 4
#define SUMMARY_LINES 2

struct canvas {
	const struct top_view *view;
	GArray *lines;
	unsigned width, height; /* the height leaves out the line of keys */
};

static unsigned lines_left(const struct canvas *canvas)
{
	return canvas->height - canvas->lines->len;
}

G_GNUC_PRINTF(3, 4)
static void add_line(struct canvas *canvas, enum top_style style, const char *format, ...)
{
	g_autofree char *text = NULL;
	struct top_line line = {.style = style};
	GString *fitted;
	va_list arguments;

	if (!lines_left(canvas))
		return;
	va_start(arguments, format);
	text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	fitted = g_string_new(NULL);
	append_fitted(fitted, text, canvas->width, style == TOP_CURSOR);
	line.text = g_string_free(fitted, FALSE);
	g_array_append_val(canvas->lines, line);
}

static void add_blank_line(struct canvas *canvas)
{
	add_line(canvas, TOP_PLAIN, "%s", "");
}

static void add_sentences(struct canvas *canvas, enum top_style style, const char *text,
			  unsigned most)
{
	g_autoptr(GString) wrapped = g_string_new(NULL);
	g_auto(GStrv) lines = NULL;

	append_wrapped(wrapped, text, canvas->width);
	lines = g_strsplit(g_strchomp(wrapped->str), "\n", -1);
	for (guint i = 0; i < most && lines[i]; i++)
		add_line(canvas, style, "%s", lines[i]);
}

static void add_summary(struct canvas *canvas)
{
	const struct top_view *view = canvas->view;
	const struct trace_summary *summary = trace_summary(view->trace);
	const struct totals *totals = &view->snapshot->totals;
	guint processes = view->snapshot->processes->len;
	enum measure measure = view->snapshot->measure;
	g_autofree char *counted = measure_line(measure, totals, processes);

	add_line(canvas, TOP_HEADING, "rssblame top  %s%s  %u process%s  %s",
		 duration_text(view->snapshot->time).text, view->paused ? " (paused)" : "",
		 processes, processes == 1 ? "" : "es", summary->header.target_text);
	add_line(canvas, TOP_PLAIN, "%s %s  anon %s  file %s  shmem %s",
		 measure & MEASURE_ONCE ? "Real memory"
		 : measure		? "Footprint"
					: "RSS",
		 size_text(totals_size(totals, measure)).text,
		 size_text(totals_of_kind(totals, KIND_ANON, measure)).text,
		 size_text(totals_of_kind(totals, KIND_FILE, measure)).text,
		 size_text(totals_of_kind(totals, KIND_SHMEM, measure)).text);
	if (counted)
		add_sentences(canvas, TOP_PLAIN, counted, SUMMARY_LINES);
	if (summary->lost_events || summary->lost_stacks)
		add_line(canvas, TOP_WARNING,
			 "Lost %" PRIu64 " events and %" PRIu64 " stacks. Try a larger --buffer.",
			 summary->lost_events, summary->lost_stacks);
	add_blank_line(canvas);
}

static void add_headings(struct canvas *canvas, const char *last)
{
	enum top_figure sort = canvas->view->sort;
	enum measure measure = canvas->view->snapshot->measure;
	struct short_text size = short_printf("%s%s", sort == TOP_RESIDENT ? "*" : "",
					      measure ? measure_heading(measure) : "RESIDENT");

	add_line(canvas, TOP_HEADING, ROW_FORMAT, ' ', sort == TOP_RATE ? "*RATE/s" : "RATE/s",
		 sort == TOP_GROWTH ? "*GROWTH" : "GROWTH", size.text, "PID", last);
}

static void add_row(struct canvas *canvas, const struct top_row *row, bool has_cursor)
{
	const struct trace_identity *identity = row->identity;
	g_autoptr(GString) name = g_string_new(NULL);

	if (row->site)
		g_string_printf(name, *row->site->source ? "%s (%s)" : "%s%s",
				row->site->short_name, row->site->source);
	else
		g_string_printf(name, "%-15s %s", identity->comm,
				identity->process->title ?: identity->command);
	add_line(canvas, has_cursor ? TOP_CURSOR : TOP_PLAIN, ROW_FORMAT, has_cursor ? '>' : ' ',
		 signed_size_text(row->figures[TOP_RATE]).text,
		 signed_size_text(row->figures[TOP_GROWTH]).text,
		 size_text(row->figures[TOP_RESIDENT]).text, identity->process->pid_text,
		 name->str);
}

/* Shows the screenful of `count` rows that holds the cursor. */
static void add_rows(struct canvas *canvas, enum top_list list, unsigned count)
{
	const struct top_rows *rows = &canvas->view->lists[list];
	guint first = count ? rows->cursor / count * count : 0;

	for (guint i = first; i < first + count && i < rows->rows->len; i++)
		add_row(canvas, rows->rows->pdata[i],
			canvas->view->focus == list && i == rows->cursor);
}

static void add_findings(struct canvas *canvas, unsigned most)
{
	const struct top_snapshot *snapshot = canvas->view->snapshot;
	guint first = canvas->lines->len;
	bool has_named_copies = false;

	for (guint i = 0; i < MIN(count_rising(snapshot->services), most); i++) {
		const struct service_trend *trend = service_trend_at(snapshot->services, i);
		g_autofree char *finding = service_finding(canvas->view->trace, trend);

		add_sentences(canvas, TOP_HEADING, finding, first + most - canvas->lines->len);
		has_named_copies |= trend->is_copying;
	}
	if (snapshot->copies.bytes && !has_named_copies) {
		g_autofree char *finding = copies_sentence(canvas->view->trace, &snapshot->copies);

		add_sentences(canvas, TOP_HEADING, finding, first + most - canvas->lines->len);
	}
	if (canvas->lines->len > first)
		add_blank_line(canvas);
}

static void add_services(struct canvas *canvas)
{
	const struct top_snapshot *snapshot = canvas->view->snapshot;
	unsigned end = canvas->lines->len + canvas->height * SERVICES_PERCENT / 100;
	g_autoptr(GPtrArray) lines = NULL;

	add_findings(canvas, canvas->height / FINDINGS_SHARE);
	if (!snapshot->has_several_services || end <= canvas->lines->len + LEAST_SERVICE_ROWS)
		return;
	lines = service_table_lines(canvas->view->trace, snapshot->services, snapshot->measure,
				    end - canvas->lines->len - 1, canvas->width);
	for (guint i = 0; i < lines->len; i++)
		add_line(canvas, i ? TOP_PLAIN : TOP_HEADING, "%s", (const char *)lines->pdata[i]);
	add_blank_line(canvas);
}

static void add_tables(struct canvas *canvas)
{
	g_autofree char *heading =
		g_strconcat(trace_summary(canvas->view->trace)->sample_mean
				    ? "HOLDER (estimated within the heap)"
				    : "CALL SITE",
			    canvas->view->only_space ? ", in one process" : "", NULL);

	add_services(canvas);
	add_headings(canvas, "PROCESS");
	add_rows(canvas, TOP_PROCESSES, MAX(lines_left(canvas) / 3, 1));
	add_blank_line(canvas);
	add_headings(canvas, heading);
	add_rows(canvas, TOP_SITES, lines_left(canvas));
}

static void add_stack(struct canvas *canvas)
{
	const struct top_view *view = canvas->view;
	const struct top_rows *stacks = &view->lists[TOP_STACKS];
	const struct top_row *row = top_view_row(view, TOP_STACKS);
	g_autoptr(GString) text = g_string_new(NULL);
	g_autoptr(GArray) frames = NULL;

	if (!row) {
		add_line(canvas, TOP_PLAIN, "%s holds no memory any more.",
			 view->opened.site->short_name);
		return;
	}
	g_string_printf(text, "STACK %u of %u through", stacks->cursor + 1, stacks->rows->len);
	add_headings(canvas, text->str);
	add_row(canvas, row, false);
	add_blank_line(canvas);
	frames = frames_shown(view->trace, row->stack, row->stack ? NULL : row->site->name);
	for (guint depth = view->first_frame; depth < frames->len && lines_left(canvas); depth++) {
		const struct frame *frame =
			&g_array_index(frames, struct frame, frames->len - 1 - depth);

		frame_describe(g_string_truncate(text, 0), frame);
		add_line(canvas, TOP_PLAIN, "  #%-3u %s%s", depth, text->str,
			 frame->inlined ? ", inlined" : "");
	}
}

static void add_output(struct canvas *canvas, const char *output)
{
	g_auto(GStrv) lines = g_strsplit(output, "\n", -1);
	guint count = g_strv_length(lines);

	add_line(canvas, TOP_HEADING, "OUTPUT%s", count ? "" : ": none yet");
	if (count && !*lines[count - 1])
		count--;
	for (guint i = count - MIN(count, lines_left(canvas)); i < count; i++)
		add_line(canvas, TOP_PLAIN, "%s", lines[i]);
}

static void clear_line(void *line)
{
	g_free(((struct top_line *)line)->text);
}

GArray *top_view_render(const struct top_view *view, const char *output, unsigned width,
			unsigned height)
{
	static const char *const keys[] = {
		[TOP_PANEL_TABLES] =
			"Enter open  Esc back  Tab other table  s sort  Space pause  o "
			"output  q quit",
		[TOP_PANEL_STACK] = "Esc back  Tab next stack  Up/Down scroll  Space pause  q quit",
		[TOP_PANEL_OUTPUT] = "Esc back  q quit",
	};
	struct canvas canvas = {view, g_array_new(FALSE, FALSE, sizeof(struct top_line)), width,
				height ? height - 1 : 0};

	g_array_set_clear_func(canvas.lines, clear_line);
	add_summary(&canvas);
	/* While there is no process, the recorder's words say why. */
	if (view->panel == TOP_PANEL_TABLES && (view->lists[TOP_PROCESSES].rows->len || !*output))
		add_tables(&canvas);
	else if (view->panel == TOP_PANEL_STACK)
		add_stack(&canvas);
	else
		add_output(&canvas, output);
	while (lines_left(&canvas))
		add_blank_line(&canvas);
	canvas.height = height;
	add_line(&canvas, TOP_CURSOR, "%s", keys[view->panel]);
	return canvas.lines;
}
