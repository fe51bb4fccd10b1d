/*
 * System calls. Neither the entry nor the return is the moment of a release: its amounts are. So
 * each amount takes the next pages of the call's range, and the return takes only what is left.
 */
#include <sys/mman.h>

#include "resolve/handlers.h"

static bool has_failed(int64_t result)
{
	return result < 0 && result >= -MAX_ERRNO;
}

static bool unmaps_range(const struct call *call)
{
	return call->name == CALL_MUNMAP || call->name == CALL_BRK || call->name == CALL_SHMDT;
}

static bool is_fixed(const struct call *call)
{
	return (call->name == CALL_MMAP && (call->args[3] & MAP_FIXED)) ||
	       (call->name == CALL_MREMAP && (call->args[3] & MREMAP_FIXED)) ||
	       call->name == CALL_REMAP_FILE_PAGES;
}

static bool is_move(const struct call *call)
{
	return call->name == CALL_MREMAP || call->name == CALL_UFFDIO_MOVE;
}

static bool is_releasing_advice(const struct call *call)
{
	return call->name == CALL_MADVISE && advice_releases(call->args[2]);
}

static struct range range_at(uint64_t start, uint64_t size)
{
	if (start >= USER_ADDRESS_END || size >= USER_ADDRESS_END - start)
		return (struct range){0};
	return (struct range){page_down(start), page_up(start + size)};
}

static void find_released_ranges(struct call *call)
{
	if (call->name == CALL_MREMAP) {
		if (is_fixed(call))
			call->released[0] = range_at(call->args[4], call->args[2]);
		if (call->args[2] < call->range.end - call->range.start)
			call->released[1] = (struct range){
				call->range.start + page_up(call->args[2]), call->range.end};
	} else if (unmaps_range(call) || is_fixed(call) || is_releasing_advice(call)) {
		call->released[0] = call->range;
	}
	for (int kind = 0; kind < KIND_COUNT; kind++)
		call->rest[kind] = call->released[0];
}

/* From Linux 6.17 on, such a move takes several regions, and leaves alone what is under the gaps.
 */
static bool keeps_gaps(const struct thread *thread)
{
	const struct call *call = &thread->call;

	return call->name == CALL_MREMAP && is_fixed(call) &&
	       page_up(call->args[1]) == page_up(call->args[2]) &&
	       region_map_find(thread->space->regions, call->range.start);
}

/* The first part of a range that is not mapped, or an empty range at its end. */
static struct range next_gap(const struct space *space, struct range range)
{
	const struct region *region;

	while ((region = region_map_next(space->regions, range.start)) &&
	       region->start <= range.start && range.start < range.end)
		range.start = MIN(region->end, range.end);
	return (struct range){range.start,
			      region ? CLAMP(region->start, range.start, range.end) : range.end};
}

static void spare_pages_under_gaps(struct thread *thread)
{
	struct call *call = &thread->call;
	uint64_t shift = call->args[4] - call->range.start;

	for (struct range gap = {.end = call->range.start}; gap.end < call->range.end;) {
		struct page_run run;

		gap = next_gap(thread->space, (struct range){gap.end, call->range.end});
		run.end = gap.start + shift;
		while (page_map_next(thread->space->pages, run.end, gap.end + shift, &run))
			spare_pages(call, (struct range){run.start, run.end});
	}
}

void handle_call(struct thread *thread, const struct call_event *event, uint32_t stack)
{
	struct call *call = &thread->call;

	abandon_call(thread);
	thread->stack = stack;
	call->name = event->head.cause;
	call->range = (struct range){event->start, event->end};
	memcpy(call->args, event->args, sizeof(call->args));
	find_released_ranges(call);
	if (keeps_gaps(thread) && call->released[0].end)
		spare_pages_under_gaps(thread);
	update_busy(thread);
}

/* The next pages of a range that were there before the call, and so are sure to go. */
static bool next_doomed(const struct thread *thread, struct range range, struct page_run *run)
{
	struct page_run raced;

	while (page_map_next(thread->space->pages, range.start, range.end, run)) {
		if (!thread->call.raced ||
		    !page_map_next(thread->call.raced, run->start, run->end, &raced))
			return true;
		if (raced.start > run->start) {
			run->end = raced.start;
			return true;
		}
		range.start = raced.end;
	}
	return false;
}

/* Returns how many of the pages it could not find. */
static int64_t release_next(struct thread *thread, enum page_kind kind, int64_t pages)
{
	struct call *call = &thread->call;
	struct range *rest = &call->rest[kind];
	struct page_run run;

	while (pages) {
		if (!next_doomed(thread, *rest, &run)) {
			rest->start = rest->end;
			if (call->next[kind] + 1 == G_N_ELEMENTS(call->released))
				break;
			*rest = call->released[++call->next[kind]];
			continue;
		}
		if (tag_kind(run.tag) == kind) {
			run.end = MIN(run.end, run.start + pages * PAGE_BYTES);
			pages -= range_pages((struct range){run.start, run.end});
			remove_pages(thread->space, &run, thread_actor(thread));
		}
		rest->start = run.end;
	}
	return pages;
}

void handle_call_amount(struct thread *thread, enum page_kind kind, int64_t pages)
{
	struct call *call = &thread->call;

	call->pages += pages;
	call->gained |= pages > 0;
	call->lost |= pages < 0;
	if (pages < 0 && !call->unmapped)
		pages = -release_next(thread, kind, -pages);
	if (pages)
		add_credit(thread, kind, pages);
}

/* Takes the pages from before the call. Those that raced with it are left to its scan. */
static void release_rest(struct thread *thread, struct range range)
{
	struct page_run run;

	for (; next_doomed(thread, range, &run); range.start = run.end)
		account_emptied(thread->space, (struct range){run.start, run.end}, thread, 0);
}

/* Whether another thread may have mapped the range again already, at a fixed address. */
static bool may_be_remapped(const struct thread *thread, struct range range)
{
	GPtrArray *busy = thread->space->busy_threads;

	for (guint i = 0; i < busy->len; i++) {
		const struct thread *other = busy->pdata[i];

		if (other != thread && is_fixed(&other->call) &&
		    ranges_overlap(other->call.released[0], range))
			return true;
	}
	return false;
}

/* Pages that raced with the call went with it, unless they may belong to a newer mapping. */
static void clear_range(struct thread *thread, struct range range)
{
	if (may_be_remapped(thread, range))
		release_rest(thread, range);
	else
		account_emptied(thread->space, range, thread, 0);
	unmap_range(thread->space, range, thread_actor(thread));
}

/* A call that got an address shows that whoever was unmapping it is done, returned or not. */
static void overtake_unmappers(struct thread *thread, struct range range)
{
	GPtrArray *busy = thread->space->busy_threads;

	for (guint i = 0; i < busy->len; i++) {
		struct thread *other = busy->pdata[i];
		struct call *call = &other->call;

		if (!unmaps_range(call) || call->returned || call->unmapped ||
		    !ranges_overlap(call->range, range))
			continue;
		call->unmapped = true;
		clear_range(other, call->range);
		/* A fixed address proves nothing about the order. */
		thread->space->audit.regions_differ |= is_fixed(&thread->call);
		stir(thread->space);
	}
}

static void move_piece(struct thread *thread, struct range from, uint64_t to)
{
	struct space *space = thread->space;

	if (from.start == from.end)
		return;
	page_map_move(space->pages, from.start, from.end, to);
	space_emit(space, &(struct change){.type = CHANGE_MOVE,
					   .stack = thread->stack,
					   .tid = thread->tid,
					   .start = from.start,
					   .end = from.end,
					   .move.to = to});
}

/* Another thread may have filled gaps at the target since the move, so those pages stay. */
static void move_pages(struct thread *thread, struct range from, uint64_t to)
{
	struct space *space = thread->space;
	uint64_t shift = to - from.start;
	struct page_run kept;

	seal_claims(space);
	while (page_map_next(space->pages, from.start + shift, from.end + shift, &kept)) {
		struct range page = {kept.start, kept.start + PAGE_BYTES};

		if (page_map_get(space->pages, page.start - shift)) {
			account_emptied(space, page, thread, 0);
			continue;
		}
		move_piece(thread, (struct range){from.start, page.start - shift},
			   from.start + shift);
		from.start = page.end - shift;
	}
	move_piece(thread, from, from.start + shift);
}

static void apply_mapping(struct thread *thread, struct range range)
{
	overtake_unmappers(thread, range);
	if (is_fixed(&thread->call))
		release_rest(thread, range);
	else
		account_emptied(thread->space, range, thread, 0);
	unmap_range(thread->space, range, thread_actor(thread));
}

static void remap_range(struct thread *thread, struct range source, struct range target)
{
	uint64_t kept = MIN(source.end - source.start, target.end - target.start);

	if (target.start == source.start) {
		overtake_unmappers(thread, (struct range){source.end, MAX(source.end, target.end)});
		clear_range(thread,
			    (struct range){source.start + kept, MAX(source.end, target.end)});
		return;
	}
	apply_mapping(thread, target);
	account_emptied(thread->space, (struct range){source.start + kept, source.end}, thread, 0);
	move_pages(thread, (struct range){source.start, source.start + kept}, target.start);
	if (!(thread->call.args[3] & MREMAP_DONTUNMAP))
		unmap_range(thread->space, source, thread_actor(thread));
}

static void remap_each_region(struct thread *thread, struct range target)
{
	uint64_t shift = target.start - thread->call.range.start;

	for (struct range rest = {target.start - shift, target.end - shift};
	     rest.start < rest.end;) {
		struct range gap = next_gap(thread->space, rest);

		remap_range(thread, (struct range){rest.start, gap.start},
			    (struct range){rest.start + shift, gap.start + shift});
		rest.start = gap.end;
	}
}

static void apply_move(struct thread *thread, struct range target)
{
	struct range source = thread->call.range;

	if (thread->call.name == CALL_UFFDIO_MOVE)
		move_pages(thread,
			   (struct range){source.start, source.start + target.end - target.start},
			   target.start);
	else if (keeps_gaps(thread))
		remap_each_region(thread, target);
	else
		remap_range(thread, source, target);
}

/* A failed mremap's source is also gone if it never was there, or if another thread took it. */
static bool has_moved_part(const struct thread *thread, const struct return_event *event)
{
	return (event->head.flags & RETURN_MOVED_PART) &&
	       (thread->call.name == CALL_UFFDIO_MOVE ||
		(keeps_gaps(thread) &&
		 !is_contested(thread->space, thread, thread->call.range, false)));
}

static void apply_advice(struct thread *thread)
{
	struct call *call = &thread->call;

	if (is_releasing_advice(call))
		release_rest(thread, call->range);
	else if (call->args[2] == MADV_FREE && call->range.start < call->range.end)
		space_emit(thread->space, &(struct change){.type = CHANGE_FLAG,
							   .flags = PAGES_LAZY_FREE,
							   .start = call->range.start,
							   .end = call->range.end});
}

static bool has_grown_heap(const struct call *call, const struct return_event *event)
{
	return call->name == CALL_BRK && (event->head.flags & RETURN_SCAN_FOLLOWS);
}

static bool creates_mapping(const struct call *call, const struct return_event *event)
{
	return !has_failed(event->result) &&
	       (call->name == CALL_MMAP || call->name == CALL_SHMAT || call->name == CALL_MREMAP ||
		has_grown_heap(call, event));
}

static void apply_success(struct thread *thread, const struct return_event *event)
{
	struct range range = {event->start, event->end};
	struct call *call = &thread->call;

	if (is_move(call))
		apply_move(thread, range);
	else if (creates_mapping(call, event))
		apply_mapping(thread, range);
	else if (call->name == CALL_MADVISE)
		apply_advice(thread);
	else if (!call->unmapped &&
		 (call->name == CALL_MUNMAP ||
		  (call->name == CALL_BRK && (uint64_t)event->result == call->args[0])))
		clear_range(thread, call->range);
}

void handle_return(struct thread *thread, const struct return_event *event)
{
	struct call *call = &thread->call;

	if (call->name == CALL_NONE)
		return;
	call->result = *event;
	call->returned = true;
	if (!has_failed(event->result) || has_moved_part(thread, event))
		apply_success(thread, event);
	if (!(event->head.flags & RETURN_SCAN_FOLLOWS))
		finish_call(thread, true);
}

/* Populating for writing copies the pages that a fork left shared, with no fault and no amount. */
static void take_over_copies(struct thread *thread, struct range range, int64_t copies)
{
	struct space *space = thread->space;
	struct page_run run = {.end = range.start};

	while (copies > 0 && page_map_next(space->pages, run.end, range.end, &run)) {
		const struct region *region = region_map_find(space->regions, run.start);
		struct range part = {run.start, MIN(run.end, run.start + copies * PAGE_BYTES)};

		if (tag_kind(run.tag) != KIND_ANON || tag_epoch(run.tag) >= space->fork_epoch ||
		    !region || !(region->flags & REGION_WRITE))
			continue;
		space->placed[KIND_ANON] -= range_pages(part);
		place_pages(space, part, KIND_ANON, PAGES_COPIED, thread_actor(thread));
		copies -= range_pages(part);
	}
}

/* mprotect does when it makes locked memory writable. */
static bool populates_for_writing(const struct call *call)
{
	return call->name == CALL_MLOCK || call->name == CALL_MLOCK2 ||
	       call->name == CALL_MLOCKALL || call->name == CALL_MPROTECT ||
	       call->name == CALL_PKEY_MPROTECT ||
	       (call->name == CALL_MADVISE && call->args[2] == MADV_POPULATE_WRITE);
}

/* Other calls map memory too (io_setup, a driver's ioctl). The kernel's total gives them away. */
static void check_mapped_size(struct space *space, uint64_t mapped_pages)
{
	const struct region *vsyscall = region_map_next(space->regions, USER_ADDRESS_END);
	uint64_t bytes = region_map_bytes(space->regions) - (vsyscall ? PAGE_BYTES : 0);

	if (space->busy_threads->len || bytes == mapped_pages * PAGE_BYTES)
		return;
	space->audit.regions_differ = true;
	stir(space);
}

static void clear_call(struct thread *thread, bool seen, struct range hint)
{
	page_map_destroy(thread->call.raced);
	thread->call = (struct call){0};
	close_credit(thread, seen, hint);
}

void finish_call(struct thread *thread, bool seen)
{
	struct call *call = &thread->call;
	struct return_event result = call->result;
	struct range range = {result.start, result.end};
	bool anywhere = call->name == CALL_MLOCKALL || call->name == CALL_PROCESS_MADVISE;
	/* What MADV_REMOVE or a reclaim took from elsewhere is real, and the audit will find it. */
	bool reached_further = call->lost && !call->gained && !is_releasing_advice(call) &&
			       (call->name == CALL_MADVISE || call->name == CALL_PROCESS_MADVISE);
	struct change change = {
		.type = CHANGE_CALL,
		.process = thread->process->id,
		.tid = thread->tid,
		.stack = thread->stack,
		.start = anywhere ? 0 : range.start,
		.end = anywhere ? 0 : range.end,
		.call = {.name = call->name, .result = result.result, .pages = call->pages}};

	if (!call->returned)
		return;
	memcpy(change.call.args, call->args, sizeof(call->args));
	if (populates_for_writing(call))
		take_over_copies(thread, anywhere ? (struct range){0, USER_ADDRESS_END} : range,
				 (int64_t)result.allocations);
	clear_call(thread, seen && !reached_further, reached_further ? (struct range){0} : range);
	space_emit(thread->space, &change);
	check_mapped_size(thread->space, result.mapped_pages);
}

void abandon_call(struct thread *thread)
{
	close_fault(thread);
	if (thread->call.name != CALL_NONE)
		clear_call(thread, false, (struct range){0});
}

static bool is_moving(const struct call *call)
{
	return is_move(call) && !call->returned;
}

/* Whether the event makes sense only if the pages of `source` have been moved away. */
static bool shows_moved(const struct thread *thread, const struct event *event, struct range source)
{
	const struct return_event *result = (const void *)event;
	const struct call *call = &thread->call;
	struct page_run left;

	if (event->type == EVENT_FAULT) {
		uint64_t address = ((const struct fault_event *)event)->address;

		return event->cause <= FAULT_SCANNED && source.start <= address &&
		       address < source.end &&
		       page_map_get(thread->space->pages, page_down(address));
	}
	if (creates_mapping(call, result) && !is_fixed(call))
		return ranges_overlap(source, (struct range){result->start, result->end});
	return !has_failed(result->result) && ranges_overlap(source, call->released[0]) &&
	       next_doomed(thread,
			   (struct range){MAX(source.start, call->released[0].start),
					  MIN(source.end, call->released[0].end)},
			   &left);
}

/* UFFDIO_MOVE wakes the threads that wait for its pages, so they can release them before it
 * returns. */
static bool shows_arrived(const struct thread *thread, const struct event *event,
			  const struct call *move)
{
	return move->name == CALL_UFFDIO_MOVE && event->type == EVENT_RETURN &&
	       thread->credit[KIND_ANON].pages < 0 &&
	       ranges_overlap(thread->call.released[0], range_at(move->args[2], move->args[1]));
}

struct thread *find_overtaken_move(const struct thread *thread, const struct event *event)
{
	GPtrArray *busy = thread->space->busy_threads;

	for (guint i = 0; i < busy->len; i++) {
		struct thread *other = busy->pdata[i];

		if (other != thread && is_moving(&other->call) && !other->call.blocked &&
		    (shows_moved(thread, event, other->call.range) ||
		     shows_arrived(thread, event, &other->call)))
			return other;
	}
	return NULL;
}

bool is_contested(const struct space *space, const struct thread *thread, struct range range,
		  bool moving)
{
	for (guint i = 0; i < space->busy_threads->len; i++) {
		const struct thread *other = space->busy_threads->pdata[i];
		const struct call *call = &other->call;

		if (other != thread && (!moving || is_moving(call)) &&
		    (ranges_overlap(call->range, range) ||
		     ranges_overlap(call->released[0], range)))
			return true;
	}
	return false;
}
