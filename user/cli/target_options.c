#include "cli/target_options.h"

#include <limits.h>
#include <sys/wait.h>

#include "cli/cli.h"
#include "cli/input.h"
#include "snapshot.h"
#include "text/units.h"

#define MIN_STACK_SIZE 512
#define SIGNALLED_STATUS 128

enum {
	KEY_COMM = 0x200,
	KEY_CGROUP,
	KEY_RUN_AS,
	KEY_BUFFER,
	KEY_STACK_SIZE,
	KEY_DEBUGINFOD,
	KEY_NO_WAIT,
	KEY_NO_CHILDREN,
	KEY_HEAP,
	KEY_NO_HEAP,
	KEY_OWN,
	KEY_NATIVE,
};

static const struct argp_option options[] = {
	{NULL, 0, NULL, 0, "What to trace, other than -- CMD:", 1},
	{"pid", 'p', "PID,...", 0, "Running processes, and all their descendants", 0},
	{"comm", KEY_COMM, "NAME", 0, "Processes of that name, running now or started later", 0},
	{"cgroup", KEY_CGROUP, "PATH", 0, "Processes in that cgroup (v2) or below it", 0},
	{"all", 'a', NULL, 0, "Every process in this PID namespace", 0},
	{NULL, 0, NULL, 0, "How to trace:", 2},
	{"duration", 'd', "DURATION", 0, "Stop after this long, such as 30s or 5m", 0},
	{"no-wait", KEY_NO_WAIT, NULL, 0,
	 "Stop when CMD or the processes of -p exit, even if descendants run on", 0},
	{"no-children", KEY_NO_CHILDREN, NULL, 0,
	 "With -p, leave out the descendants that are running already", 0},
	{"run-as", KEY_RUN_AS, "USER", 0, "Run CMD as this user (default: who ran sudo)", 0},
	{"heap", KEY_HEAP, "SIZE", OPTION_ARG_OPTIONAL,
	 "Sample the heap of every program that CMD runs, once in SIZE bytes (default: 128K, in "
	 "CMD and what shells and wrappers run). With -a, --comm or --cgroup, read the largest "
	 "heaps, as -p does",
	 0},
	{"no-heap", KEY_NO_HEAP, NULL, 0, "Put nothing into any process, and read no heap", 0},
	{"buffer", KEY_BUFFER, "SIZE", 0,
	 "The ring buffer, rounded up to a power of two from 64K to 1G (default: 64M, or less on a "
	 "small machine)",
	 0},
	{"stack-size", KEY_STACK_SIZE, "SIZE", 0,
	 "How much of a stack to unwind, up to 1M (default: 64K, and more where needed)", 0},
	{"debuginfod", KEY_DEBUGINFOD, NULL, 0, "Fetch missing debug files from $DEBUGINFOD_URLS",
	 0},
	{"own", KEY_OWN, "RE", 0, OWN_CODE_HELP " (top and the first form)", 0},
	{"native", KEY_NATIVE, NULL, 0, NATIVE_HELP " (top and the first form)", 0},
	{"verbose", 'v', NULL, 0, "Show libbpf's and the verifier's messages", 0},
	{0},
};

static bool has_target(const struct target *target)
{
	return target->kind != TARGET_COMMAND || target->command;
}

static void choose_target(struct target *target, enum target_kind kind)
{
	if (has_target(target) && (kind != TARGET_PIDS || target->kind != kind))
		cli_usage_error("give only one target: -- CMD, -p, --comm, --cgroup or -a.");
	target->kind = kind;
}

static void add_pids(struct target *target, const char *list)
{
	g_auto(GStrv) items = g_strsplit_set(list, ", \t\r\n", -1);

	choose_target(target, TARGET_PIDS);
	if (!target->pids)
		target->pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
	for (char **item = items; *item; item++)
		if (**item)
			g_array_append_vals(target->pids,
					    &(pid_t){(pid_t)cli_number("-p", *item, 1, INT_MAX)},
					    1);
	if (!target->pids->len)
		cli_usage_error("-p needs a process id, such as -p 1234.");
}

static void choose_name(struct target *target, enum target_kind kind, const char *name)
{
	choose_target(target, kind);
	if (!*name)
		cli_usage_error("%s needs a name.", kind == TARGET_COMM ? "--comm" : "--cgroup");
	target->name = name;
}

static uint64_t size_within(const char *option, const char *text, uint64_t least, uint64_t most)
{
	uint64_t size = cli_amount(option, text, size_parse);

	if (size < least || size > most)
		cli_usage_error("%s must be from %s to %s, not %s.", option,
				size_text((int64_t)least).text, size_text((int64_t)most).text,
				text);
	return size;
}

static void check_target(const struct target *target)
{
	if (!has_target(target))
		cli_usage_error("nothing to trace. Give -- CMD, -p PID, --comm NAME, --cgroup PATH "
				"or -a.");
	if (target->run_as && target->kind != TARGET_COMMAND)
		cli_usage_error("--run-as goes only with -- CMD.");
	if (target->no_children && target->kind != TARGET_PIDS)
		cli_usage_error("--no-children goes only with -p.");
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
	struct recorder_options *chosen = state->input;
	struct target *target = &chosen->target;

	switch (key) {
	case ARGP_KEY_INIT:
		chosen->heap.mean = SAMPLER_DEFAULT_MEAN;
		break;
	case 'p':
		add_pids(target, value);
		break;
	case KEY_COMM:
		choose_name(target, TARGET_COMM, value);
		break;
	case KEY_CGROUP:
		choose_name(target, TARGET_CGROUP, value);
		break;
	case 'a':
		choose_target(target, TARGET_ALL);
		break;
	case ARGP_KEY_ARG:
		choose_target(target, TARGET_COMMAND);
		target->command = &state->argv[state->next - 1];
		state->next = state->argc;
		break;
	case 'd':
		chosen->duration = cli_amount("-d", value, duration_parse);
		if (!chosen->duration)
			cli_usage_error("-d must be longer than 0. Leave it out for no limit.");
		break;
	case KEY_RUN_AS:
		target->run_as = value;
		break;
	case KEY_NO_WAIT:
		chosen->no_wait = true;
		break;
	case KEY_NO_CHILDREN:
		target->no_children = true;
		break;
	case KEY_HEAP:
		chosen->heap.follows_always = true;
		chosen->heap.mean = value ? size_within("--heap", value, 1, SAMPLER_MAX_MEAN)
					  : SAMPLER_DEFAULT_MEAN;
		break;
	case KEY_NO_HEAP:
		chosen->heap = (struct heap_options){0};
		break;
	case KEY_BUFFER:
		chosen->buffer_size = size_within("--buffer", value, 1, RECORDER_MAX_BUFFER);
		break;
	case KEY_STACK_SIZE:
		chosen->stack_size =
			size_within("--stack-size", value, MIN_STACK_SIZE, MAX_STACK_SIZE);
		break;
	case KEY_DEBUGINFOD:
		chosen->debuginfod = true;
		break;
	case KEY_OWN:
	case KEY_NATIVE:
		if (g_str_equal(state->name, "rssblame record"))
			cli_usage_error(
				"a trace keeps whole stacks, so give %s to `rssblame report`.",
				key == KEY_OWN ? "--own" : "--native");
		if (key == KEY_OWN)
			cli_own_code(value);
		else
			frames_set_native(true);
		break;
	case 'v':
		chosen->verbose = true;
		break;
	case ARGP_KEY_END:
		check_target(target);
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

const struct argp target_argp = {.options = options, .parser = parse_option};

int recorder_failure_status(const GError *error)
{
	cli_print_error(error);
	return error->domain == RECORDER_ERROR ? error->code : EXIT_RECORDER_FAILED;
}

int shell_status(int status)
{
	return WIFSIGNALED(status) ? SIGNALLED_STATUS + WTERMSIG(status) : WEXITSTATUS(status);
}
