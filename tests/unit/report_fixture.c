#include "report_fixture.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"

void outcome_clear(struct outcome *outcome)
{
	g_free(outcome->out);
	g_free(outcome->err);
}

static char *take_contents(int fd)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	char *text;

	assert_true(g_file_get_contents(path, &text, NULL, NULL));
	close(fd);
	return text;
}

struct outcome run_on_path(cli_command *command, const char *path, const char *options)
{
	g_autofree char *line = g_strconcat("rssblame ", path, " ", options, NULL);
	int out = memfd_create("out", 0), err = memfd_create("err", 0), argc, status;
	g_auto(GStrv) argv = NULL;
	pid_t child;

	assert_true(g_shell_parse_argv(line, &argc, &argv, NULL));
	fflush(NULL);
	child = fork();
	if (!child) {
		dup2(out, STDOUT_FILENO);
		dup2(err, STDERR_FILENO);
		argp_err_exit_status = EXIT_USAGE;
		exit(command(argc, argv));
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(WIFEXITED(status));
	return (struct outcome){WEXITSTATUS(status), take_contents(out), take_contents(err)};
}

struct outcome run_command(struct builder *builder, cli_command *command, const char *options)
{
	assert_true(trace_writer_flush(builder->writer, NULL));
	return run_on_path(command, builder->path, options);
}

static gboolean to_pages(const GMatchInfo *match, GString *out, void *context G_GNUC_UNUSED)
{
	g_autofree char *bytes = g_match_info_fetch(match, 0);

	g_string_append_printf(out, " %g", g_ascii_strtod(bytes, NULL) / PAGE_BYTES);
	return FALSE;
}

char *folded_in_pages(struct builder *builder, const char *options)
{
	g_autofree char *all = g_strconcat("--format folded ", options, NULL);
	g_auto(Outcome) outcome = run_report(builder, all);
	g_autoptr(GRegex) bytes = g_regex_new(" \\d+(?=( \\d+)?\n)", 0, 0, NULL);

	if (outcome.status)
		fail_msg("report %s exited with %d: %s", options, outcome.status, outcome.err);
	return g_regex_replace_eval(bytes, outcome.out, -1, 0, 0, to_pages, NULL, NULL);
}

void assert_has(const char *text, const char *part)
{
	if (!strstr(text, part))
		fail_msg("'%s' is not in:\n%s", part, text);
}

void assert_lacks(const char *text, const char *part)
{
	if (strstr(text, part))
		fail_msg("'%s' should not be in:\n%s", part, text);
}

void assert_prints(struct builder *builder, cli_command *command, const char *options,
		   const char *part)
{
	g_auto(Outcome) outcome = run_command(builder, command, options);

	assert_has(outcome.out, part);
	assert_int_equal(outcome.status, 0);
}

void assert_complains(struct builder *builder, cli_command *command, const char *options,
		      int status, const char *message)
{
	g_auto(Outcome) outcome = run_command(builder, command, options);

	assert_has(outcome.err, message);
	assert_int_equal(outcome.status, status);
}
