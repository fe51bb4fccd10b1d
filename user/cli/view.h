/* What the commands share that open a trace and print one view of it. */
#pragma once

#include <stdio.h>

#include "cli/input.h"

enum view_format { VIEW_TEXT, VIEW_CSV, VIEW_JSON, VIEW_FORMAT_COUNT };

struct view {
	const struct view_command *command;
	void *arguments;     /* the input of the command's parser */
	struct input *input; /* open */
	enum view_format format;
	FILE *out;
};

struct view_command {
	/* As in struct argp, without FILE, SELECT and --format. The first two may be NULL. */
	const struct argp_option *options;
	argp_parser_t parser;
	const char *doc;
	bool takes_select, has_csv;
	/* Sets the input's TIMEs from the arguments; may be NULL. */
	void (*narrow)(struct input *input, void *arguments);
	bool (*show)(const struct view *view, GError **error);
};

/* Returns the exit status. */
int view_run(const struct view_command *command, void *arguments, int argc, char **argv);
