/* Deciding which space to audit, where and when, and drawing the conclusions. */
#include "resolve/handlers.h"

/* A space rests this many times as long as its audit took, within these bounds. */
#define REST_FACTOR 10
#define MIN_REST (20 * NS_PER_MS)
#define MAX_REST (500 * NS_PER_MS)
/* A disagreement that audits do not mend doubles the rest, this many times at most. */
#define MAX_DOUBLINGS 8
#define PATIENCE 4

bool needs_audit(const struct space *space)
{
	bool needed = space->audit.wants_whole || space->audit.regions_differ;

	/* The scan of its fork or exec is still to come. */
	if (space->unborn || space->unknown_owner == STACK_EXEC)
		return false;
	for (enum page_kind kind = 0; kind < KIND_COUNT; kind++)
		needed = needed || is_unbalanced(space, kind);
	return needed;
}

bool resolver_needs_audit(const struct resolver *resolver, uint32_t space)
{
	const struct space *found = find_space(resolver, space);

	return found && needs_audit(found);
}

static uint32_t choose_options(const struct space *space)
{
	uint32_t options = SCAN_REGIONS | SCAN_GAPS;

	if (space->audit.wants_whole || is_unbalanced(space, KIND_ANON))
		return SCAN_EVERYTHING;
	if (is_unbalanced(space, KIND_FILE) || is_unbalanced(space, KIND_SHMEM))
		options |= SCAN_FILE_PAGES;
	return options;
}

static void plan_audit(struct space *space, struct audit_plan *plan)
{
	struct audit_state *audit = &space->audit;
	struct range range = {0, USER_ADDRESS_END}, hinted;

	/* Claims say what to look for. Slack means that any page may be wrong. */
	audit->wants_whole |= has_slack(space) || audit->failures >= PATIENCE / 2;
	audit->tried_hints = !audit->tried_hints && !audit->wants_whole && !audit->regions_differ &&
			     find_hinted_range(space, &hinted);
	if (audit->tried_hints)
		range = hinted;
	audit->epoch = space->epoch;
	audit->covered = 0;
	audit->put_off = false;
	*plan = (struct audit_plan){.request = {.mm = space->mm,
						.space = space->number,
						.start = range.start,
						.end = range.end,
						.options = choose_options(space)},
				    .recount = audit->failures >= PATIENCE / 2};
}

bool resolver_next_audit(struct resolver *resolver, uint64_t now, struct audit_plan *plan)
{
	struct space *space, *first = NULL;
	GHashTableIter each;

	g_hash_table_iter_init(&each, resolver->restless);
	while (g_hash_table_iter_next(&each, (void **)&space, NULL))
		if (space->audit.due <= now && needs_audit(space) &&
		    (!first || space->audit.due < first->audit.due))
			first = space;
	if (first)
		plan_audit(first, plan);
	return first != NULL;
}

void resolver_audit_done(struct resolver *resolver, uint32_t space, uint64_t began, uint64_t now)
{
	struct space *audited = find_space(resolver, space);
	uint64_t rest = CLAMP((now - began) * REST_FACTOR, MIN_REST, MAX_REST);
	struct audit_state *audit;

	if (!audited)
		return;
	audit = &audited->audit;
	audit->failures = needs_audit(audited) ? audit->failures + 1 : 0;
	if (audit->failures > PATIENCE)
		rest <<= MIN(audit->failures - PATIENCE, MAX_DOUBLINGS);
	if (!audit->failures) {
		audit->tried_hints = false;
		g_clear_pointer(&audited->dropped, page_map_destroy);
	}
	audit->due = now + rest;
}

static bool any_restless(const struct resolver *resolver, bool (*test)(const struct space *))
{
	struct space *space;
	GHashTableIter each;

	g_hash_table_iter_init(&each, resolver->restless);
	while (g_hash_table_iter_next(&each, (void **)&space, NULL))
		if (test(space))
			return true;
	return false;
}

static bool is_worth_auditing(const struct space *space)
{
	return needs_audit(space) && space->audit.failures <= PATIENCE;
}

bool resolver_has_audits(const struct resolver *resolver)
{
	return any_restless(resolver, is_worth_auditing);
}

static bool awaits_baseline(const struct space *space)
{
	return space->unknown_owner == STACK_BEFORE_TRACING && space->audit.failures <= PATIENCE;
}

bool resolver_awaits_baseline(const struct resolver *resolver)
{
	return any_restless(resolver, awaits_baseline);
}

void handle_audit_end(struct space *space, const struct range_event *event)
{
	struct audit_state *audit = &space->audit;
	bool in_hook = event->head.tid != 0;

	if (!audit->put_off && event->start <= audit->covered)
		audit->covered = MAX(audit->covered, event->end);
	audit->put_off = false;
	if (audit->covered < USER_ADDRESS_END)
		return;
	audit->covered = 0;
	audit->wants_whole = false;
	audit->regions_differ = false;
	cancel_claims(space, in_hook && space->threads->len == 1 ? space->epoch : audit->epoch);
	set_unknown_owner(space, STACK_UNATTRIBUTED);
}

GArray *resolver_list_spaces(const struct resolver *resolver)
{
	GArray *requests = g_array_new(FALSE, FALSE, sizeof(struct audit_request));
	struct space *space;
	GHashTableIter each;

	g_hash_table_iter_init(&each, resolver->spaces);
	while (g_hash_table_iter_next(&each, NULL, (void **)&space)) {
		struct audit_request request = {.mm = space->mm, .space = space->number};

		g_array_append_val(requests, request);
	}
	return requests;
}
