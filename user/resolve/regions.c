/* Keeping a space's regions as its scans show them. */
#include "containers/id_table.h"
#include "resolve/handlers.h"

/* For a stack without a limit. */
#define MAX_STACK_STEP (UINT64_C(1) << 32)
#define MIN_CONTENTS_LIMIT 65536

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

/* The loader maps a library whole, and then part by part. */
static void note_sampler_file(struct tracked_space *space, const struct region_event *event)
{
	struct resolver *resolver = space->resolver;
	struct va_range *file = &space->sampler.file;

	if (!event->path_size || strcmp((const char *)(event + 1), SAMPLER_FILE) != 0)
		return;
	if (!resolver->sampler_stack)
		resolver->sampler_stack = resolver->sink.sampler(resolver->sink.context);
	if (!file->end)
		file->start = file->end = event->start;
	if (event->start == file->end)
		file->end = event->end;
}

static uint32_t region_file_id(struct resolver *resolver, const struct region_event *event)
{
	g_autofree char *path = region_event_path(event);
	g_autofree char *full_path = g_strconcat(path, is_deleted(event) ? " (deleted)" : "", NULL);

	return resolver->sink.file(resolver->sink.context,
				   &(struct trace_file){.path = full_path,
							.major = event->major,
							.minor = event->minor,
							.inode = event->inode});
}

static gboolean is_unmapped(void *address G_GNUC_UNUSED, void *number, void *mapped)
{
	return !g_hash_table_contains(mapped, number);
}

static void forget_unmapped_contents(struct resolver *resolver)
{
	g_autoptr(GHashTable) mapped = id_table_create(NULL);
	struct tracked_space *space;
	GHashTableIter each;

	g_hash_table_iter_init(&each, resolver->spaces);
	while (g_hash_table_iter_next(&each, NULL, (void **)&space))
		for (const struct region *region = region_map_next(space->state->regions, 0);
		     region; region = region_map_next(space->state->regions, region->end))
			g_hash_table_add(mapped, id_key(region->contents));
	g_hash_table_foreach_remove(resolver->contents, is_unmapped, mapped);
	resolver->contents_limit = 2 * g_hash_table_size(resolver->contents);
}

/*
 * A device and an inode number would not do: System V segments, subvolumes and overlays each number
 * their own. The kernel's address stays out of the trace.
 */
static uint32_t contents_of(struct resolver *resolver, const struct region_event *event)
{
	uint32_t number = GPOINTER_TO_UINT(id_table_get(resolver->contents, event->contents));

	if (number || !event->contents)
		return number;
	if (g_hash_table_size(resolver->contents) >
	    MAX(resolver->contents_limit, MIN_CONTENTS_LIMIT))
		forget_unmapped_contents(resolver);
	number = ++resolver->last_contents;
	g_hash_table_insert(resolver->contents, id_key(event->contents), GUINT_TO_POINTER(number));
	return number;
}

static uint32_t label_of(struct resolver *resolver, const struct region_event *event)
{
	g_autofree char *label = NULL;

	if (!(event->mapping & MAPPING_USER_LABEL))
		return event->label[0] ? string_id(resolver, event->label) : 0;
	label = g_strdup_printf("[anon:%s]", event->label);
	return string_id(resolver, label);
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
		{VM_MERGEABLE, 0, REGION_MERGEABLE},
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

void emit_region(struct tracked_space *space, enum change_type type, const struct region *region)
{
	space_emit(space, &(struct change){.type = type,
					   .stack = region->stack,
					   .tid = region->tid,
					   .start = region->start,
					   .end = region->end,
					   .region = {.offset = region->offset,
						      .flags = region->flags,
						      .file = region->file,
						      .contents = region->contents,
						      .label = region->label}});
}

static bool overlaps_region(const struct tracked_space *space, struct va_range range)
{
	const struct region *next = region_map_next(space->state->regions, range.start);

	return next && ranges_overlap(range, (struct va_range){next->start, next->end});
}

void emit_unmap(struct tracked_space *space, struct va_range range, struct actor actor)
{
	if (range.start <= space->sampler.file.start && range.end >= space->sampler.file.end)
		space->sampler.file = (struct va_range){0};
	emit_freed_in_swap(space, range, KIND_COUNT, 0, actor);
	if (overlaps_region(space, range))
		emit_range(space, CHANGE_UNMAP, range, 0, actor);
}

void grow_stack(struct tracked_thread *thread, uint64_t address)
{
	struct tracked_space *space = thread->space;
	const struct region *above = region_map_next(space->state->regions, address);

	if (!above || !(above->flags & REGION_GROWS_DOWN) ||
	    above->start - address > MIN(space->state->stack_limit, MAX_STACK_STEP))
		return;
	emit_region(space, CHANGE_MAP,
		    &(struct region){.start = page_down(address),
				     .end = above->start,
				     .flags = above->flags,
				     .stack = thread->stack,
				     .tid = thread->tid});
}

static struct actor scan_actor(const struct tracked_space *space,
			       const struct tracked_thread *thread, const struct event *head)
{
	if (head->cause == SCAN_CALL && thread && thread->call.name != CALL_NONE)
		return thread_actor(thread);
	return (struct actor){.stack = space->unknown_owner};
}

/* A scan of the whole space leaves a range to the call that is at work there. */
static bool skip_if_contested(struct tracked_space *space, const struct event *head,
			      struct va_range range)
{
	bool contested = head->cause >= SCAN_LISTING && is_contested(space, NULL, range, false);

	space->audit.skipped |= contested && head->cause == SCAN_AUDIT;
	return contested;
}

/* A mapping stays the same when its file is renamed or deleted. */
static bool is_same_mapping(const struct region *known, const struct region *seen)
{
	if (!known->file || !seen->file)
		return known->file == seen->file;
	return known->contents == seen->contents &&
	       known->offset - known->start == seen->offset - seen->start;
}

/* Where the neighbours end that differ from a region only in who mapped them, or `limit`. */
static uint64_t mapping_end(const struct tracked_space *space, const struct region *region,
			    uint64_t limit)
{
	const struct region *next;

	while (region->end < limit &&
	       (next = region_map_find(space->state->regions, region->end)) &&
	       region_continues(region, next))
		region = next;
	return MIN(region->end, limit);
}

void handle_region(struct tracked_space *space, struct tracked_thread *thread,
		   const struct region_event *event)
{
	if (event->mapping & MAPPING_ORIGIN)
		return;

	struct actor actor = scan_actor(space, thread, &event->head);
	struct region part = {
		.end = event->start,
		.flags = flags_of(event),
		.file = event->mapping & MAPPING_FILE ? region_file_id(space->resolver, event) : 0,
		.contents = contents_of(space->resolver, event),
		.label = label_of(space->resolver, event),
		.stack = actor.stack,
		.tid = actor.tid};
	/* After a loss, another file may have taken a known one's place. */
	bool trusts_files = space->unknown_owner != STACK_LOST;

	note_sampler_file(space, event);
	while (part.end < event->end) {
		const struct region *known = region_map_next(space->state->regions, part.end);
		bool is_known = known && known->start <= part.end;

		part.start = part.end;
		part.end = is_known ? mapping_end(space, known, event->end)
				    : MIN(event->end, known ? known->start : UINT64_MAX);
		part.offset = part.file ? event->offset + part.start - event->start : 0;
		is_known = is_known && is_same_mapping(known, &part) &&
			   (trusts_files || known->file == part.file);
		if ((is_known && known->flags == part.flags && known->label == part.label) ||
		    skip_if_contested(space, &event->head, (struct va_range){part.start, part.end}))
			continue;
		emit_region(space, is_known ? CHANGE_ALTER : CHANGE_MAP, &part);
	}
}

void handle_gap(struct tracked_space *space, struct tracked_thread *thread,
		const struct range_event *event)
{
	struct va_range range = {event->start, event->end};
	bool in_call = event->head.cause == SCAN_CALL;
	struct holding run;

	if (!overlaps_region(space, range) &&
	    !space_next_resident(space->state, range.start, range.end, &run))
		return;
	if (skip_if_contested(space, &event->head, range) ||
	    is_contested(space, thread, range, true))
		return;
	reconcile_emptied(space, range, in_call ? thread : NULL,
			  event->head.cause == SCAN_AUDIT ? PAGES_AUDITED : 0);
	emit_unmap(space, range, scan_actor(space, thread, &event->head));
}
