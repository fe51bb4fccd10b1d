#include "query/compare/comparison.h"

#include <math.h>

#include "containers/interner.h"
#include "query/caveats.h"
#include "query/compare/noise.h"
#include "query/compare/stack_copier.h"
#include "trace/merged.h"

#define STRAY_PART 10 /* one in so many bytes of a function's changes may be at other lines */

/* The changes of the rows that have one function as their call site. */
struct site_lines {
	int64_t all, most;
	uint32_t line; /* that has the most */
};

/* People get one row for a function, as its lines cannot be matched. */
struct line_votes {
	struct interner *sites; /* struct site_lines, by the function's name and file */
	struct interner *lines; /* the bytes, by a site's id and a line */
};

static struct frame *site_frame(struct line_votes *votes, const struct shown_stack *shown,
				uint32_t *id)
{
	struct frame *frame =
		&g_array_index(shown->frames, struct frame, frames_call_site(shown->frames));
	g_autofree char *key = g_strconcat(frame->name, "\n", frame_file_name(frame), NULL);

	*id = interner_add(votes->sites, key, NULL);
	return frame;
}

static void vote(struct line_votes *votes, const struct shown_stack *shown, struct amount change)
{
	uint32_t id, line = site_frame(votes, shown, &id)->line;
	struct site_lines *site = interner_value(votes->sites, id);
	int64_t *bytes = interner_get(votes->lines, (uint32_t[]){id, line}, NULL);
	int64_t weight = 1 + ABS(change.bytes);

	site->all += weight;
	*bytes += weight;
	if (*bytes > site->most)
		*site = (struct site_lines){site->all, *bytes, line};
}

static void take_voted_line(struct line_votes *votes, struct shown_stack *shown)
{
	uint32_t id;
	struct frame *frame = site_frame(votes, shown, &id);
	const struct site_lines *site = interner_value(votes->sites, id);

	frame->line = site->all - site->most <= site->all / STRAY_PART ? site->line : 0;
}

static void add_rows(struct comparison *comparison, const GPtrArray *matches, bool is_for_people)
{
	g_autoptr(StackCopier) copier = stack_copier_create(comparison->difference.trace);
	g_autoptr(Interner) sites = interner_create(0, sizeof(struct site_lines));
	g_autoptr(Interner) lines = interner_create(2 * sizeof(uint32_t), sizeof(int64_t));
	struct line_votes votes = {sites, lines};

	for (guint i = 0; is_for_people && i < matches->len; i++) {
		const struct match *match = matches->pdata[i];
		g_auto(ShownStack) shown =
			shown_stack_of(match, comparison->sides, comparison->functions);

		if (shown.frames)
			vote(&votes, &shown, match->change);
	}
	for (guint i = 0; i < matches->len; i++) {
		const struct match *match = matches->pdata[i];
		g_auto(ShownStack) shown =
			shown_stack_of(match, comparison->sides, comparison->functions);
		struct row row = shown.row;

		if (is_for_people && shown.frames)
			take_voted_line(&votes, &shown);
		row.stack = stack_copier_add(copier, &shown);
		row.bytes = match->change.bytes;
		row.before = match->before;
		row.variance = match->change.variance;
		g_array_append_val(comparison->result->rows, row);
	}
}

static int compare_changes(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return (ABS(a->bytes) < ABS(b->bytes)) - (ABS(a->bytes) > ABS(b->bytes));
}

static void subtract_totals(struct result *result, const struct result *old,
			    const struct result *new)
{
	result->is_estimate = old->is_estimate || new->is_estimate;
	result->total = new->total - old->total;
	for (unsigned kind = 0; kind < KIND_COUNT; kind++)
		result->total_by_kind[kind] = new->total_by_kind[kind] - old->total_by_kind[kind];
	result->filtered_bytes = new->filtered_bytes - old->filtered_bytes;
	result->suppressed_bytes = new->suppressed_bytes - old->suppressed_bytes;
}

struct comparison *comparison_create(const struct report *old, const struct report *new,
				     bool is_for_people)
{
	struct comparison *comparison = g_new(struct comparison, 1);
	struct trace *merged = merged_create();
	struct result *result = result_create(merged, new->query, new->result->metric);
	g_autoptr(GPtrArray) matches = NULL;

	*comparison = (struct comparison){{old, new}, *new, .result = result};
	comparison->difference.trace = merged;
	comparison->difference.result = result;
	comparison->difference.comparison = comparison;
	comparison->renames = renames_find(comparison->sides);
	comparison->functions =
		functions_create(comparison->sides, comparison->renames, is_for_people);
	matches = matches_find(comparison->sides, comparison->renames, comparison->functions,
			       result->names);
	add_rows(comparison, matches, is_for_people);
	subtract_totals(result, old->result, new->result);
	if (is_for_people)
		gather_noise(result);
	g_array_sort(result->rows, compare_changes);
	return comparison;
}

void comparison_destroy(struct comparison *comparison)
{
	if (!comparison)
		return;
	result_destroy(comparison->result);
	trace_close(comparison->difference.trace);
	functions_destroy(comparison->functions);
	renames_destroy(comparison->renames);
	g_free(comparison);
}

/* Neither side's samples are the fewer, so it does not lean. */
struct interval amount_interval(struct amount amount)
{
	return interval_of(amount.bytes, amount.variance, 0);
}

/* The two recordings' errors are independent. */
struct interval interval_between(const struct result *old, const struct result *new)
{
	struct interval before = result_interval(old), after = result_interval(new);
	double down = hypot((double)(new->total - after.low), (double)(before.high - old->total));
	double up = hypot((double)(after.high - new->total), (double)(old->total - before.low));

	return (struct interval){new->total - old->total - llround(down),
				 new->total - old->total + llround(up)};
}

static void add_side_caveats(GPtrArray *all, const struct report *report,
			     const struct report *other)
{
	const struct trace_summary *summary = trace_summary(report->trace);
	const struct trace_summary *others = trace_summary(other->trace);
	g_autoptr(GPtrArray) caveats = caveats_of(report->trace, report->result);
	bool shows_stacks = grouping_shows_stacks(report->query->by);

	if (shows_stacks && summary->header.target != TARGET_COMMAND &&
	    others->header.target == TARGET_COMMAND && !metrics[report->result->metric].is_flow)
		g_ptr_array_add(caveats,
				g_strdup("Only this trace is an attach, so its older pages have no "
					 "stacks to match. --by region compares them too."));
	if (summary->sample_mean && !others->sample_mean)
		g_ptr_array_add(caveats,
				g_strdup("Only this trace has heap samples, so holders cannot be "
					 "compared, and only it has the sampler's own pages."));
	for (guint i = 0; i < caveats->len; i++)
		g_ptr_array_add(all, g_strdup_printf("%s: %s", summary->name,
						     (const char *)caveats->pdata[i]));
}

GPtrArray *comparison_caveats(const struct comparison *comparison)
{
	GPtrArray *caveats = g_ptr_array_new_with_free_func(g_free);

	for (enum side side = 0; side < SIDE_COUNT; side++)
		add_side_caveats(caveats, comparison->sides[side], comparison->sides[!side]);
	return caveats;
}
