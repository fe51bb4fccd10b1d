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

/* Visits the positive unplaced pages, less the negative. What is still owed is in `deficits`. */
static void visit_unplaced(const struct space_state *space, int64_t deficits[KIND_COUNT],
			   holding_visitor *visit, void *context)
{
	GTreeNode *first = g_tree_node_first(space->unplaced);

	for (GTreeNode *node = first; node; node = g_tree_node_next(node)) {
		const struct holding *entry = g_tree_node_value(node);

		deficits[entry->owner.kind] += MAX(-entry->bytes, 0);
	}
	for (GTreeNode *node = first; node; node = g_tree_node_next(node)) {
		struct holding rest = *(const struct holding *)g_tree_node_value(node);

		rest.bytes -= take(&deficits[rest.owner.kind], MAX(rest.bytes, 0));
		if (rest.bytes > 0)
			visit(context, &space->space, &rest);
	}
}

/* Takes the deficits from the largest owners, as a table of struct share. */
static Interner *share_out(const struct space *space, int64_t deficits[KIND_COUNT])
{
	Interner *shares = interner_create(sizeof(uint32_t), sizeof(struct share));
	g_autoptr(GList) largest_first = NULL;
	struct holding pages = {0};

	while (space_next_pages(space, pages.end, UINT64_MAX, &pages)) {
		struct share *share = share_of(shares, &pages.owner);

		if (!share->bytes)
			largest_first = g_list_prepend(largest_first, share);
		*share = (struct share){pages.owner.stack, pages.owner.kind,
					share->bytes + pages.bytes};
	}
	largest_first = g_list_sort(largest_first, compare_shares);
	for (GList *link = largest_first; link; link = link->next) {
		struct share *share = link->data;

		share->bytes = take(&deficits[share->kind], share->bytes);
	}
	return shares;
}

uint64_t space_holdings(const struct space *space, holding_visitor *visit, void *context)
{
	const struct space_state *state = (const struct space_state *)space;
	g_autoptr(Interner) shares = NULL;
	int64_t deficits[KIND_COUNT] = {0};
	struct holding pages = {0};
	uint64_t guessed = 0;

	if (state->unplaced)
		visit_unplaced(state, deficits, visit, context);
	if (deficits[KIND_ANON] || deficits[KIND_FILE] || deficits[KIND_SHMEM])
		shares = share_out(space, deficits);
	while (space_next_pages(space, pages.end, UINT64_MAX, &pages)) {
		struct share *share = shares ? share_of(shares, &pages.owner) : NULL;
		int64_t taken = share ? take(&share->bytes, pages.bytes) : 0;

		guessed += taken;
		pages.start += taken;
		pages.bytes -= taken;
		if (pages.bytes)
			visit(context, space, &pages);
	}
	return guessed;
}

bool space_has_deficit(const struct space *space)
{
	return ((const struct space_state *)space)->deficits;
}
