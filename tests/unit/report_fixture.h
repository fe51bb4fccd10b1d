/* Runs the CLI's commands on a built trace, in a child process. */
#pragma once

#include "cli/commands.h"
#include "trace_builder.h"
#include "unit.h"

typedef struct outcome {
	int status;
	char *out, *err;
} Outcome;

void outcome_clear(struct outcome *outcome);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Outcome, outcome_clear)

typedef int cli_command(int argc, char **argv);

/* `options` is split as a shell would. */
struct outcome run_on_path(cli_command *command, const char *path, const char *options);
/* On all that was built so far. */
struct outcome run_command(struct builder *builder, cli_command *command, const char *options);
#define run_report(builder, options) run_command(builder, command_report, options)

/* `expected` is the folded lines, with pages in place of bytes. */
#define assert_folded(builder, options, expected)                                                  \
	do {                                                                                       \
		g_autofree char *lines_ = folded_in_pages(builder, options);                       \
		assert_string_equal(lines_, expected);                                             \
	} while (0)
char *folded_in_pages(struct builder *builder, const char *options);

void assert_has(const char *text, const char *part);
void assert_lacks(const char *text, const char *part);
void assert_prints(struct builder *builder, cli_command *command, const char *options,
		   const char *part);
void assert_complains(struct builder *builder, cli_command *command, const char *options,
		      int status, const char *message);
#define assert_report_has(builder, ...) assert_prints(builder, command_report, __VA_ARGS__)
#define assert_report_fails(builder, ...) assert_complains(builder, command_report, __VA_ARGS__)
