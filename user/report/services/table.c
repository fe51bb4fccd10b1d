#include "report/services/table.h"

#include <string.h>

#include "report/services/words.h"
#include "text/escape.h"

/* Where the names would have less, the last two columns of figures make way. */
#define LEAST_NAME_COLUMNS 30

enum { GREW, RATE, TREND, SIZE, PROCESSES, CELLS };

struct table_row {
	struct short_text cells[CELLS];
	char *service;
};

static void clear_row(void *row)
{
	g_free(((struct table_row *)row)->service);
}

/* Shares of pages leave odd bytes. */
static struct short_text grown_text(int64_t bytes)
{
	return signed_size_text(ABS(bytes) < 1024 ? 0 : bytes);
}

static void add_row(GArray *rows, const struct trace *trace, const struct service_trend *trend)
{
	struct table_row row = {{grown_text(trend->grown),
				 trend->rate ? rate_text(trend->rate) : (struct short_text){""},
				 trend_text(trace, trend), size_text(trend->size),
				 process_count_text(trend)},
				service_summary(trend)};

	g_array_append_val(rows, row);
}

static void add_rest(GArray *rows, const GArray *trends, guint first, guint end)
{
	struct service_sum sum = service_sum_of(trends, first, end);
	struct table_row row = {
		{grown_text(sum.grown), {""}, sum.trend, size_text(sum.size), sum.processes},
		g_strdup(sum.name.text)};

	g_array_append_val(rows, row);
}

static GPtrArray *lines_of(const GArray *rows, unsigned width)
{
	const struct table_row *all = (const struct table_row *)rows->data;
	GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
	int widths[CELLS] = {0}, cells = 0;

	for (guint i = 0; i < rows->len; i++)
		for (int cell = 0; cell < CELLS; cell++)
			widths[cell] = MAX(widths[cell], (int)strlen(all[i].cells[cell].text));
	for (unsigned used = LEAST_NAME_COLUMNS; cells < CELLS; cells++) {
		used += widths[cells] + 2;
		if (cells >= SIZE && used > width)
			break;
	}
	for (guint i = 0; i < rows->len; i++) {
		GString *line = g_string_new(NULL);

		for (int cell = 0; cell < cells; cell++)
			g_string_append_printf(line, "%*s  ",
					       cell == TREND || cell == PROCESSES ? -widths[cell]
										  : widths[cell],
					       all[i].cells[cell].text);
		append_fitted(line, all[i].service, width - MIN(line->len, width), FALSE);
		g_ptr_array_add(lines, g_string_free(line, FALSE));
	}
	return lines;
}

GPtrArray *service_table_lines(const struct trace *trace, const GArray *trends,
			       enum measure measure, unsigned most, unsigned width)
{
	g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct table_row));
	struct table_row heading = {{{"GREW"},
				     {"RATE"},
				     {"TREND"},
				     short_printf("%s", measure_heading(measure)),
				     {"PROCESSES"}},
				    g_strdup("SERVICE")};
	bool has_ours = most > 2 && has_our_service(trends);
	guint others = trends->len - has_ours;
	guint shown = trends->len <= most ? others : MAX(most, 2) - 1 - has_ours;

	g_array_set_clear_func(rows, clear_row);
	g_array_append_val(rows, heading);
	for (guint i = 0; i < shown; i++)
		add_row(rows, trace, service_trend_at(trends, i));
	if (shown < others)
		add_rest(rows, trends, shown, others);
	if (has_ours)
		add_row(rows, trace, service_trend_at(trends, others));
	return lines_of(rows, width);
}
