#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/save.h"

struct command {
	const char *name; /* empty for the one-shot form, which starts with an option or "--" */
	const char *summary;
	int (*run)(int argc, char **argv);
};

/* In the order of --help. */
static const struct command commands[] = {
	{"", NULL, command_record},
	{"record", "Trace a command, running processes or the whole system", command_record},
	{"report", "Show which call stacks hold, gained or released memory", command_report},
	{"heap", "Show what a running process's heap holds, by type and size", command_heap},
	{"maps", "Print an address space at any instant, as pmap would", command_maps},
	{"history", "List memory calls and faults, or the life of an address", command_history},
	{"timeline", "Show RSS, VIRT and DATA over time", command_timeline},
	{"top", "Watch the processes and call sites that grow fastest", command_top},
	{"info", "List a trace's processes and marks", command_info},
	{"symbolize", "Give a trace the names that it lacks, from debug files", command_symbolize},
	{"mark", "Name this instant in the recordings that are running", command_mark},
	{"doctor", "Check that this machine can record, with a self-test", command_doctor},
	{SAVE_COMMAND, NULL, command_save}, /* the recorder's own */
	{NULL, NULL, NULL},
};

const char *argp_program_version = "rssblame " RSSBLAME_VERSION;

static void print_help(FILE *out)
{
	fputs("Usage: rssblame [record options] -- CMD [ARG...]\n"
	      "  or:  rssblame COMMAND [OPTION...]\n"
	      "Shows which call stacks hold a process's resident memory.\n"
	      "\n"
	      "The first form records CMD, prints a report and writes rssblame.html.\n"
	      "\n"
	      "Commands:\n",
	      out);
	for (const struct command *command = commands; command->name; command++)
		if (command->summary)
			fprintf(out, "  %-10s %s\n", command->name, command->summary);
	fputs("\n"
	      "Examples:\n"
	      "  sudo rssblame -- python3 app.py\n"
	      "  sudo rssblame record -p 1234 -d 1m\n"
	      "  sudo rssblame heap -p 1234\n"
	      "  rssblame report --metric retained --from 10s\n"
	      "\n"
	      "`rssblame COMMAND --help` lists a command's options, and `rssblame --version`\n"
	      "prints the version.\n",
	      out);
}

/* GLib aborts when an allocation fails. Under a memory limit that is a failure, not a crash. */
static void exit_on_fatal_error(const char *domain G_GNUC_UNUSED,
				GLogLevelFlags level G_GNUC_UNUSED, const char *message,
				void *context G_GNUC_UNUSED)
{
	char hint[LIMIT_HINT_BYTES];

	fprintf(stderr, "rssblame: out of memory or another resource: %s.%s\n", message,
		limit_hint(strerror(ENOMEM), hint));
	output_remove_unfinished();
	_exit(EXIT_FAILURE);
}

/* Or a file that we open would get its number, and our messages. A command finds it closed. */
static void occupy_closed_streams(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	close(fd);
}

static int run_command(const char *name, int argc, char **argv)
{
	const struct command *command = commands;
	g_autofree char *title = g_strchomp(g_strconcat("rssblame ", name, NULL));

	while (command->name && strcmp(command->name, name) != 0)
		command++;
	if (!command->name)
		cli_usage_error("there is no command '%s'. To trace a program, put -- before it; "
				"`rssblame --help` lists the commands.",
				name);
	argv[0] = title;
	return command->run(argc, argv);
}

int main(int argc, char **argv)
{
	static const char *const help_words[] = {"--help", "-h", "-?", "help", NULL};

	/* Only the character set: numbers in the outputs must not follow the locale. */
	setlocale(LC_CTYPE, "");
	occupy_closed_streams();
	argp_err_exit_status = EXIT_USAGE;
	g_log_set_handler("GLib", G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL | G_LOG_FLAG_RECURSION,
			  exit_on_fatal_error, NULL);

	if (argc < 2) {
		print_help(stderr);
		return EXIT_USAGE;
	}
	if (argc > 2 && !strcmp(argv[1], "help"))
		return run_command(argv[2], 2, (char *[]){NULL, "--help", NULL});
	if (g_strv_contains(help_words, argv[1])) {
		print_help(stdout);
		return EXIT_SUCCESS;
	}
	if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V")) {
		puts(argp_program_version);
		return EXIT_SUCCESS;
	}
	if (argv[1][0] == '-')
		return run_command("", argc, argv);
	return run_command(argv[1], argc - 1, argv + 1);
}
