#include "query/copies.h"

#include "query/call_sites.h"

#define LEAST_COPIED (1 << 20)
#define CAUSE_SHARE 10

struct copies_walk {
	struct call_sites *sites;
	int64_t bytes;
};

static void add_pages(void *context, const struct space *space G_GNUC_UNUSED,
		      const struct holding *pages)
{
	struct copies_walk *walk = context;

	walk->bytes += pages->bytes;
	call_sites_add_pages(walk->sites, pages);
}

struct copies copies_find(const struct replay *replay, const struct trace_service *service)
{
	g_autoptr(GPtrArray) spaces = ledger_spaces(replay_ledger(replay));
	g_autoptr(CallSites) sites = call_sites_create_apart(replay_trace(replay));
	struct copies_walk walk = {.sites = sites};
	const struct call_site *leader;

	for (guint i = 0; i < spaces->len; i++) {
		const struct space *space = spaces->pdata[i];
		struct page_run run = {0};

		while ((!service || space->identity->service == service) &&
		       space_next_copies(space, run.end, UINT64_MAX, &run))
			space_holdings_in(space, run.start, run.end, MEASURE_SWAP, add_pages,
					  &walk);
	}
	if (!walk.bytes)
		return (struct copies){0};
	leader = call_sites_largest(sites, 1)->pdata[0];
	return (struct copies){walk.bytes, leader->stack, leader->bytes};
}

bool copies_explain(int64_t copied, int64_t bytes)
{
	return bytes > 0 && copied >= MAX(LEAST_COPIED, bytes / CAUSE_SHARE);
}
