#include "query/history/watch.h"

#include "query/replay/space_notes.h"
#include "text/region_mode.h"

#define FOLLOWED 1

struct watch {
	struct replay *replay;
	uint64_t page, offset;
	struct space_notes *followed; /* a page map: where the watched page has moved to */
};

static void *create_note(const void *parent)
{
	return parent ? page_map_clone(parent) : page_map_create();
}

struct watch *watch_observe(struct replay *replay, uint64_t address)
{
	struct watch *watch = replay_new(replay, struct watch);

	*watch = (struct watch){
		replay, address - address % PAGE_BYTES, address % PAGE_BYTES,
		space_notes_observe(replay, create_note, (GDestroyNotify)page_map_destroy)};
	return watch;
}

static bool find_page(const struct watch *watch, uint32_t space, uint64_t start, uint64_t end,
		      uint64_t *page)
{
	const struct page_map *followed = space_notes_find(watch->followed, space);
	struct page_run run = {.start = watch->page};
	bool found = (start <= watch->page && watch->page < end) ||
		     (followed && page_map_next(followed, start, end, &run));

	*page = run.start;
	return found;
}

static bool is_mapped(const struct watch *watch, const struct space *space)
{
	uint64_t page;

	return space &&
	       (region_map_find(space->regions, watch->page) ||
		find_page(watch, space->id, watch->page + PAGE_BYTES, -PAGE_BYTES, &page) ||
		find_page(watch, space->id, 0, watch->page, &page));
}

static struct impact follow_move(struct watch *watch, const struct change *move)
{
	uint64_t distance = move->move.to - move->start, page;

	if (find_page(watch, move->space, move->start, move->end, &page)) {
		struct page_map *followed = space_notes_get(watch->followed, move->space);

		page_map_set(followed, move->start, move->end, 0);
		page_map_set(followed, page + distance, page + distance + PAGE_BYTES, FOLLOWED);
	} else if (find_page(watch, move->space, move->move.to, move->end + distance, &page)) {
		page -= distance;
	} else {
		return (struct impact){0};
	}
	return (struct impact){.effects = 1U << EFFECT_MOVED,
			       .moved_from = page + watch->offset,
			       .moved_to = page + distance + watch->offset};
}

static unsigned effects_on_page(struct watch *watch, const struct change *change)
{
	const struct space *space = replay_space(watch->replay, change->space);
	const struct region *region;
	struct holding holding;
	uint64_t page;
	bool resident, swapped;

	if (!space || !find_page(watch, space->id, change->start, change->end, &page))
		return 0;
	region = region_map_find(space->regions, page);
	resident = space_next_pages(space, page, page + PAGE_BYTES, &holding);
	swapped = space_next_swapped(space, page, page + PAGE_BYTES, &holding);
	switch (change->type) {
	case CHANGE_MAP:
		return 1U << EFFECT_MAPPED;
	case CHANGE_UNMAP:
		page_map_set(space_notes_get(watch->followed, space->id), change->start,
			     change->end, 0);
		return region ? 1U << EFFECT_UNMAPPED : 0;
	case CHANGE_ALTER:
		if (region && (region->flags ^ change->region.flags) & REGION_PROTECTION)
			return 1U << EFFECT_PROTECTED;
		return region && region->label != change->region.label ? 1U << EFFECT_NAMED : 0;
	case CHANGE_FILL:
		if (change->flags & PAGES_SWAPPED)
			return 1U << EFFECT_SWAPPED_IN;
		return 1U << (change->flags & PAGES_COPIED ? EFFECT_COPIED : EFFECT_TOUCHED);
	case CHANGE_DROP:
		if (change->flags & PAGES_SWAPPED)
			return resident << EFFECT_SWAPPED_OUT;
		return (resident || swapped) << EFFECT_RELEASED;
	case CHANGE_IN_SWAP:
		return (!resident && !swapped) << EFFECT_SWAPPED_OUT;
	case CHANGE_FLAG:
		return resident && change->flags & PAGES_LAZY_FREE ? 1U << EFFECT_LAZILY_FREED : 0;
	default:
		return 0;
	}
}

static unsigned effects_of(struct watch *watch, const struct change *change)
{
	switch (change->type) {
	case CHANGE_PROCESS_START:
		return is_mapped(watch, replay_space(watch->replay, change->space))
		       << EFFECT_INHERITED;
	case CHANGE_SPACE_END:
		return is_mapped(watch, replay_space(watch->replay, change->space))
		       << EFFECT_UNMAPPED;
	case CHANGE_PROCESS_EXEC:
	case CHANGE_PROCESS_EXIT:
		return is_mapped(watch, replay_process_space(watch->replay, change->process))
		       << EFFECT_UNMAPPED;
	default:
		return effects_on_page(watch, change);
	}
}

struct impact watch_follow(struct watch *watch, const struct change *change)
{
	if (change->type == CHANGE_MOVE)
		return follow_move(watch, change);
	return (struct impact){.effects = effects_of(watch, change)};
}

bool watch_is_named_by(const struct watch *watch, const struct change *change)
{
	uint64_t page;

	if (change->type == CHANGE_CRASH) {
		page = change->crash.address - change->crash.address % PAGE_BYTES;
		return find_page(watch, change->space, page, page + PAGE_BYTES, &page);
	}
	return change->type == CHANGE_CALL &&
	       find_page(watch, change->space, change->start, change->end, &page);
}
