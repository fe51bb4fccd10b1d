/* The terminal of `top`, through ncurses, which has one screen for the process. */
#pragma once

#include "report/top/view.h"

/* Checks the terminal, and leaves it as it is until the first drawing. `fd` stays the caller's. */
bool top_screen_open(int fd, GError **error);
void top_screen_draw(const struct top_view *view, const char *output);
/* Acts on the keys that have been typed, and never waits. False if one of them means "quit". */
bool top_screen_read_keys(struct top_view *view);
/* Puts the terminal back as it was, and leaves the tables of `last`, if given, on it as text. */
void top_screen_close(struct top_view *last);
