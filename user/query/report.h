/* A query with its result, ready to be written in some format. */
#pragma once

#include "query/census/processes.h"
#include "query/query.h"
#include "query/services/trends.h"

/* What a writer gets. */
struct report {
	struct trace *trace;
	const struct selection *selection;
	struct instants *instants;
	const struct selection_spec *selection_spec;
	const struct filter_spec *filter_spec;
	const struct query *query;
	const struct result *result;
	unsigned top; /* --top; 0 for the format's own default */
	bool diff;
	/* For the formats that describe the heap and the services. */
	const struct division *division;	   /* at the result's last instant */
	const struct heap_trend *trend;		   /* NULL if no heap was meant to be sampled */
	const GArray *heaps;			   /* struct process_heap, from censuses */
	const GArray *services;			   /* struct service_trend */
	struct instant services_from, services_to; /* where they were judged */
	bool leads_with_services;		   /* for people, if it has several */
	const struct comparison *comparison;	   /* if this is its difference */
	bool has_page;				   /* the same command writes one */
};

/* Whether swap and sharing can change its figures, and not just its instants. */
static inline bool report_has_measure(const struct report *report)
{
	return metrics[report->result->metric].source == METRIC_RESIDENT;
}

/* Whether its rows are changes, each with what was there before. */
static inline bool report_is_signed(const struct report *report)
{
	return report->comparison || metrics[report->result->metric].subtracts_start;
}

/* Joins the replay of its result, and sets `services`, their window, and `heaps`. */
bool report_observe_services(struct report *report, struct replay *replay, GError **error);

/* The census that people are shown, or NULL. */
const struct process_heap *report_shown_heap(const struct report *report);
/* Its own, unless it was calm only before an end that no census saw, or the RSS contradicts it. */
enum trend_kind report_heap_verdict(const struct report *report, const struct process_heap *heap);
/* The shown one, if the verdict rests on it: samples tell more, and a steady heap explains no rise.
 */
const struct process_heap *report_judged_heap(const struct report *report);

/* For people: "growth", "footprint", "real memory". */
const char *metric_noun(enum metric metric, enum measure measure);
/* One line on what the figures are, such as "resident at peak (1.2 s)". Untrusted; free it. */
char *report_title(const struct report *report);
/* The report itself, or for a comparison that of the new trace. */
const struct report *report_of_trace(const struct report *report);
/* As caveats_of(), or for a comparison those of both traces. Untrusted; the caller frees it. */
GPtrArray *report_caveats(const struct report *report);
/* What the suppressions did: "hid 2.0 MiB. Of 9 blocks, ...". The caller frees it. */
char *report_suppressions(const struct result *result);
