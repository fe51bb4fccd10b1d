/* `rssblame mark`. */
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/commands.h"
#include "events.h"
#include "rssblame.h"

G_STATIC_ASSERT(MARK_ADVICE == RSSBLAME_MARK_ADVICE && MARK_BYTES == RSSBLAME_MARK_MAX + 1);

static error_t parse_argument(int key, char *value, struct argp_state *state)
{
	char *name = state->input;

	if (key == ARGP_KEY_NO_ARGS || (key == ARGP_KEY_ARG && (state->arg_num || !*value)))
		cli_usage_error("give one name for the mark, such as `rssblame mark warm`.");
	if (key != ARGP_KEY_ARG)
		return ARGP_ERR_UNKNOWN;
	if (g_strlcpy(name, value, MARK_BYTES) > RSSBLAME_MARK_MAX)
		cli_usage_error("a mark's name has at most %d bytes, and this one has %zu.",
				RSSBLAME_MARK_MAX, strlen(value));
	return 0;
}

static const struct argp argp = {
	.parser = parse_argument,
	.args_doc = "NAME",
	.doc = "Puts a mark into the recordings that run in this PID namespace. Needs root, unless "
	       "it is run by a traced process.\v"
	       "Examples:\n"
	       "  sudo rssblame mark warm\n"
	       "  rssblame report --metric retained --from @warm",
};

int command_mark(int argc, char **argv)
{
	char name[MARK_BYTES];

	argp_parse(&argp, argc, argv, 0, NULL, name);
	/* The kernel rejects the call. The tracer has seen it by then. */
	syscall(SYS_madvise, name, 0L, (long)MARK_ADVICE, SHELL_MARK);
	if (geteuid())
		cli_message("without root, this mark is heard only from a traced process. "
			    "Otherwise run it with sudo.");
	return EXIT_SUCCESS;
}
