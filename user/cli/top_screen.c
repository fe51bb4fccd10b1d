#include "cli/top_screen.h"

#include <curses.h>
#include <fcntl.h>
#include <stdlib.h>
#include <term.h>
#include <unistd.h>

#include "text/error.h"

enum { ESCAPE_MILLISECONDS = 50 };

static FILE *terminal;
static SCREEN *curses; /* NULL until the first drawing */

static bool can_address_cursor(int fd)
{
	int cause;
	bool can;

	if (setupterm(NULL, fd, &cause) != OK)
		return false;
	can = cursor_address;
	del_curterm(cur_term);
	return can;
}

bool top_screen_open(int fd, GError **error)
{
	const char *type = getenv("TERM");

	terminal = can_address_cursor(fd) ? fdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "r+") : NULL;
	return terminal ||
	       report_fail(
		       error,
		       "cannot draw on a terminal of type '%s'. Set TERM, for example to xterm.",
		       type ? type : "");
}

static void start_curses(void)
{
	curses = newterm(NULL, terminal, terminal);
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, TRUE);
	nodelay(stdscr, TRUE);
	set_escdelay(ESCAPE_MILLISECONDS);
}

void top_screen_draw(const struct top_view *view, const char *output)
{
	static const attr_t looks[] = {[TOP_PLAIN] = A_NORMAL,
				       [TOP_HEADING] = A_BOLD,
				       [TOP_CURSOR] = A_REVERSE,
				       [TOP_WARNING] = A_BOLD | A_UNDERLINE};
	g_autoptr(GArray) content = NULL;

	if (!curses)
		start_curses();
	content = top_view_render(view, output, COLS, LINES);
	erase();
	for (guint row = 0; row < content->len; row++) {
		const struct top_line *line = &g_array_index(content, struct top_line, row);

		attrset(looks[line->style]);
		mvaddstr(row, 0, line->text);
	}
	refresh();
}

bool top_screen_read_keys(struct top_view *view)
{
	int key;

	while (curses && (key = getch()) != ERR) {
		if (key == 'q' || key == 'Q')
			return false;
		top_view_press(view, key);
	}
	return true;
}

static void print_tables(FILE *out, struct top_view *view)
{
	g_autoptr(GArray) content = NULL;
	g_autoptr(GString) text = g_string_new(NULL);

	view->panel = TOP_PANEL_TABLES;
	content = top_view_render(view, "", COLS, LINES);
	/* All but the line of keys. */
	for (guint row = 0; row + 1 < content->len; row++)
		g_string_append_printf(text, "%s\n",
				       g_array_index(content, struct top_line, row).text);
	fprintf(out, "%s\n", g_strchomp(text->str));
	fflush(out);
}

void top_screen_close(struct top_view *last)
{
	if (!curses)
		return;
	endwin();
	if (last)
		print_tables(terminal, last);
	delscreen(g_steal_pointer(&curses));
}
