#include "query/blame.h"

#include "query/stacks/frames.h"

struct blame blame_of(const struct blamer *blamer, const struct owner *owner,
		      const struct region *region, enum part part)
{
	unsigned fields = blamer->fields;
	struct blame blame = {
		.toucher = owner->stack,
		.mapper = region && fields & BLAME_MAPPER ? region->stack : STACK_NONE,
		.tid = fields & BLAME_THREAD ? owner->tid : 0,
		.epoch = fields & BLAME_EPOCH ? owner->epoch : 0,
		.flags = fields & BLAME_FLAGS ? owner->flags : 0,
		.kind = owner->kind,
		.part = part,
	};

	blame.is_inherited = blame.epoch && owner->is_inherited;
	if (region && (fields & BLAME_REGION || blame.toucher == STACK_BEFORE_TRACING ||
		       blame.mapper == STACK_BEFORE_TRACING))
		blame.region = region_name(blamer->trace, region);
	return blame;
}

static void blame_piece(const struct blamer *blamer, const struct space *space,
			const struct owner *owner, const struct region *region, enum part part,
			int64_t bytes)
{
	struct blame blame = blame_of(blamer, owner, region, part);

	blamer->visit(blamer->context, space, &blame, bytes);
}

/* Splits a holding at the edges of regions. */
static void blame_holding(void *context, const struct space *space, const struct holding *holding)
{
	const struct blamer *blamer = context;
	bool needs_part = blamer->fields & BLAME_PART && holding->owner.kind == KIND_ANON;
	bool needs_regions = needs_part || blamer->fields & (BLAME_MAPPER | BLAME_REGION) ||
			     holding->owner.stack == STACK_BEFORE_TRACING;
	int64_t sign = holding->bytes < 0 ? -1 : 1;

	if (!needs_regions || holding->start == holding->end) {
		blame_piece(blamer, space, &holding->owner, NULL, PART_OTHER, holding->bytes);
		return;
	}
	for (uint64_t start = holding->start, end; start < holding->end; start = end) {
		const struct region *region = region_map_next(space->regions, start);
		enum part part = PART_OTHER;

		end = holding->end;
		if (region && region->start > start) {
			end = MIN(end, region->start);
			region = NULL;
		} else if (region) {
			end = MIN(end, region->end);
		}
		if (region && needs_part)
			part = part_at(blamer->parts, space, region, start, &end);
		blame_piece(blamer, space, &holding->owner, region, part,
			    sign * (int64_t)(end - start));
	}
}

static void blame_regions(const struct blamer *blamer, const struct space *space, uint64_t start,
			  uint64_t end, int sign)
{
	for (const struct region *region = region_map_next(space->regions, start);
	     region && region->start < end; region = region_map_next(space->regions, region->end)) {
		struct owner mapper = {
			.stack = region->stack, .tid = region->tid, .kind = region_kind(region)};

		blame_piece(blamer, space, &mapper, region, PART_OTHER,
			    sign * (int64_t)(MIN(region->end, end) - MAX(region->start, start)));
	}
}

struct signed_blamer {
	const struct blamer *blamer;
	int sign;
};

static void blame_signed(void *context, const struct space *space, const struct holding *holding)
{
	const struct signed_blamer *with = context;
	struct holding pages = *holding;

	pages.bytes *= with->sign;
	blame_holding((void *)with->blamer, space, &pages);
}

void blame_range(const struct blamer *blamer, const struct space *space, uint64_t start,
		 uint64_t end, int sign)
{
	if (metrics[blamer->source].is_mapped)
		blame_regions(blamer, space, start, end, sign);
	else
		space_holdings_in(space, start, end, blamer_measure(blamer), blame_signed,
				  &(struct signed_blamer){blamer, sign});
}

uint64_t blame_space(const struct blamer *blamer, const struct space *space)
{
	if (!metrics[blamer->source].is_mapped)
		return space_holdings(space, blamer_measure(blamer), blame_holding, (void *)blamer);
	blame_regions(blamer, space, 0, UINT64_MAX, +1);
	return 0;
}

void blame_delta(const struct blamer *blamer, const struct space *space,
		 const struct change *change, enum delta_cause cause, const struct holding *delta)
{
	const struct metric_definition *source = &metrics[blamer->source];
	struct holding counted = *delta;

	if (source->is_flow) {
		if (cause != source->cause || source->change_flags & ~change->flags)
			return;
		counted.bytes = ABS(delta->bytes);
		counted.owner = (struct owner){
			.stack = change->stack, .tid = change->tid, .kind = delta->owner.kind};
	}
	if (!source->is_mapped)
		blame_holding((void *)blamer, space, &counted);
}
