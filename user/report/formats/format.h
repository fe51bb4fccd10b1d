/* The formats of `report`, each with its writer. */
#pragma once

#include "report/query/report.h"

struct report_format {
	const char *name;
	const char *endings[4]; /* of -o, that choose it */
	report_writer *write;
	bool per_process;    /* its rows need their `process` */
	bool binary;	     /* not for a terminal */
	bool is_for_people;  /* otherwise scripts rely on its default metric */
	bool states_caveats; /* otherwise the command prints them on stderr */
};

/* Ends in an entry with no name. */
extern const struct report_format report_formats[];

/* NULL if there is none. */
const struct report_format *report_format_named(const char *name);
const struct report_format *report_format_for_path(const char *path);

report_writer text_report_write;
report_writer folded_write;
report_writer json_report_write;
report_writer svg_write;
report_writer pprof_write;
report_writer perfetto_write;
