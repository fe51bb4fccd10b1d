/* The terminal of `top`: the only user of ncurses. */
#pragma once

#include "report/top/view.h"

typedef struct top_screen TopScreen;

/* Checks the terminal, and leaves it as it is until the first drawing. `fd` stays the caller's. */
struct top_screen *top_screen_create(int fd, GError **error);
void top_screen_destroy(struct top_screen *screen);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TopScreen, top_screen_destroy)

void top_screen_draw(struct top_screen *screen, const struct top_view *view, const char *output);
/* Acts on the keys that have been typed, and never waits. False if one of them means "quit". */
bool top_screen_read_keys(struct top_screen *screen, struct top_view *view);
/* Puts the terminal back as it was, and leaves the tables of `last`, if given, on it as text. */
void top_screen_close(struct top_screen *screen, struct top_view *last);
