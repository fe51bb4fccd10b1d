#include "cli/cli.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "text/error.h"
#include "text/escape.h"

void cli_message(const char *format, ...)
{
	g_autofree char *plain = NULL;
	va_list arguments;

	va_start(arguments, format);
	plain = plain_vprintf(format, arguments);
	va_end(arguments);
	fprintf(stderr, "rssblame: %s\n", plain);
}

static const struct {
	int cause, resource;
	char option;
	unsigned scale;
	const char *unit;
} limits[] = {
	{EMFILE, RLIMIT_NOFILE, 'n', 1, "open files"}, {EAGAIN, RLIMIT_NPROC, 'u', 1, "processes"},
	{EFBIG, RLIMIT_FSIZE, 'f', 1024, "KiB"},       {ENOMEM, RLIMIT_AS, 'v', 1024, "KiB"},
	{ENOMEM, RLIMIT_DATA, 'd', 1024, "KiB"},
};

const char *limit_hint(const char *message, char hint[LIMIT_HINT_BYTES])
{
	*hint = '\0';
	for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
		size_t used = strlen(hint);
		struct rlimit limit;

		if (strstr(message, strerror(limits[i].cause)) &&
		    !getrlimit(limits[i].resource, &limit) && limit.rlim_cur != RLIM_INFINITY)
			snprintf(hint + used, LIMIT_HINT_BYTES - used,
				 " Raise `ulimit -%c`, which allows %lu %s.", limits[i].option,
				 limit.rlim_cur / limits[i].scale, limits[i].unit);
	}
	return hint;
}

void cli_print_error(const GError *error)
{
	char hint[LIMIT_HINT_BYTES];

	cli_message("%s%s", error->message, limit_hint(error->message, hint));
}

int cli_fail(const GError *error)
{
	cli_print_error(error);
	return g_error_matches(error, REPORT_ERROR, REPORT_ERROR_USAGE) ? EXIT_USAGE : EXIT_FAILURE;
}

uint64_t cli_amount(const char *option, const char *text, amount_parser *parse)
{
	g_autoptr(GError) error = NULL;
	uint64_t amount;

	if (!parse(text, &amount, &error))
		cli_usage_error("%s: %s", option, error->message);
	return amount;
}

uint64_t cli_number(const char *option, const char *text, uint64_t least, uint64_t most)
{
	guint64 number;

	if (!g_ascii_string_to_unsigned(text, 10, least, most, &number, NULL))
		cli_usage_error("%s: '%s' is not a whole number from %" PRIu64 " to %" PRIu64 ".",
				option, text, least, most);
	return number;
}

unsigned cli_table_choice(const char *option, const char *text, const void *table, size_t count,
			  size_t row_size)
{
	g_autoptr(GString) known = g_string_new(NULL);

	for (unsigned i = 0; i < count; i++) {
		const char *name = *(const char *const *)((const char *)table + i * row_size);

		if (!name)
			continue;
		if (!g_ascii_strcasecmp(text, name))
			return i;
		g_string_append_printf(known, "%s%s", known->len ? ", " : "", name);
	}
	cli_usage_error("%s: '%s' is not one of: %s.", option, text, known->str);
}

void cli_set_once(const char *option, const char **field, const char *text)
{
	if (*field)
		cli_usage_error("%s can be given only once.", option);
	*field = text;
}
