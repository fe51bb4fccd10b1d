/* The socket that ADDR:PORT names. */
#pragma once

#include <glib.h>

/* A listening socket that never blocks, or -1. */
int listener_open(const char *text, GError **error);
/* "127.0.0.1:9470" or "[::1]:9470". The caller frees it. */
char *listener_address(int listener);
