/* Runs a command on a pseudo-terminal, as its foreground job. */
#pragma once

#include "child.h"

struct terminal {
	struct child *child;
	int master;
	GString *shown;
};

struct terminal *terminal_start(const char *format, ...) G_GNUC_PRINTF(1, 2);
void terminal_type(struct terminal *terminal, const char *keys);
/* Everything that was written to it so far. */
const char *terminal_output(struct terminal *terminal);
void terminal_await(struct terminal *terminal, const char *wanted);
