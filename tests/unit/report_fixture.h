/* Runs the CLI's commands on a built trace, in a child process. */
#pragma once

#include "trace_builder.h"
#include "unit.h"

typedef struct outcome {
	int status;
	char *out, *err;
} Outcome;

void outcome_clear(struct outcome *outcome);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Outcome, outcome_clear)

/* `options` is split as a shell would. */
struct outcome run_on_path(int (*command)(int argc, char **argv), const char *path,
			   const char *options);
/* `report`, on all that was built so far. */
struct outcome run_report(struct builder *builder, const char *options);

/* `expected` is the folded lines, with pages in place of bytes. */
#define assert_folded(builder, options, expected)                                                  \
	do {                                                                                       \
		g_autofree char *lines_ = folded_in_pages(builder, options);                       \
		assert_string_equal(lines_, expected);                                             \
	} while (0)
char *folded_in_pages(struct builder *builder, const char *options);

void assert_has(const char *text, const char *part);
void assert_lacks(const char *text, const char *part);
void assert_report_has(struct builder *builder, const char *options, const char *part);
void assert_report_fails(struct builder *builder, const char *options, int status,
			 const char *message);
