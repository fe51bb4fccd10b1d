/* What all commands share: messages, exit statuses, and the values of options. */
#pragma once

#include <argp.h>
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#define DEFAULT_TRACE_PATH "rssblame.rssb"
#define CLEAR_LINE "\r\033[K" /* before a status line */

/* Beside EXIT_SUCCESS and EXIT_FAILURE. */
enum { EXIT_USAGE = 2, EXIT_OVER_BUDGET = 3, EXIT_RECORDER_FAILED = 125 };

/* Prints "rssblame: " and one line to stderr. Untrusted text in it is made plain. */
void cli_message(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* Adds the ulimit that may have caused it. */
void cli_print_error(const GError *error);
/* Prints the error, and returns the exit status for it. */
int cli_fail(const GError *error);
/* Prints the message, and exits with EXIT_USAGE. */
#define cli_usage_error(...) (cli_message(__VA_ARGS__), exit(EXIT_USAGE))

#define LIMIT_HINT_BYTES 128

/*
 * If `message` holds a system error that a ulimit in force can cause, puts sentences on that into
 * `hint`, each after a space. Returns `hint`. It allocates nothing.
 */
const char *limit_hint(const char *message, char hint[LIMIT_HINT_BYTES]);

/* size_parse() or duration_parse(). */
typedef bool amount_parser(const char *text, uint64_t *amount, GError **error);

/* Each reads the value of an option such as "--buffer", or exits with a usage error. */
uint64_t cli_amount(const char *option, const char *text, amount_parser *parse);
uint64_t cli_number(const char *option, const char *text, uint64_t least, uint64_t most);
/* The index of `text`, in any case, in a table whose rows start with a name or with NULL. */
#define cli_choice(option, text, table, count)                                                     \
	cli_table_choice(option, text, table, count, sizeof(*(table)))
unsigned cli_table_choice(const char *option, const char *text, const void *table, size_t count,
			  size_t row_size);
/* For an option where a second value would silently replace the first. */
void cli_set_once(const char *option, const char **field, const char *text);
