/* What a space holds, with the pages that left from no known address taken off. */
#include "ledger/state.h"

/* The placed bytes of one stack and kind, and then how many of them to leave out. */
struct share {
	uint32_t stack;
	enum page_kind kind;
	int64_t bytes;
};

static struct share *share_of(Interner *shares, const struct owner *owner)
{
	return interner_get(shares, &(uint32_t){owner->stack * KIND_COUNT + owner->kind}, NULL);
}

static int compare_shares(const void *left, const void *right)
{
	const struct share *a = left, *b = right;

	if (a->bytes != b->bytes)
		return a->bytes > b->bytes ? -1 : 1;
	return (int)a->stack - (int)b->stack;
}

/* Moves as much as it can from `*deficit` into the result. */
static int64_t take(int64_t *deficit, int64_t available)
{
	int64_t taken = MIN(*deficit, available);

	*deficit -= taken;
	return taken;
}

/* One walk over a space. */
struct walk {
	holding_visitor *visit;
	void *context;
	int64_t deficits[KIND_COUNT];
	Interner *shares; /* to struct share */
	uint64_t guessed;
};

static void visit_rest(struct walk *walk, const struct space *space, struct holding rest)
{
	rest.bytes -= take(&walk->deficits[rest.owner.kind], MAX(rest.bytes, 0));
	if (rest.bytes > 0)
		walk->visit(walk->context, space, &rest);
}

/*
 * Visits the positive unplaced pages, less the negative. Swap goes first: until the audit, pages
 * on their way there are a loss here and a gain there, and still with their owners.
 */
static void visit_unplaced(struct walk *walk, const struct space_state *space, int64_t swap)
{
	GTreeNode *first = space->unplaced ? g_tree_node_first(space->unplaced) : NULL;

	walk->deficits[KIND_ANON] = MAX(-swap, 0);
	for (GTreeNode *node = first; node; node = g_tree_node_next(node)) {
		const struct holding *entry = g_tree_node_value(node);

		walk->deficits[entry->owner.kind] += MAX(-entry->bytes, 0);
	}
	visit_rest(walk, &space->space,
		   (struct holding){0, 0, swap, {.stack = STACK_UNATTRIBUTED}});
	for (GTreeNode *node = first; node; node = g_tree_node_next(node))
		visit_rest(walk, &space->space, *(const struct holding *)g_tree_node_value(node));
}

static void add_to_share(void *shares, const struct space *space G_GNUC_UNUSED,
			 const struct holding *pages)
{
	struct share *share = share_of(shares, &pages->owner);

	*share = (struct share){pages->owner.stack, pages->owner.kind, share->bytes + pages->bytes};
}

/* Takes the deficits from the largest owners. */
static void share_out(struct walk *walk, const struct space *space, enum measure measure)
{
	g_autoptr(GList) largest_first = NULL;

	space_holdings_in(space, 0, UINT64_MAX, measure, add_to_share, walk->shares);
	for (uint32_t id = 0; id < interner_count(walk->shares); id++)
		largest_first = g_list_prepend(largest_first, interner_value(walk->shares, id));
	largest_first = g_list_sort(largest_first, compare_shares);
	for (GList *link = largest_first; link; link = link->next) {
		struct share *share = link->data;

		share->bytes = take(&walk->deficits[share->kind], share->bytes);
	}
}

static void visit_less_share(void *context, const struct space *space, const struct holding *pages)
{
	struct walk *walk = context;
	int64_t taken = take(&share_of(walk->shares, &pages->owner)->bytes, pages->bytes);

	walk->guessed += taken;
	if (taken < pages->bytes)
		walk->visit(walk->context, space,
			    &(struct holding){pages->start + taken, pages->end,
					      pages->bytes - taken, pages->owner});
}

void space_holdings_in(const struct space *space, uint64_t start, uint64_t end,
		       enum measure measure, holding_visitor *visit, void *context)
{
	struct holding pages = {.end = start};

	while (space_next_pages(space, pages.end, end, &pages))
		visit(context, space, &pages);
	pages.end = start;
	while (measure & MEASURE_SWAP && space_next_swapped(space, pages.end, end, &pages))
		visit(context, space, &pages);
}

uint64_t space_holdings(const struct space *space, enum measure measure, holding_visitor *visit,
			void *context)
{
	const struct space_state *state = (const struct space_state *)space;
	struct walk walk = {visit, .context = context};

	visit_unplaced(&walk, state, measure & MEASURE_SWAP ? space_unplaced_swap(space) : 0);
	if (!walk.deficits[KIND_ANON] && !walk.deficits[KIND_FILE] && !walk.deficits[KIND_SHMEM]) {
		space_holdings_in(space, 0, UINT64_MAX, measure, visit, context);
		return 0;
	}
	walk.shares = interner_create(sizeof(uint32_t), sizeof(struct share));
	share_out(&walk, space, measure);
	space_holdings_in(space, 0, UINT64_MAX, measure, visit_less_share, &walk);
	interner_destroy(walk.shares);
	return walk.guessed;
}

bool space_has_deficit(const struct space *space, enum measure measure)
{
	return ((const struct space_state *)space)->deficits ||
	       (measure & MEASURE_SWAP && space_unplaced_swap(space) < 0);
}
