/* FILE, SELECT and TIME on the command line, and the trace that they open. */
#pragma once

#include <argp.h>

#include "cli/output.h"
#include "query/query.h"

/* Start with all zeros. */
typedef struct input {
	const char *path;
	bool no_limits;
	struct selection_spec spec;
	/* Of a folder, only what these need is read. `at` counts if it is set; any may be NULL. */
	const struct time_spec *at, *from, *to;
	bool wants_overview; /* with none of those, checkpoints do for older times */
	/* After input_open(). */
	char *own_pids; /* those of a pair's that `spec` has */
	struct trace *trace;
	struct selection *selection;
	struct instants instants;
	struct replay *replay; /* at its start */
} Input;

/* Children for a command's argp, whose input is a struct input: FILE, or FILE and SELECT. */
extern const struct argp input_file_argp;
extern const struct argp input_select_argp;

#define OWN_CODE_HELP "Call sites are in code whose function, source file or module matches"
#define NATIVE_HELP "Show the Python interpreter's own frames too"
/* Takes the value of --own, or exits with a usage error. */
void cli_own_code(const char *pattern);

/* Reads the value of an option such as "--at", or exits with a usage error. */
struct time_spec cli_time(const char *option, const char *text);

/* Unless `trace` is set already. */
bool input_open(struct input *input, GError **error);
/* Two traces under one limit, with the first one's SELECT. Each takes the PIDs that it has. */
bool input_open_pair(struct input *input, struct input *base, GError **error);
void input_close(struct input *input);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Input, input_close)

/* Where FILE is: "-" has a name, and so has none. */
const char *input_file(const struct input *input);
/* Opens a report of the trace, which replaces neither it nor `others`: NULL, or ending in NULL. */
struct output *input_open_output(const struct input *input, const char *path,
				 const char *const *others, GError **error);

void cli_warn(const GPtrArray *caveats);
/* States on stderr the trace's losses or damage, and what `result`, if given, had to guess. */
void input_warn(const struct input *input, const struct result *result);
