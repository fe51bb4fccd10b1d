#include "cli/top_screen.h"

#include <curses.h>
#include <fcntl.h>
#include <stdlib.h>
#include <term.h>
#include <unistd.h>

#include "text/error.h"

enum { KEY_ESCAPE = 27, KEY_DELETE = 127, ESCAPE_MILLISECONDS = 50 };

struct top_screen {
	FILE *terminal;
	SCREEN *curses; /* NULL until the first drawing */
};

static const struct {
	int keys[5];
	enum top_action action;
} bindings[] = {
	{{KEY_UP, 'k'}, TOP_UP},
	{{KEY_DOWN, 'j'}, TOP_DOWN},
	{{KEY_PPAGE}, TOP_PAGE_UP},
	{{KEY_NPAGE}, TOP_PAGE_DOWN},
	{{'\t'}, TOP_NEXT},
	{{'\n', KEY_ENTER, KEY_RIGHT}, TOP_OPEN},
	{{KEY_ESCAPE, KEY_LEFT, KEY_BACKSPACE, KEY_DELETE}, TOP_BACK},
	{{'s'}, TOP_SORT_BY_NEXT},
	{{'r'}, TOP_SORT_BY_RATE},
	{{'g'}, TOP_SORT_BY_GROWTH},
	{{'m'}, TOP_SORT_BY_RESIDENT},
	{{' '}, TOP_PAUSE},
	{{'o'}, TOP_SHOW_OUTPUT},
};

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

struct top_screen *top_screen_create(int fd, GError **error)
{
	struct top_screen *screen;
	FILE *terminal =
		can_address_cursor(fd) ? fdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "r+") : NULL;
	const char *type = getenv("TERM");

	if (!terminal) {
		report_fail(
			error,
			"cannot draw on a terminal of type '%s'. Set TERM, for example to xterm.",
			type ? type : "");
		return NULL;
	}
	screen = g_new0(struct top_screen, 1);
	screen->terminal = terminal;
	return screen;
}

void top_screen_destroy(struct top_screen *screen)
{
	if (!screen)
		return;
	top_screen_close(screen, NULL);
	fclose(screen->terminal);
	g_free(screen);
}

static void start_curses(struct top_screen *screen)
{
	screen->curses = newterm(NULL, screen->terminal, screen->terminal);
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, TRUE);
	nodelay(stdscr, TRUE);
	set_escdelay(ESCAPE_MILLISECONDS);
}

void top_screen_draw(struct top_screen *screen, const struct top_view *view, const char *output)
{
	static const attr_t looks[] = {[TOP_PLAIN] = A_NORMAL,
				       [TOP_HEADING] = A_BOLD,
				       [TOP_CURSOR] = A_REVERSE,
				       [TOP_WARNING] = A_BOLD | A_UNDERLINE};
	g_autoptr(GArray) content = NULL;

	if (!screen->curses)
		start_curses(screen);
	content = top_view_render(view, output, COLS, LINES);
	erase();
	for (guint row = 0; row < content->len; row++) {
		const struct top_line *line = &g_array_index(content, struct top_line, row);

		attrset(looks[line->style]);
		mvaddstr(row, 0, line->text);
	}
	refresh();
}

bool top_screen_read_keys(struct top_screen *screen, struct top_view *view)
{
	int key;

	while (screen->curses && (key = getch()) != ERR) {
		if (key == 'q' || key == 'Q')
			return false;
		for (size_t i = 0; key && i < G_N_ELEMENTS(bindings); i++)
			for (size_t j = 0; j < G_N_ELEMENTS(bindings[i].keys); j++)
				if (bindings[i].keys[j] == key)
					top_view_act(view, bindings[i].action);
	}
	return true;
}

static void print_tables(FILE *out, struct top_view *view)
{
	g_autoptr(GArray) content = NULL;
	g_autoptr(GString) text = g_string_new(NULL);

	view->page = TOP_PAGE_TABLES;
	content = top_view_render(view, "", COLS, LINES);
	/* All but the line of keys. */
	for (guint row = 0; row + 1 < content->len; row++)
		g_string_append_printf(text, "%s\n",
				       g_array_index(content, struct top_line, row).text);
	fprintf(out, "%s\n", g_strchomp(text->str));
	fflush(out);
}

void top_screen_close(struct top_screen *screen, struct top_view *last)
{
	if (!screen->curses)
		return;
	endwin();
	if (last)
		print_tables(screen->terminal, last);
	delscreen(g_steal_pointer(&screen->curses));
}
