/* `rssblame doctor`. */
#include <stdio.h>

#include "capture/requirements.h"
#include "capture/tracer.h"
#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/self_test.h"
#include "text/units.h"

static const struct argp_option options[] = {
	{"verbose", 'v', NULL, 0, "Show libbpf's and the verifier's messages", 0},
	{0},
};

static error_t parse_option(int key, char *value G_GNUC_UNUSED, struct argp_state *state)
{
	if (key != 'v')
		return ARGP_ERR_UNKNOWN;
	*(bool *)state->input = true;
	return 0;
}

static const struct argp argp = {
	.options = options,
	.parser = parse_option,
	.doc = "Checks that this machine can record, and that the numbers equal the kernel's.\v"
	       "Examples:\n"
	       "  sudo rssblame doctor",
};

static bool print_finding(const char *subject, bool passed, const char *detail)
{
	printf("%-5s %s%s%s\n", passed ? "ok" : "FAIL", subject, detail ? ": " : "",
	       detail ? detail : "");
	return passed;
}

static void print_hook(const char *name, bool present)
{
	g_autofree char *subject = g_strconcat("tracepoint ", name, NULL);

	print_finding(subject, present, NULL);
}

static bool require_listed_hooks(GError **error)
{
	return tracer_require_hooks(print_hook, error);
}

static bool check(const char *subject, bool (*require)(GError **error))
{
	g_autoptr(GError) error = NULL;
	bool passed = require(&error);

	return print_finding(subject, passed, passed ? NULL : error->message);
}

static bool check_numbers(bool verbose)
{
	g_autoptr(GError) error = NULL;
	g_autofree char *detail = NULL;
	int64_t bytes;

	fflush(stdout);
	if (!self_test_run(verbose, &bytes, &error))
		return print_finding("self-test", false, error->message);
	detail = g_strdup_printf("%s resident, equal to the kernel's count to the page",
				 size_text(bytes).text);
	return print_finding("self-test", true, detail);
}

int command_doctor(int argc, char **argv)
{
	bool verbose = false, healthy;

	argp_parse(&argp, argc, argv, 0, NULL, &verbose);
	healthy = check("privileges", require_privileges);
	healthy = check("lockdown", require_no_lockdown) && healthy;
	healthy = check("BTF", require_btf) && check("all hooks", require_listed_hooks) && healthy;
	return healthy && check_numbers(verbose) ? EXIT_SUCCESS : EXIT_FAILURE;
}
