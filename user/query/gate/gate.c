#include "query/gate/gate.h"

#include "containers/interner.h"
#include "query/compare/comparison.h"
#include "query/gate/coverage.h"
#include "query/gate/per_program.h"
#include "text/error.h"
#include "text/units.h"

enum doubt { DOUBT_UNJUDGED, DOUBT_SWAPPED, DOUBT_GUESSED, DOUBT_SAMPLED, DOUBT_COUNT };

static const char *const doubt_causes[DOUBT_COUNT] = {
	[DOUBT_UNJUDGED] =
		"stacks that lack the frames or the names to tell whether --focus matches",
	[DOUBT_SWAPPED] = "swap, where some pages have no owner",
	[DOUBT_GUESSED] = "pages whose owner had to be guessed",
	[DOUBT_SAMPLED] = "what the heap's samples leave open",
};

/* The true figure lies between `known` and that with all its doubts. */
struct figure {
	int64_t known;
	const char *note; /* why `known` is not the report's total; or "" */
	int64_t doubts[DOUBT_COUNT];
};

struct gate {
	const struct report *report;
	int64_t budget;
	char *subject;		  /* what is judged */
	char *over, *uncertainty; /* a reason of each sort */
};

/* Unless the options ask for less, also what may be in swap does. */
static bool counts_swap(const struct report *report, enum page_kind kind)
{
	return report_has_measure(report) && query_has_kind(report->query, kind) &&
	       (!report->query->has_measure || report->result->measure & MEASURE_SWAP);
}

/* The result's total, with all doubts but that of its interval. */
static struct figure total_of(const struct report *report, const struct result *result,
			      struct swap_doubts swap, bool needs_owners)
{
	struct figure figure = {result->total, "", {[DOUBT_UNJUDGED] = result->unjudged_bytes}};

	needs_owners |= report->query->filter || metrics[result->metric].is_only_new;
	figure.doubts[DOUBT_SAMPLED] = result_unsampled_bytes(result);
	if (needs_owners)
		figure.doubts[DOUBT_GUESSED] = (int64_t)result->guessed_bytes;
	if (needs_owners && counts_swap(report, KIND_ANON))
		figure.doubts[DOUBT_SWAPPED] = swap.ownerless;
	if (counts_swap(report, KIND_SHMEM))
		figure.doubts[DOUBT_SWAPPED] += swap.shmem;
	return figure;
}

/* A share that passes to a fork, or to another process that touches the page, is no gain. */
static int64_t gains_of(const struct result *result)
{
	g_autoptr(Interner) sums = interner_create(2 * sizeof(uint32_t), sizeof(int64_t));
	int64_t gains = 0;

	if (!(result->measure & MEASURE_ONCE))
		return result->gained_bytes;
	for (guint i = 0; i < result->rows->len; i++) {
		const struct row *row = &g_array_index(result->rows, struct row, i);
		uint32_t key[] = {row->kind, row->kind == KIND_ANON ? row->stack : STACK_NONE};

		*(int64_t *)interner_get(sums, key, NULL) += row->bytes;
	}
	for (uint32_t id = 0; id < interner_count(sums); id++)
		gains += MAX(*(int64_t *)interner_value(sums, id), 0);
	return gains;
}

static struct figure figure_of(const struct report *report, const struct result *result,
			       struct swap_doubts swap)
{
	/* The default growth looks for leaks, so an old buffer must not pay for a new one. */
	bool is_gross = metrics[result->metric].subtracts_start && !report->query->metric;
	struct figure figure = total_of(report, result, swap, is_gross);
	int64_t gains = is_gross ? gains_of(result) : figure.known;

	figure.doubts[DOUBT_SAMPLED] += result_interval(result).high - result->total;
	/* An old page that loses its owner on the way to swap looks like a gain. */
	if (gains - swap.ownerless > figure.known) {
		figure.known = gains - swap.ownerless;
		figure.note = " in the stacks that grew";
	}
	figure.doubts[DOUBT_SWAPPED] += gains - figure.known;
	return figure;
}

static int64_t doubt_in(const struct figure *figure)
{
	int64_t sum = 0;

	for (enum doubt doubt = 0; doubt < DOUBT_COUNT; doubt++)
		sum += figure->doubts[doubt];
	return sum;
}

static const char *cause_of_doubt(const struct figure *figure)
{
	enum doubt largest = 0;

	for (enum doubt doubt = 0; doubt < DOUBT_COUNT; doubt++)
		if (figure->doubts[doubt] > figure->doubts[largest])
			largest = doubt;
	return doubt_causes[largest];
}

static char *say_over(const char *subject, const struct figure *figure, int64_t budget)
{
	return g_strdup_printf("%s is %s%s, which is %s over the budget of %s.", subject,
			       size_text(figure->known).text, figure->note,
			       size_text(figure->known - budget).text, size_text(budget).text);
}

static char *say_doubt(const char *subject, const struct figure *figure, const char *direction)
{
	return g_strdup_printf("%s is %s, but may be up to %s %s, because of %s.", subject,
			       size_text(figure->known).text, size_text(doubt_in(figure)).text,
			       direction, cause_of_doubt(figure));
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

/* The metric, with all that tells it from the plain one. The caller frees it. */
static char *subject_of(const struct report *report, enum measure measure)
{
	bool hides_measure = measure && report->result->is_window && report_has_measure(report);

	return g_strconcat(metric_noun(report->result->metric, measure),
			   hides_measure ? " in " : "", hides_measure ? measures[measure].noun : "",
			   basis_of(report), NULL);
}

static void compare_with_budget(struct gate *gate, const char *subject, const struct figure *figure)
{
	if (figure->known > gate->budget && !gate->over)
		gate->over = say_over(subject, figure, gate->budget);
	if (figure->known + doubt_in(figure) > gate->budget && !gate->uncertainty)
		gate->uncertainty = say_doubt(subject, figure, "more");
}

static void judge_program(void *context, const struct program_figures *program)
{
	struct gate *gate = context;
	struct figure figure = figure_of(gate->report, program->result, program->swap);
	g_autofree char *metric = subject_of(gate->report, program->result->measure);
	g_autofree char *subject =
		g_strdup_printf("%s of %s (--pid %s) at its own end (%s)", metric,
				program->identity->comm, program->identity->process->pid_text,
				time_text(gate->report->trace, program->result->to.time).text);

	figure.known -= program->shared;
	compare_with_budget(gate, subject, &figure);
}

static bool visit_programs(const struct report *report, struct per_program *programs, GError **why)
{
	return metrics[report->result->metric].is_flow || per_program_visit(report, programs, why);
}

static enum gate_verdict judge(struct gate *gate, GError **why)
{
	const struct report *report = gate->report;
	bool follows_run = report_follows_run(report) && report->query->to.kind != TIME_PEAK;
	struct per_program programs = {gate->budget, follows_run ? judge_program : NULL,
				       .context = gate};
	struct figure sum;

	if (!visit_programs(report, &programs, why))
		return GATE_UNKNOWN;
	sum = figure_of(report, report->result, programs.swap);
	/* What is said of the sum comes first. */
	if (sum.known > gate->budget)
		g_clear_pointer(&gate->over, g_free);
	if (sum.known + doubt_in(&sum) > gate->budget)
		g_clear_pointer(&gate->uncertainty, g_free);
	compare_with_budget(gate, gate->subject, &sum);
	if (gate->over) {
		report_fail(why, "%s", gate->over);
		return GATE_OVER;
	}
	if (!check_coverage(report, why) || !check_filter(report, why))
		return GATE_UNKNOWN;
	if (gate->uncertainty)
		report_fail(why, "%s", gate->uncertainty);
	return gate->uncertainty ? GATE_UNKNOWN : GATE_PASSED;
}

static enum gate_verdict conclude(enum gate_verdict verdict, int64_t budget, GError **why)
{
	if (verdict == GATE_UNKNOWN)
		g_prefix_error(why, "cannot vouch for the budget of %s: ", size_text(budget).text);
	return verdict;
}

static void say_within(const char *subject, int64_t bytes, int64_t budget, GError **why)
{
	report_fail(why, "%s is %s, within the budget of %s.", subject, size_text(bytes).text,
		    size_text(budget).text);
}

static bool leaves_out_swap(const struct report *report)
{
	return report_has_measure(report) && !(report->result->measure & MEASURE_SWAP) &&
	       (report->instants->found.wanted & MEASURE_SWAP ||
		report->result->totals_to.swap > 0);
}

enum gate_verdict gate_judge(const struct report *report, int64_t budget, GError **why)
{
	const struct result *result = report->result;
	g_autofree char *subject = subject_of(report, result->measure);
	struct gate gate = {report, budget, .subject = subject};
	enum gate_verdict verdict = judge(&gate, why);

	if (verdict == GATE_PASSED && leaves_out_swap(report))
		report_fail(why,
			    "%s is %s, within the budget of %s. That leaves out the trace's swap.",
			    subject, size_text(result->total).text, size_text(budget).text);
	else if (verdict == GATE_PASSED && !g_str_equal(subject, metrics[result->metric].name))
		say_within(subject, result->total, budget, why);
	g_free(gate.over);
	g_free(gate.uncertainty);
	return conclude(verdict, budget, why);
}

/* `figure` is set also if it fails. */
static bool measure_side(const struct report *report, struct figure *figure, GError **why)
{
	struct per_program programs = {0};
	bool is_whole = visit_programs(report, &programs, why) && check_coverage(report, why);

	*figure = total_of(report, report->result, programs.swap, false);
	if (!is_whole)
		g_prefix_error(why, "%s: ", trace_summary(report->trace)->name);
	return is_whole;
}

/* What the new figure lacks would raise the difference, and what the old one lacks would lower it.
 */
static enum gate_verdict judge_difference(const struct report *old, const struct report *new,
					  int64_t budget, GError **why)
{
	struct interval interval = interval_between(old->result, new->result);
	g_autofree char *metric = subject_of(new, new->result->measure);
	g_autofree char *subject = g_strconcat("the change in ", metric, NULL);
	g_autofree char *reason = NULL;
	g_autoptr(GError) gap = NULL;
	struct figure down, up;

	if (!measure_side(old, &down, why))
		return GATE_UNKNOWN;
	measure_side(new, &up, &gap);
	down.known = up.known = new->result->total - old->result->total;
	down.doubts[DOUBT_SAMPLED] += down.known - interval.low;
	up.doubts[DOUBT_SAMPLED] += interval.high - up.known;
	if (down.known - doubt_in(&down) > budget) {
		report_fail(why, "%s", reason = say_over(subject, &down, budget));
		return GATE_OVER;
	}
	if (gap)
		g_propagate_error(why, g_steal_pointer(&gap));
	/* --focus may well name a function that only one of the two has. */
	if (*why || (!check_filter(old, NULL) && !check_filter(new, why)))
		return GATE_UNKNOWN;
	if (up.known + doubt_in(&up) <= budget) {
		say_within(subject, up.known, budget, why);
		return GATE_PASSED;
	}
	reason = up.known > budget ? say_doubt(subject, &down, "less")
				   : say_doubt(subject, &up, "more");
	report_fail(why, "%s", reason);
	return GATE_UNKNOWN;
}

enum gate_verdict gate_judge_difference(const struct report *old, const struct report *new,
					int64_t budget, GError **why)
{
	return conclude(judge_difference(old, new, budget, why), budget, why);
}
