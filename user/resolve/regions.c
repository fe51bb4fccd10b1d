/* Keeping a space's regions as its scans show them. */
#include "resolve/handlers.h"

/* For a stack without a limit. */
#define MAX_STACK_STEP (UINT64_C(1) << 32)

char *region_event_path(const struct region_event *event)
{
	const char *names = (const char *)(event + 1);
	GString *path = g_string_new(NULL);

	for (const char *name = names; name < names + event->path_size; name += strlen(name) + 1) {
		g_string_prepend(path, name);
		g_string_prepend(path, event->mapping & MAPPING_ANON_INODE ? "anon_inode:" : "/");
	}
	return g_string_free(path, FALSE);
}

static bool is_deleted(const struct region_event *event)
{
	return (event->mapping & (MAPPING_DELETED | MAPPING_PATHLESS)) &&
	       !(event->mapping & MAPPING_ANON_INODE);
}

static uint32_t file_of(struct resolver *resolver, const struct region_event *event)
{
	g_autofree char *path = region_event_path(event);
	g_autofree char *shown = g_strconcat(path, is_deleted(event) ? " (deleted)" : "", NULL);

	return resolver->sink.file(resolver->sink.context,
				   &(struct trace_file){.path = shown,
							.major = event->major,
							.minor = event->minor,
							.inode = event->inode});
}

static uint32_t label_of(struct resolver *resolver, const struct region_event *event)
{
	g_autofree char *label = NULL;

	if (!(event->mapping & MAPPING_USER_LABEL))
		return event->label[0] ? intern(resolver, event->label) : 0;
	label = g_strdup_printf("[anon:%s]", event->label);
	return intern(resolver, label);
}

static uint32_t flags_of(const struct region_event *event)
{
	static const struct {
		uint64_t vm_flags;
		uint32_t mapping, flag;
	} sources[] = {
		{VM_READ, 0, REGION_READ},
		{VM_WRITE, 0, REGION_WRITE},
		{VM_EXEC, 0, REGION_EXEC},
		{VM_MAYSHARE, 0, REGION_SHARED},
		{VM_GROWSDOWN, 0, REGION_GROWS_DOWN},
		{VM_HUGETLB | VM_PFNMAP, 0, REGION_UNCOUNTED},
		{VM_NORESERVE, 0, REGION_NO_RESERVE},
		{VM_ACCOUNT, 0, REGION_ACCOUNTED},
		{VM_HUGEPAGE, 0, REGION_HUGE_PAGES},
		{VM_NOHUGEPAGE, 0, REGION_SMALL_PAGES},
		{0, MAPPING_STACK, REGION_STACK},
		{0, MAPPING_HEAP, REGION_HEAP},
		{0, MAPPING_SHMEM, REGION_SHMEM},
	};
	uint32_t flags = is_deleted(event) ? REGION_DELETED : 0;

	for (size_t i = 0; i < G_N_ELEMENTS(sources); i++)
		if ((event->vm_flags & sources[i].vm_flags) ||
		    (event->mapping & sources[i].mapping))
			flags |= sources[i].flag;
	return flags;
}

static void emit_region(struct space *space, enum change_type type, const struct region *region)
{
	space_emit(space, &(struct change){.type = type,
					   .stack = region->stack,
					   .tid = region->tid,
					   .start = region->start,
					   .end = region->end,
					   .region = {.offset = region->offset,
						      .flags = region->flags,
						      .file = region->file,
						      .label = region->label}});
}

void map_region(struct space *space, struct region region)
{
	emit_region(space, CHANGE_MAP, &region);
	/* The trace keeps who mapped it. Without that, like neighbours join here. */
	region.stack = 0;
	region.tid = 0;
	region.time = space->epoch;
	region_map_put(space->regions, &region);
}

static bool is_mapped(const struct space *space, struct range range)
{
	const struct region *next = region_map_next(space->regions, range.start);

	return next && ranges_overlap(range, (struct range){next->start, next->end});
}

void unmap_range(struct space *space, struct range range, struct actor actor)
{
	if (!is_mapped(space, range))
		return;
	region_map_remove(space->regions, range.start, range.end);
	emit_region(space, CHANGE_UNMAP,
		    &(struct region){.start = range.start,
				     .end = range.end,
				     .stack = actor.stack,
				     .tid = actor.tid});
}

void grow_stack(struct thread *thread, uint64_t address)
{
	struct space *space = thread->space;
	const struct region *above = region_map_next(space->regions, address);

	if (!above || !(above->flags & REGION_GROWS_DOWN) ||
	    above->start - address > MIN(space->stack_limit, MAX_STACK_STEP))
		return;
	map_region(space, (struct region){.start = page_down(address),
					  .end = above->start,
					  .flags = above->flags,
					  .stack = thread->stack,
					  .tid = thread->tid});
}

static struct actor scan_actor(const struct space *space, const struct thread *thread,
			       const struct event *head)
{
	if (head->cause == SCAN_CALL && thread && thread->call.name != CALL_NONE)
		return thread_actor(thread);
	return (struct actor){.stack = space->unknown_owner};
}

/* A scan of the whole space leaves a range to the call that is at work there. */
static bool puts_off(struct space *space, const struct event *head, struct range range)
{
	bool contested = head->cause >= SCAN_LISTING && is_contested(space, NULL, range, false);

	space->audit.put_off |= contested && head->cause == SCAN_AUDIT;
	return contested;
}

/* A file keeps its place in the ledger when it is renamed or deleted. */
static bool is_same_mapping(const struct region *known, const struct region *seen)
{
	if (!known->file || !seen->file)
		return known->file == seen->file;
	return known->offset - known->start == seen->offset - seen->start;
}

void handle_region(struct space *space, struct thread *thread, const struct region_event *event)
{
	struct actor actor = scan_actor(space, thread, &event->head);
	struct region part = {
		.end = event->start,
		.flags = flags_of(event),
		.file = event->mapping & MAPPING_FILE ? file_of(space->resolver, event) : 0,
		.label = label_of(space->resolver, event),
		.stack = actor.stack,
		.tid = actor.tid};
	/* After a loss, another file may have taken a known one's place. */
	bool trusts_files = space->unknown_owner != STACK_LOST;

	while (part.end < event->end) {
		const struct region *known = region_map_next(space->regions, part.end);
		bool is_known = known && known->start <= part.end;

		part.start = part.end;
		part.end =
			!known ? event->end : MIN(event->end, is_known ? known->end : known->start);
		part.offset = part.file ? event->offset + part.start - event->start : 0;
		is_known = is_known && is_same_mapping(known, &part) &&
			   (trusts_files || known->file == part.file);
		if ((is_known && known->flags == part.flags && known->label == part.label) ||
		    puts_off(space, &event->head, (struct range){part.start, part.end}))
			continue;
		if (is_known) {
			region_map_alter(space->regions, part.start, part.end, part.flags,
					 part.label);
			emit_region(space, CHANGE_ALTER, &part);
		} else {
			map_region(space, part);
		}
	}
}

void handle_gap(struct space *space, struct thread *thread, const struct range_event *event)
{
	struct range range = {event->start, event->end};
	bool in_call = event->head.cause == SCAN_CALL;
	struct page_run run;

	if (!is_mapped(space, range) && !page_map_next(space->pages, range.start, range.end, &run))
		return;
	if (puts_off(space, &event->head, range) || is_contested(space, thread, range, true))
		return;
	account_emptied(space, range, in_call ? thread : NULL,
			event->head.cause == SCAN_AUDIT ? PAGES_AUDITED : 0);
	unmap_range(space, range, scan_actor(space, thread, &event->head));
}
