#include "report/top/view.h"

#include <curses.h>

enum { PAGE_ROWS = 10, KEY_ESCAPE = 27, KEY_DELETE = 127 };

struct top_view *top_view_create(const struct trace *trace)
{
	struct top_view *view = g_new0(struct top_view, 1);

	view->trace = trace;
	view->focus = TOP_SITES;
	for (int list = 0; list < TOP_LIST_COUNT; list++)
		view->lists[list].rows = g_ptr_array_new();
	return view;
}

void top_view_destroy(struct top_view *view)
{
	if (!view)
		return;
	for (int list = 0; list < TOP_LIST_COUNT; list++)
		g_ptr_array_unref(view->lists[list].rows);
	top_snapshot_destroy(view->snapshot);
	g_free(view);
}

const struct top_row *top_view_row(const struct top_view *view, enum top_list list)
{
	const struct top_rows *rows = &view->lists[list];

	return rows->cursor < rows->rows->len ? rows->rows->pdata[rows->cursor] : NULL;
}

/* Largest first, and our own last. Ties go by the columns that follow, then by what keeps the rows
 * still. */
static int compare_rows(const void *first, const void *second, void *context)
{
	const struct top_row *one = *(struct top_row *const *)first;
	const struct top_row *other = *(struct top_row *const *)second;
	const struct top_view *view = context;

	if (one->is_ours != other->is_ours)
		return one->is_ours ? 1 : -1;
	for (int i = 0; i < TOP_FIGURE_COUNT; i++) {
		unsigned figure = (view->sort + i) % TOP_FIGURE_COUNT;

		if (one->figures[figure] != other->figures[figure])
			return one->figures[figure] > other->figures[figure] ? -1 : 1;
	}
	if (one->space != other->space)
		return one->space < other->space ? -1 : 1;
	return one->site ? strcmp(one->site->name, other->site->name) : 0;
}

/* Whether two rows are of one process and, if they have one, of one call site. */
static bool share_site(const struct top_row *one, const struct top_row *other)
{
	return one->space == other->space && one->site == other->site;
}

static bool is_listed(const struct top_view *view, enum top_list list, const struct top_row *row)
{
	if (list == TOP_STACKS)
		return share_site(row, &view->opened);
	return list == TOP_PROCESSES || !view->only_space || row->space == view->only_space;
}

static gboolean is_same_row(const void *first, const void *second)
{
	const struct top_row *one = first, *other = second;

	return one->stack == other->stack && share_site(one, other);
}

static void fill_list(struct top_view *view, enum top_list list, bool keep_cursor)
{
	const GArray *sources[] = {view->snapshot->processes, view->snapshot->sites,
				   view->snapshot->stacks};
	struct top_rows *rows = &view->lists[list];
	const struct top_row *kept = keep_cursor ? top_view_row(view, list) : NULL;

	g_ptr_array_set_size(rows->rows, 0);
	for (guint i = 0; i < sources[list]->len; i++) {
		struct top_row *row = &g_array_index(sources[list], struct top_row, i);

		if (is_listed(view, list, row))
			g_ptr_array_add(rows->rows, row);
	}
	g_ptr_array_sort_with_data(rows->rows, compare_rows, view);
	if (!kept ||
	    !g_ptr_array_find_with_equal_func(rows->rows, kept, is_same_row, &rows->cursor))
		rows->cursor = 0;
}

void top_view_update(struct top_view *view, struct top_snapshot *snapshot)
{
	g_autoptr(TopSnapshot) previous = view->snapshot;

	view->snapshot = snapshot;
	for (int list = 0; list < TOP_LIST_COUNT; list++)
		fill_list(view, list, list == TOP_STACKS || view->lists[list].cursor);
}

static void sort_by(struct top_view *view, enum top_figure figure)
{
	view->sort = figure;
	for (int list = 0; list < TOP_LIST_COUNT; list++)
		fill_list(view, list, false);
}

static void move_within(guint *position, int distance, guint count)
{
	*position = count ? CLAMP((int64_t)*position + distance, 0, count - 1) : 0;
}

static void move_cursor(struct top_view *view, int distance)
{
	struct top_rows *rows = &view->lists[view->focus];
	const struct top_row *stack = top_view_row(view, TOP_STACKS);

	if (view->panel == TOP_PANEL_TABLES) {
		move_within(&rows->cursor, distance, rows->rows->len);
	} else if (view->panel == TOP_PANEL_STACK && stack) {
		g_autoptr(GArray) frames = frames_shown(view->trace, stack->stack, NULL);

		move_within(&view->first_frame, distance, frames->len);
	}
}

/* To the other table, or the call site's next stack. */
static void go_to_next(struct top_view *view)
{
	struct top_rows *stacks = &view->lists[TOP_STACKS];

	if (view->panel == TOP_PANEL_TABLES) {
		view->focus = view->focus == TOP_SITES ? TOP_PROCESSES : TOP_SITES;
	} else if (view->panel == TOP_PANEL_STACK && stacks->rows->len) {
		stacks->cursor = (stacks->cursor + 1) % stacks->rows->len;
		view->first_frame = 0;
	}
}

static void open_row(struct top_view *view)
{
	const struct top_row *row = top_view_row(view, view->focus);

	if (view->panel != TOP_PANEL_TABLES || !row)
		return;
	if (view->focus == TOP_PROCESSES) {
		view->only_space = row->space;
		view->focus = TOP_SITES;
		fill_list(view, TOP_SITES, false);
	} else {
		view->opened = *row;
		view->panel = TOP_PANEL_STACK;
		view->first_frame = 0;
		fill_list(view, TOP_STACKS, false);
	}
}

static void go_back(struct top_view *view)
{
	if (view->panel == TOP_PANEL_TABLES) {
		view->only_space = 0;
		fill_list(view, TOP_SITES, false);
	}
	view->panel = TOP_PANEL_TABLES;
}

void top_view_press(struct top_view *view, int key)
{
	if (!view->snapshot)
		return;
	if (key == KEY_UP || key == 'k')
		move_cursor(view, -1);
	else if (key == KEY_DOWN || key == 'j')
		move_cursor(view, 1);
	else if (key == KEY_PPAGE || key == KEY_NPAGE)
		move_cursor(view, key == KEY_PPAGE ? -PAGE_ROWS : PAGE_ROWS);
	else if (key == '\t')
		go_to_next(view);
	else if (key == '\n' || key == KEY_ENTER || key == KEY_RIGHT)
		open_row(view);
	else if (key == KEY_ESCAPE || key == KEY_LEFT || key == KEY_BACKSPACE || key == KEY_DELETE)
		go_back(view);
	else if (key == 's')
		sort_by(view, (view->sort + 1) % TOP_FIGURE_COUNT);
	else if (key == 'r')
		sort_by(view, TOP_RATE);
	else if (key == 'g')
		sort_by(view, TOP_GROWTH);
	else if (key == 'm')
		sort_by(view, TOP_RESIDENT);
	else if (key == ' ')
		view->paused = !view->paused;
	else if (key == 'o')
		view->panel = view->panel == TOP_PANEL_OUTPUT ? TOP_PANEL_TABLES : TOP_PANEL_OUTPUT;
}
