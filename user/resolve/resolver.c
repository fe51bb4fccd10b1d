#include "containers/id_table.h"
#include "resolve/handlers.h"

/* How long the rest of a fault, or an overtaken mremap's return, is waited for. */
#define FAULT_TIMEOUT (20 * NS_PER_MS)
#define RETURN_TIMEOUT (500 * NS_PER_MS)

static void free_process(void *data)
{
	struct tracked_process *process = data;

	g_free(process->command);
	g_free(process->title);
	g_free(process);
}

struct resolver *resolver_create(const struct resolver_sink *sink, const struct region *vsyscall)
{
	struct resolver *resolver = g_new0(struct resolver, 1);

	resolver->sink = *sink;
	resolver->ledger = ledger_create();
	resolver->queue.sink = &resolver->sink;
	resolver->spaces = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)free_space);
	resolver->processes = g_hash_table_new_full(NULL, NULL, NULL, free_process);
	resolver->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	resolver->to_check = g_hash_table_new(NULL, NULL);
	resolver->to_list = g_hash_table_new(NULL, NULL);
	resolver->doubted = g_hash_table_new(NULL, NULL);
	resolver->contents = id_table_create(NULL);
	if (vsyscall)
		resolver->vsyscall = *vsyscall;
	return resolver;
}

void resolver_destroy(struct resolver *resolver)
{
	if (!resolver)
		return;
	g_hash_table_unref(resolver->to_check);
	g_hash_table_unref(resolver->to_list);
	g_hash_table_unref(resolver->spaces);
	survey_destroy(resolver->survey);
	g_hash_table_unref(resolver->doubted);
	g_hash_table_unref(resolver->contents);
	g_hash_table_unref(resolver->threads);
	g_hash_table_unref(resolver->processes);
	ledger_destroy(resolver->ledger);
	change_queue_clear(&resolver->queue);
	g_free(resolver);
}

/* `thread` is NULL for the shell. */
static void handle_mark(struct resolver *resolver, const struct tracked_thread *thread,
			const struct mark_event *event)
{
	struct change mark = {.type = CHANGE_MARK,
			      .process = thread ? thread->process->id : 0,
			      .tid = thread ? thread->tid : 0};

	mark.mark.name = string_id(resolver, event->name[0] ? event->name : "unnamed");
	resolver_note(resolver, &mark, event->head.time);
}

static void handle_scan_end(struct tracked_space *space, struct tracked_thread *thread,
			    const struct range_event *event)
{
	bool whole = !(event->head.flags & SCAN_CUT);

	note_scan_end(space, event);
	if (event->head.cause == SCAN_AUDIT) {
		handle_audit_end(space, event);
		return;
	}
	if (event->head.cause == SCAN_EXEC)
		set_unknown_owner(space, whole ? STACK_UNATTRIBUTED : STACK_LOST);
	space->audit.regions_differ |= !whole;
	if (!whole || event->head.cause != SCAN_CALL)
		check_later(space);
	if (event->head.cause == SCAN_CALL && thread)
		finish_call(thread, whole);
	emit_child_start(space);
}

static void dispatch_to_thread(struct tracked_thread *thread, const struct event *event,
			       uint32_t stack)
{
	emit_child_start(thread->space);
	thread->fault.end = thread->fault.start;
	if (event->type == EVENT_FAULT)
		handle_fault(thread, (const void *)event, stack);
	else if (event->type == EVENT_CALL)
		handle_call(thread, (const void *)event, stack);
	else if (event->type == EVENT_RETURN)
		handle_return(thread, (const void *)event);
	else if (event->type == EVENT_SAMPLE)
		handle_sample(thread, (const void *)event, stack);
	else if (event->type == EVENT_SIGNAL)
		handle_signal(thread, (const void *)event, stack);
	else if (event->type == EVENT_MARK)
		handle_mark(thread->space->resolver, thread, (const void *)event);
}

/* An io_uring thread has no user stack. Its name, less the PID at its end, says what it is. */
static uint32_t worker_stack(const struct tracked_thread *thread)
{
	const struct resolver_sink *sink = &thread->space->resolver->sink;
	char name[COMM_BYTES], *pid;

	memcpy(name, thread->comm, sizeof(name));
	pid = strrchr(name, '-');
	if (pid && g_ascii_isdigit(pid[1]))
		*pid = '\0';
	return sink->actor(sink->context, name);
}

void dispatch(struct tracked_space *space, const struct event *event, uint32_t stack)
{
	struct tracked_thread *thread = find_thread(space, event->tid);

	if (thread && stack == STACK_KERNEL)
		stack = worker_stack(thread);
	switch (event->type) {
	case EVENT_COUNT:
		handle_count(space, thread, (const void *)event, stack);
		break;
	case EVENT_UNSENT:
		handle_unsent(space, (const void *)event);
		break;
	case EVENT_RECOUNT:
		handle_recount(space, (const void *)event);
		if ((event->flags & RECOUNT_AFTER_LOSS) && space->has_relatives)
			doubt_sharing(space);
		break;
	case EVENT_NAMES:
		handle_names(space, (const void *)event);
		break;
	case EVENT_COPY:
		handle_copy(space, (const void *)event, stack);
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
		emit_child_start(space);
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
	struct tracked_thread *last = resolver->last_thread;
	struct tracked_space *space;

	change_queue_advance(&resolver->queue, event->time);
	if (event->type == EVENT_PROCESS) {
		handle_process(resolver, (const void *)event);
	} else if (event->type == EVENT_MARK && !event->space) {
		handle_mark(resolver, NULL, (const void *)event);
	} else {
		space = last && last->space->number == event->space
				? last->space
				: find_tracked_space(resolver, event->space);
		if (space)
			handle_in_order(space, event, size, stack);
	}
}

void resolver_note(struct resolver *resolver, const struct change *change, uint64_t now)
{
	struct tracked_space *space;
	GHashTableIter each;

	change_queue_advance(&resolver->queue, now);
	g_hash_table_iter_init(&each, resolver->to_check);
	while (g_hash_table_iter_next(&each, (void **)&space, NULL))
		emit_deferred(space);
	change_queue_add(&resolver->queue, change);
}

/* Returns whether the space needs no more checks. */
static gboolean check_space(void *key, void *value G_GNUC_UNUSED, void *unused G_GNUC_UNUSED)
{
	struct tracked_space *space = key;
	uint64_t now = space_now(space);

	stop_waiting(space, now - MIN(now, RETURN_TIMEOUT));
	for (struct tracked_thread *thread = space->busy, *next; thread; thread = next) {
		next = thread->next_busy;
		if (thread->fault_time + FAULT_TIMEOUT < now)
			close_fault(thread);
	}
	emit_deferred(space);
	space->audit.queued =
		needs_audit(space) || space->busy || space->awaited || space->swap.shmem_due;
	return !space->audit.queued;
}

void resolver_flush(struct resolver *resolver, uint64_t now)
{
	change_queue_advance(&resolver->queue, now);
	g_hash_table_foreach_remove(resolver->to_check, check_space, NULL);
	change_queue_flush(&resolver->queue, false);
}

void resolver_finish(struct resolver *resolver, uint64_t now)
{
	struct tracked_space *space;
	GHashTableIter each;

	g_hash_table_iter_init(&each, resolver->to_check);
	while (g_hash_table_iter_next(&each, (void **)&space, NULL))
		stop_waiting(space, UINT64_MAX);
	resolver_note(resolver, &(struct change){.type = CHANGE_TICK}, now);
	change_queue_flush(&resolver->queue, true);
}

GArray *resolver_process_sizes(const struct resolver *resolver)
{
	GArray *sizes = g_array_new(FALSE, FALSE, sizeof(struct process_size));
	const struct tracked_process *process;
	GHashTableIter each;

	g_hash_table_iter_init(&each, resolver->processes);
	while (g_hash_table_iter_next(&each, NULL, (void **)&process)) {
		const struct space *space = process->space->state;
		struct process_size size = {
			process->pid, process->id, space->id,
			totals_of_kind(&space->totals, KIND_ANON, MEASURE_SWAP)};

		if (process->space->processes->pdata[0] == process)
			g_array_append_val(sizes, size);
	}
	return sizes;
}

GArray *resolver_held_stacks(const struct resolver *resolver)
{
	GArray *stacks = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	const struct tracked_thread *thread;
	const struct tracked_process *process;
	GHashTableIter each;

	g_array_append_val(stacks, resolver->sampler_stack);
	g_hash_table_iter_init(&each, resolver->threads);
	while (g_hash_table_iter_next(&each, NULL, (void **)&thread))
		g_array_append_val(stacks, thread->stack);
	g_hash_table_iter_init(&each, resolver->processes);
	while (g_hash_table_iter_next(&each, NULL, (void **)&process))
		g_array_append_val(stacks, process->crash.stack);
	return stacks;
}

uint32_t resolver_process_count(const struct resolver *resolver)
{
	return g_hash_table_size(resolver->processes);
}

uint64_t resolver_resident_bytes(const struct resolver *resolver)
{
	struct tracked_space *space;
	GHashTableIter each;
	int64_t bytes = 0;

	g_hash_table_iter_init(&each, resolver->spaces);
	while (g_hash_table_iter_next(&each, NULL, (void **)&space))
		bytes += totals_rss(&space->state->totals);
	return MAX(bytes, 0);
}
