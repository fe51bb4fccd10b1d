#include "resolve/placement.h"

struct change pages_change(const struct space *space, int direction, const struct finding *finding,
			   struct actor actor)
{
	struct change change = {.type = direction == GAINS ? CHANGE_FILL : CHANGE_DROP,
				.space = space->id,
				.stack = actor.stack,
				.tid = actor.tid,
				.flags = finding->flags,
				.start = finding->range.start,
				.end = finding->range.end};

	if (direction == GAINS)
		change.kind = finding->kind;
	if (direction == GAINS && finding->kind == KIND_ANON)
		change.flags |= PAGES_WRITTEN;
	if (actor.stack == STACK_BEFORE_TRACING)
		change.flags = (change.flags & ~PAGES_AUDITED) | PAGES_BASELINE;
	return change;
}

struct change amount_change(const struct space *space, enum page_kind kind, int64_t pages,
			    struct actor actor, uint32_t flags)
{
	return (struct change){.type = CHANGE_UNPLACED,
			       .space = space->id,
			       .stack = actor.stack,
			       .tid = actor.tid,
			       .kind = kind,
			       .flags = flags,
			       .amount.pages = pages};
}

void emit_amount(struct space *space, enum page_kind kind, int64_t pages, struct actor actor,
		 uint32_t flags)
{
	struct change change = amount_change(space, kind, pages, actor, flags);

	if (pages)
		space_emit(space, &change);
}

void spare_pages(struct call *call, struct range range)
{
	if (!call->raced)
		call->raced = page_map_create();
	page_map_set(call->raced, range.start, range.end, 1);
}

static void note_race(struct space *space, struct range range)
{
	for (guint i = 0; i < space->busy_threads->len; i++) {
		struct call *call = &((struct thread *)space->busy_threads->pdata[i])->call;

		if (call->returned || !(ranges_overlap(call->released[0], range) ||
					ranges_overlap(call->released[1], range)))
			continue;
		spare_pages(call, range);
	}
}

void update_pages(struct space *space, int direction, const struct finding *finding)
{
	struct range range = finding->range;
	uint32_t tag = (space->epoch << TAG_EPOCH_SHIFT) | (finding->kind + 1) |
		       (finding->flags & PAGES_WRITTEN ? TAG_WRITTEN : 0);

	page_map_set(space->pages, range.start, range.end, direction == GAINS ? tag : 0);
	space->placed[finding->kind] += sign_of(direction) * range_pages(range);
	if (direction == GAINS)
		note_race(space, range);
	else if (space->dropped)
		page_map_set(space->dropped, range.start, range.end, space->epoch);
}

void place_pages(struct space *space, struct range range, enum page_kind kind, uint32_t flags,
		 struct actor actor)
{
	struct finding finding = {.range = range, .kind = kind, .flags = flags};
	struct change change = pages_change(space, GAINS, &finding, actor);

	update_pages(space, GAINS, &finding);
	space_emit(space, &change);
}

void remove_pages(struct space *space, const struct page_run *run, struct actor actor)
{
	struct finding finding = {.range = {run->start, run->end}, .kind = tag_kind(run->tag)};
	struct change change = pages_change(space, LOSSES, &finding, actor);

	update_pages(space, LOSSES, &finding);
	space_emit(space, &change);
}

void emit_settled(struct space *space, int direction, const struct finding *part,
		  struct actor owner, struct actor shown_as)
{
	struct change change = pages_change(space, direction, part, owner);
	int64_t pages = -sign_of(direction) * range_pages(part->range);

	change.flags |= PAGES_SETTLED;
	if (direction == LOSSES)
		space_emit(space, &change);
	emit_amount(space, part->kind, pages, shown_as, PAGES_SETTLED);
	if (direction == GAINS)
		space_emit(space, &change);
}

void cut_finding(struct finding *part, int64_t pages)
{
	part->range.end = part->range.start + MIN(range_pages(part->range), pages) * PAGE_BYTES;
}
