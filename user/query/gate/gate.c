#include "query/gate/gate.h"

#include "query/gate/coverage.h"
#include "query/gate/per_program.h"
#include "text/error.h"
#include "text/units.h"

/* The true figure lies between `known` and the sum of all. */
struct figure {
	int64_t known;
	const char *note; /* why `known` is not the report's total; or "" */
	int64_t unjudged, swapped, swapped_shmem, guessed, sampled;
};

struct gate {
	const struct report *report;
	int64_t budget;
	struct per_program programs;
	char *measure;		  /* what is judged */
	char *over, *uncertainty; /* the first reason of each sort */
};

static void raise_to(struct figure *figure, int64_t bytes, const char *note)
{
	if (bytes <= figure->known)
		return;
	figure->known = bytes;
	figure->note = note;
}

static bool counts_swap(const struct report *report, enum page_kind kind)
{
	return metrics[report->result->metric].source == METRIC_RESIDENT &&
	       query_has_kind(report->query, kind);
}

static struct figure figure_of(const struct gate *gate, const struct result *result)
{
	const struct query *query = gate->report->query;
	const struct metric_definition *metric = &metrics[result->metric];
	struct figure figure = {result->total, "", .unjudged = result->unjudged_bytes};
	int64_t swap = result->totals_to.swap;
	/* The default growth looks for leaks, so an old buffer must not pay for a new one. */
	bool is_gross = metric->subtracts_start && !query->metric;
	bool needs_owners = query->filter || is_gross || metric->is_only_new;

	figure.sampled =
		result_interval(result).high - result->total + result_unsampled_bytes(result);
	if (is_gross)
		raise_to(&figure, result->gained_bytes, " in the stacks that grew");
	if (needs_owners)
		figure.guessed = (int64_t)result->guessed_bytes;
	if (counts_swap(gate->report, KIND_SHMEM))
		figure.swapped_shmem = most_shmem_in_swap(&gate->programs.swap);
	if (!counts_swap(gate->report, KIND_ANON))
		return figure;
	if (!query->filter && !metric->is_only_new)
		raise_to(&figure,
			 result->total + swap - (result->is_window ? result->totals_from.swap : 0),
			 " with what is in swap");
	if (needs_owners)
		figure.swapped =
			result->is_window ? MIN(swap, gate->programs.swap.swapped_out) : swap;
	return figure;
}

static const char *largest_uncertainty(const struct figure *figure)
{
	int64_t swapped = figure->swapped + figure->swapped_shmem;

	if (figure->sampled > MAX(MAX(swapped, figure->guessed), figure->unjudged))
		return "what the heap's samples leave open";
	if (figure->unjudged >= MAX(swapped, figure->guessed))
		return "stacks that lack the frames or the names to tell whether --focus matches";
	return swapped >= figure->guessed ? "swap, where pages have no owner"
					  : "pages whose owner had to be guessed";
}

static void compare_with_budget(struct gate *gate, const char *subject, const struct figure *figure)
{
	int64_t uncertainty = figure->unjudged + MAX(figure->swapped, 0) + figure->swapped_shmem +
			      figure->guessed + figure->sampled;

	if (figure->known > gate->budget && !gate->over)
		gate->over = g_strdup_printf("%s is %s%s, which is %s over the budget of %s.",
					     subject, size_text(figure->known).text, figure->note,
					     size_text(figure->known - gate->budget).text,
					     size_text(gate->budget).text);
	if (figure->known + uncertainty > gate->budget && !gate->uncertainty)
		gate->uncertainty =
			g_strdup_printf("%s is %s, but may be up to %s more, because of %s.",
					subject, size_text(figure->known).text,
					size_text(uncertainty).text, largest_uncertainty(figure));
}

static void judge_program(void *context, const struct trace_identity *identity,
			  const struct result *result)
{
	struct gate *gate = context;
	struct figure figure = figure_of(gate, result);
	g_autofree char *subject = g_strdup_printf(
		"%s of %s (--pid %s) at its own end (%s)", gate->measure, identity->comm,
		identity->process->pid_text, time_text(gate->report->trace, result->to.time).text);

	compare_with_budget(gate, subject, &figure);
}

static void judge_sum(struct gate *gate)
{
	const struct report *report = gate->report;
	enum time_kind at = report->query->at.kind;
	struct figure figure = figure_of(gate, report->result);

	/* The peak of RSS need not be the peak of RSS and swap together. */
	if (!report->result->is_window && (!at || at == TIME_PEAK) &&
	    counts_swap(report, KIND_ANON)) {
		if (report->query->filter)
			figure.swapped = gate->programs.swap.most;
		else
			raise_to(&figure, gate->programs.swap.most_with_rss,
				 " with what is in swap");
	}
	compare_with_budget(gate, gate->measure, &figure);
}

static enum gate_verdict judge(struct gate *gate, GError **why)
{
	const struct report *report = gate->report;

	judge_sum(gate);
	if (!gate->over && !metrics[report->result->metric].is_flow) {
		if (!per_program_visit(report, &gate->programs, why))
			return GATE_UNKNOWN;
		judge_sum(gate); /* now that swap is known */
	}
	if (gate->over) {
		report_fail(why, "%s", gate->over);
		return GATE_OVER;
	}
	if (!check_coverage(report, why))
		return GATE_UNKNOWN;
	if (gate->uncertainty)
		report_fail(why, "%s", gate->uncertainty);
	return gate->uncertainty ? GATE_UNKNOWN : GATE_PASSED;
}

/* Whose stacks the filter met, where that can make a difference. */
static const char *basis_of(const struct report *report)
{
	const struct result *result = report->result;

	if (metrics[result->metric].is_blocks)
		return " (estimated)";
	if (!report->query->filter)
		return result->is_estimate ? " (by holder)" : "";
	if (result->is_estimate)
		return " (estimated, by holder where that is known)";
	return report->query->by == BY_TOUCH || report->query->by == BY_HOLDER ? " (by first touch)"
									       : "";
}

enum gate_verdict gate_judge(const struct report *report, int64_t budget, GError **why)
{
	struct gate gate = {.report = report, .budget = budget};
	enum gate_verdict verdict;

	gate.programs = (struct per_program){
		.budget = budget,
		.each_program = report_follows_run(report) && report->query->to.kind != TIME_PEAK,
		.visit = judge_program,
		.context = &gate,
	};
	gate.measure = g_strconcat(metrics[report->result->metric].name, basis_of(report), NULL);
	verdict = judge(&gate, why);
	if (verdict == GATE_PASSED && *basis_of(report))
		report_fail(why, "%s is %s, within the budget of %s.", gate.measure,
			    size_text(report->result->total).text, size_text(budget).text);
	if (verdict == GATE_UNKNOWN)
		g_prefix_error(why, "cannot vouch for the budget of %s: ", size_text(budget).text);
	g_free(gate.measure);
	g_free(gate.over);
	g_free(gate.uncertainty);
	return verdict;
}
