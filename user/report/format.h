/* The formats of `report`, each with its writer. */
#pragma once

#include <stdio.h>

#include "report/query.h"

/* What a writer gets. It may run more queries and replays on the same trace and selection. */
struct report {
	struct trace *trace;
	const struct selection *selection;
	const struct selection_spec *selection_spec;
	const struct filter_spec *filter_spec;
	const struct query *query;
	const struct result *result;
	unsigned top; /* --top; 0 for the format's own default */
	bool diff;
};

/* The caller checks `out` for write errors. */
typedef bool report_writer(const struct report *report, FILE *out, GError **error);

struct report_format {
	const char *name;
	const char *endings[4]; /* of -o, that choose it */
	report_writer *write;
	bool per_process;    /* its rows need their `process` */
	bool binary;	     /* not for a terminal */
	bool states_caveats; /* otherwise the command prints them on stderr */
};

/* Ends in an entry with no name. */
extern const struct report_format report_formats[];

/* NULL if there is none. */
const struct report_format *report_format_named(const char *name);
const struct report_format *report_format_for_path(const char *path);

/* One line on what the figures are, such as "resident at peak (1.2 s)". Untrusted; free it. */
char *report_title(const struct report *report);

report_writer text_report_write;
report_writer folded_write;
report_writer json_report_write;
report_writer svg_write;
report_writer html_write;
report_writer pprof_write;
report_writer perfetto_write;
