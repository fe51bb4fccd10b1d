#include "resolve/handlers.h"

/* How long the rest of a fault, or an overtaken mremap's return, is waited for. */
#define PATIENCE (20 * NS_PER_MS)
#define RETURN_PATIENCE (500 * NS_PER_MS)

struct resolver *resolver_create(const struct resolver_sink *sink, const struct region *vsyscall)
{
	struct resolver *resolver = g_new0(struct resolver, 1);

	resolver->sink = *sink;
	resolver->journal = journal_create(&resolver->sink);
	resolver->spaces = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)free_space);
	resolver->processes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	resolver->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	resolver->restless = g_hash_table_new(NULL, NULL);
	if (vsyscall)
		resolver->vsyscall = *vsyscall;
	return resolver;
}

void resolver_destroy(struct resolver *resolver)
{
	if (!resolver)
		return;
	g_hash_table_unref(resolver->restless);
	g_hash_table_unref(resolver->spaces);
	g_hash_table_unref(resolver->threads);
	g_hash_table_unref(resolver->processes);
	journal_destroy(resolver->journal);
	g_free(resolver);
}

void show_all_balances(struct resolver *resolver)
{
	struct space *space;
	GHashTableIter each;

	g_hash_table_iter_init(&each, resolver->restless);
	while (g_hash_table_iter_next(&each, (void **)&space, NULL))
		show_balances(space);
}

/* `thread` is NULL for the shell. */
static void handle_mark(struct resolver *resolver, const struct thread *thread,
			const struct mark_event *event)
{
	show_all_balances(resolver);
	journal_add(resolver->journal,
		    &(struct change){.type = CHANGE_MARK,
				     .process = thread ? thread->process->id : 0,
				     .tid = thread ? thread->tid : 0,
				     .mark.name = intern(resolver, event->name[0] ? event->name
										  : "unnamed")});
}

static void handle_scan_end(struct space *space, struct thread *thread,
			    const struct range_event *event)
{
	bool whole = !(event->head.flags & SCAN_CUT);

	if (event->head.cause == SCAN_AUDIT) {
		handle_audit_end(space, event);
		return;
	}
	if (event->head.cause == SCAN_EXEC)
		set_unknown_owner(space, whole ? STACK_UNATTRIBUTED : STACK_LOST);
	space->audit.regions_differ |= !whole;
	if (!whole || event->head.cause != SCAN_CALL)
		stir(space);
	if (event->head.cause == SCAN_CALL && thread)
		finish_call(thread, whole);
	announce_unborn(space);
}

static void dispatch_to_thread(struct thread *thread, const struct event *event, uint32_t stack)
{
	announce_unborn(thread->space);
	thread->fault.end = thread->fault.start;
	if (event->type == EVENT_FAULT)
		handle_fault(thread, (const void *)event, stack);
	else if (event->type == EVENT_CALL)
		handle_call(thread, (const void *)event, stack);
	else if (event->type == EVENT_RETURN)
		handle_return(thread, (const void *)event);
	else if (event->type == EVENT_SIGNAL)
		handle_signal(thread, (const void *)event, stack);
	else if (event->type == EVENT_MARK)
		handle_mark(thread->space->resolver, thread, (const void *)event);
}

/* An io_uring thread has no user stack. Its name, less the PID at its end, says what it is. */
static uint32_t worker_stack(const struct thread *thread)
{
	const struct resolver_sink *sink = &thread->space->resolver->sink;
	char name[COMM_BYTES], *pid;

	memcpy(name, thread->comm, sizeof(name));
	pid = strrchr(name, '-');
	if (pid && g_ascii_isdigit(pid[1]))
		*pid = '\0';
	return sink->actor(sink->context, name);
}

void dispatch(struct space *space, const struct event *event, uint32_t stack)
{
	struct thread *thread = find_thread(space, event->tid);

	if (thread && stack == STACK_KERNEL)
		stack = worker_stack(thread);
	switch (event->type) {
	case EVENT_COUNT:
		handle_count(space, thread, (const void *)event, stack);
		break;
	case EVENT_UNSENT:
		handle_withheld(space, (const void *)event);
		break;
	case EVENT_RECOUNT:
		handle_recount(space, (const void *)event);
		break;
	case EVENT_REGION:
		handle_region(space, thread, (const void *)event);
		break;
	case EVENT_GAP:
		handle_gap(space, thread, (const void *)event);
		break;
	case EVENT_PAGES:
		handle_pages(space, thread, (const void *)event);
		break;
	case EVENT_SCAN_END:
		handle_scan_end(space, thread, (const void *)event);
		break;
	case EVENT_THREAD:
		announce_unborn(space);
		handle_thread(space, (const void *)event, stack);
		break;
	default:
		if (thread)
			dispatch_to_thread(thread, event, stack);
	}
}

void resolver_feed(struct resolver *resolver, const struct event *event, size_t size,
		   uint32_t stack)
{
	struct thread *last = resolver->last_thread;
	struct space *space;

	journal_advance(resolver->journal, event->time);
	if (event->type == EVENT_PROCESS) {
		handle_process(resolver, (const void *)event);
	} else if (event->type == EVENT_MARK && !event->space) {
		handle_mark(resolver, NULL, (const void *)event);
	} else {
		space = last && last->space->number == event->space
				? last->space
				: find_space(resolver, event->space);
		if (space)
			handle_in_order(space, event, size, stack);
	}
}

void resolver_note(struct resolver *resolver, const struct change *change, uint64_t now)
{
	journal_advance(resolver->journal, now);
	show_all_balances(resolver);
	journal_add(resolver->journal, change);
}

/* Returns whether the space has come to rest. */
static gboolean tend_space(void *key, void *value, void *unused)
{
	struct space *space = key;
	uint64_t now = space_now(space);

	(void)value;
	(void)unused;
	stop_waiting(space, now - MIN(now, RETURN_PATIENCE));
	for (guint i = space->busy_threads->len; i-- > 0;) {
		struct thread *thread = space->busy_threads->pdata[i];

		if (thread->fault_time + PATIENCE < now)
			close_fault(thread);
	}
	show_balances(space);
	space->audit.queued = needs_audit(space) || space->busy_threads->len || space->awaited;
	return !space->audit.queued;
}

void resolver_flush(struct resolver *resolver, uint64_t now)
{
	journal_advance(resolver->journal, now);
	g_hash_table_foreach_remove(resolver->restless, tend_space, NULL);
	journal_flush(resolver->journal, false);
}

void resolver_finish(struct resolver *resolver, uint64_t now)
{
	struct space *space;
	GHashTableIter each;

	g_hash_table_iter_init(&each, resolver->restless);
	while (g_hash_table_iter_next(&each, (void **)&space, NULL))
		stop_waiting(space, UINT64_MAX);
	resolver_note(resolver, &(struct change){.type = CHANGE_TICK}, now);
	journal_flush(resolver->journal, true);
}

uint32_t resolver_process_count(const struct resolver *resolver)
{
	return g_hash_table_size(resolver->processes);
}

uint64_t resolver_resident_bytes(const struct resolver *resolver)
{
	struct space *space;
	GHashTableIter each;
	int64_t pages = 0;

	g_hash_table_iter_init(&each, resolver->spaces);
	while (g_hash_table_iter_next(&each, NULL, (void **)&space))
		pages += resident_pages(space);
	return MAX(pages, 0) * PAGE_BYTES;
}
