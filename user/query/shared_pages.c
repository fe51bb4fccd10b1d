/* Divides shared pages among their spaces, in whole bytes that add up to the distinct pages. */
#include <math.h>

#include "query/stacks/frames.h"
#include "query/sums.h"

struct share_walk {
	const struct trace *trace;
	struct space_sums *sums;
	double share;
	uint64_t visits;
};

static void add_others_share(void *context, const struct space *space G_GNUC_UNUSED,
			     const struct blame *blame, int64_t bytes)
{
	struct share_walk *walk = context;
	struct sum *sum = pending_sum(walk->sums, blame);

	sum->unrounded += walk->share * (double)bytes;
	walk->visits++;
}

static void set_copy_apart(void *context, const struct space *space G_GNUC_UNUSED,
			   const struct blame *blame, int64_t bytes)
{
	struct share_walk *walk = context;
	struct sum *sum = pending_sum(walk->sums, blame);
	struct blame copy = *blame;

	bytes = stack_is_sampler(walk->trace, blame->toucher) ? 0 : MIN(bytes, pages_of(sum));
	sum->copied -= bytes;
	copy.part = PART_COPIES;
	pending_sum(walk->sums, &copy)->copied += bytes;
	walk->visits++;
}

/* A page's share changes with what any other space does, so shares are always found anew. */
static uint64_t find_shares(struct blamer blamer, struct space_sums *sums,
			    const struct space *space)
{
	struct share_walk walk = {blamer.trace, .sums = sums};
	struct page_run run = {0};

	for (uint32_t id = 0; sums->shares && id < interner_count(sums->sums); id++) {
		struct sum *sum = interner_value(sums->sums, id);

		if (sum->of_others || sum->copied)
			pending_at(sums, id);
		sum->of_others = sum->copied = 0;
		sum->unrounded = 0;
	}
	blamer.context = &walk;
	blamer.visit = set_copy_apart;
	while (blamer.fields & BLAME_DIVIDED && space_next_copies(space, run.end, UINT64_MAX, &run))
		blame_range(&blamer, space, run.start, run.end, +1);
	blamer.visit = add_others_share;
	run.end = 0;
	while (space_next_shared(space, run.end, UINT64_MAX, blamer_measure(&blamer), &run)) {
		walk.share = 1 - 1.0 / run.tag;
		blame_range(&blamer, space, run.start, run.end, +1);
	}
	sums->shares = walk.visits;
	return walk.visits;
}

struct carry_key {
	const char *region;
	uint32_t stack, kind;
};

/* What rounding has left over. */
struct rounding {
	Interner *by_stack; /* to a double */
	double by_kind[KIND_COUNT];
	struct sum *largest[KIND_COUNT];
};

/* Each stack's error is carried to its next sum, so that its pages stay whole. */
static void round_shares(struct rounding *rounding, const struct space_sums *sums)
{
	for (guint i = 0; sums->shares && i < sums->pending->len; i++) {
		uint32_t id = g_array_index(sums->pending, uint32_t, i);
		const struct blame *blame = interner_key(sums->sums, id);
		struct sum *sum = interner_value(sums->sums, id);
		struct sum **largest = &rounding->largest[blame->kind];
		double *carry;

		if (sum->unrounded <= 0)
			continue;
		carry = interner_get(
			rounding->by_stack,
			&(struct carry_key){blame->region, blame->toucher, blame->kind}, NULL);
		sum->of_others = llround(sum->unrounded + *carry);
		*carry += sum->unrounded - (double)sum->of_others;
		/* A deficit may have taken the pages off. */
		sum->of_others = MIN(sum->of_others, sum->bytes + sum->copied);
		rounding->by_kind[blame->kind] += sum->unrounded - (double)sum->of_others;
		if (!*largest || pages_of(sum) > pages_of(*largest))
			*largest = sum;
	}
}

static void take_rest(struct sum *sum, int64_t *rest)
{
	int64_t bytes = MIN(*rest, pages_of(sum));

	sum->of_others += bytes;
	*rest -= bytes;
}

/* Only a deficit leaves so much that the total would differ from the ledger's. */
static void spread_rest(struct space_sums *sums, enum page_kind kind, int64_t *rest)
{
	sums->shares = true;
	for (uint32_t id = 0; *rest && id < interner_count(sums->sums); id++)
		if (((const struct blame *)interner_key(sums->sums, id))->kind == kind)
			take_rest(pending_at(sums, id), rest);
}

uint64_t divide_shared(const struct blamer *blamer, const GPtrArray *spaces, const GPtrArray *sums)
{
	struct rounding rounding = {
		.by_stack = interner_create(sizeof(struct carry_key), sizeof(double))};
	uint64_t visits = 0;

	for (guint i = 0; i < spaces->len; i++) {
		visits += find_shares(*blamer, sums->pdata[i], spaces->pdata[i]);
		round_shares(&rounding, sums->pdata[i]);
	}
	for (enum page_kind kind = 0; kind < KIND_COUNT; kind++) {
		int64_t rest = llround(rounding.by_kind[kind]);

		if (rounding.largest[kind])
			take_rest(rounding.largest[kind], &rest);
		for (guint i = 0; rest && i < spaces->len; i++)
			spread_rest(sums->pdata[i], kind, &rest);
	}
	interner_destroy(rounding.by_stack);
	return visits;
}
