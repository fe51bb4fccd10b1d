/* The lives of spaces, processes and threads. */
#include <sys/wait.h>

#include "resolve/handlers.h"
#include "trace/secrets.h"

struct space *find_space(const struct resolver *resolver, uint32_t number)
{
	return g_hash_table_lookup(resolver->spaces, GUINT_TO_POINTER(number));
}

static struct process *find_process(const struct resolver *resolver, uint32_t pid)
{
	return g_hash_table_lookup(resolver->processes, GUINT_TO_POINTER(pid));
}

static void end_thread(struct thread *thread)
{
	struct resolver *resolver = thread->space->resolver;

	abandon_call(thread);
	g_ptr_array_remove_fast(thread->space->threads, thread);
	if (resolver->last_thread == thread)
		resolver->last_thread = NULL;
	g_hash_table_remove(resolver->threads, GUINT_TO_POINTER(thread->tid));
}

/* Creates the thread if its start was lost. */
struct thread *find_thread(struct space *space, uint32_t tid)
{
	struct resolver *resolver = space->resolver;
	struct thread *thread = resolver->last_thread;

	if (!tid)
		return NULL;
	if (!thread || thread->tid != tid)
		thread = g_hash_table_lookup(resolver->threads, GUINT_TO_POINTER(tid));
	if (thread && thread->space != space) {
		end_thread(thread);
		thread = NULL;
	}
	if (!thread) {
		thread = g_new0(struct thread, 1);
		thread->tid = tid;
		thread->space = space;
		thread->process = space->processes->pdata[0];
		g_ptr_array_add(space->threads, thread);
		g_hash_table_insert(resolver->threads, GUINT_TO_POINTER(tid), thread);
	}
	resolver->last_thread = thread;
	return thread;
}

/* The kernel's counts come next, so the pages that are copied here start as slack against them. */
static void inherit(struct space *space, struct space *parent)
{
	stop_waiting(parent, UINT64_MAX);
	seal_claims(parent);
	parent->fork_epoch = next_epoch(parent);
	space->epoch = space->fork_epoch = parent->epoch;
	space->regions = region_map_clone(parent->regions);
	space->pages = page_map_clone(parent->pages);
	space->unknown_owner = parent->unknown_owner;
	space->audit.wants_whole = parent->audit.wants_whole;
	for (int kind = 0; kind < KIND_COUNT; kind++) {
		space->placed[kind] = parent->placed[kind];
		space->slack[kind].pages = -parent->placed[kind];
	}
}

static uint32_t first_owner(enum process_cause cause)
{
	if (cause == PROCESS_EXEC)
		return STACK_EXEC;
	return cause == PROCESS_ATTACH ? STACK_BEFORE_TRACING : STACK_LOST;
}

static struct space *create_space(struct resolver *resolver, const struct process_event *event)
{
	struct space *space = g_new0(struct space, 1);
	struct space *parent = find_space(resolver, event->parent_space);

	*space = (struct space){.resolver = resolver,
				.number = event->head.space,
				.id = ++resolver->last_space,
				.mm = event->mm,
				.stack_limit = event->stack_limit,
				.processes = g_ptr_array_new(),
				.threads = g_ptr_array_new(),
				.busy_threads = g_ptr_array_new()};
	if (parent) {
		inherit(space, parent);
	} else {
		space->regions = region_map_create();
		space->pages = page_map_create();
		space->unknown_owner = first_owner(event->head.cause);
		space->audit.wants_whole = event->head.cause != PROCESS_EXEC;
	}
	g_hash_table_insert(resolver->spaces, GUINT_TO_POINTER(space->number), space);
	stir(space);
	space_emit(space, &(struct change){.type = CHANGE_SPACE_START,
					   .birth = {.parent = parent ? parent->id : 0,
						     .code_bytes = event->code_bytes,
						     .stack_limit = event->stack_limit}});
	if (parent)
		inherit_gains(space, parent);
	if (!parent && resolver->vsyscall.end && !(event->head.flags & PROCESS_32_BIT)) {
		resolver->vsyscall.stack = space->unknown_owner;
		map_region(space, resolver->vsyscall);
	}
	return space;
}

void free_space(struct space *space)
{
	free_claims(space);
	g_queue_clear_full(&space->waiting, g_free);
	for (guint i = 0; i < space->threads->len; i++)
		page_map_destroy(((struct thread *)space->threads->pdata[i])->call.raced);
	region_map_destroy(space->regions);
	page_map_destroy(space->pages);
	g_ptr_array_unref(space->processes);
	g_ptr_array_unref(space->threads);
	g_ptr_array_unref(space->busy_threads);
	g_free(space);
}

void announce_unborn(struct space *space)
{
	if (!space->unborn)
		return;
	/* Not all that its parent had claims to was copied. */
	for (enum page_kind kind = 0; kind < KIND_COUNT; kind++)
		retire_gains(space, kind, (struct range){0}, -space->slack[kind].pages);
	/* A flush may have shown the slack before the kernel's counts came. */
	show_balances(space);
	space_emit(space, &g_steal_pointer(&space->unborn)->start);
	stir(space);
}

/* Brings the space up to date for the process's last instant in it. */
static void prepare_to_leave(struct process *process)
{
	struct space *space = process->space;

	announce_unborn(space);
	stop_waiting(space, UINT64_MAX);
	for (guint i = space->threads->len; i-- > 0;) {
		struct thread *thread = space->threads->pdata[i];

		if (thread->process == process)
			end_thread(thread);
	}
	show_balances(space);
}

static void leave_space(struct space *space, struct process *process)
{
	struct resolver *resolver = space->resolver;

	g_ptr_array_remove(space->processes, process);
	if (space->processes->len)
		return;
	space_emit(space, &(struct change){.type = CHANGE_SPACE_END});
	resolver->sink.space_ended(resolver->sink.context, space->number);
	g_hash_table_remove(resolver->restless, space);
	g_hash_table_remove(resolver->spaces, GUINT_TO_POINTER(space->number));
}

void end_process(struct resolver *resolver, struct process *process, int32_t status)
{
	prepare_to_leave(process);
	if (status != EXIT_UNKNOWN && WIFSIGNALED(status) &&
	    WTERMSIG(status) == process->crash.crash.signal)
		space_emit(process->space, &process->crash);
	journal_add(resolver->journal, &(struct change){.type = CHANGE_PROCESS_EXIT,
							.process = process->id,
							.exit.status = status});
	leave_space(process->space, process);
	g_hash_table_remove(resolver->processes, GUINT_TO_POINTER(process->pid));
}

static uint32_t command_of(struct resolver *resolver, const struct process_event *event,
			   const struct process *parent)
{
	enum process_cause cause = event->head.cause;
	g_autofree char *command = NULL;

	if (parent && (cause == PROCESS_FORK || cause == PROCESS_JOIN))
		return parent->start.identity.command;
	if (cause != PROCESS_EXEC)
		return resolver->sink.command(resolver->sink.context, event->pid);
	command = secrets_mask_cmdline(event->command, sizeof(event->command));
	return intern(resolver, command);
}

static void enter_space(struct process *process, struct space *space,
			const struct process_event *event, enum change_type type)
{
	struct resolver *resolver = space->resolver;
	const struct process *parent = find_process(resolver, event->parent_pid);

	process->space = space;
	process->known_since = event->head.time;
	process->crash = (struct change){0};
	process->start =
		(struct change){.type = type,
				.process = process->id,
				.identity = {.pid = process->pid,
					     .parent = parent ? parent->id : 0,
					     .comm = intern(resolver, event->comm),
					     .command = command_of(resolver, event, parent),
					     .cgroup = resolver->sink.cgroup(resolver->sink.context,
									     event->cgroup)}};
	g_ptr_array_add(space->processes, process);
	if (event->head.cause == PROCESS_FORK)
		space->unborn = process;
	else
		space_emit(space, &process->start);
}

static void start_process(struct resolver *resolver, const struct process_event *event)
{
	struct process *process = find_process(resolver, event->pid);
	struct space *space = find_space(resolver, event->head.space);
	bool joins = event->head.cause == PROCESS_JOIN;

	if (joins && (!space || (process && process->space == space)))
		return;
	if (process && (joins || event->head.cause == PROCESS_FORK)) {
		/* Its number is in use again, so its exit was lost. */
		end_process(resolver, process, EXIT_UNKNOWN);
		process = NULL;
	}
	if (process) {
		struct space *old = process->space;

		prepare_to_leave(process);
		enter_space(process, create_space(resolver, event), event, CHANGE_PROCESS_EXEC);
		leave_space(old, process);
		return;
	}
	process = g_new0(struct process, 1);
	process->id = ++resolver->last_process;
	process->pid = event->pid;
	enter_space(process, joins ? space : create_space(resolver, event), event,
		    CHANGE_PROCESS_START);
	g_hash_table_insert(resolver->processes, GUINT_TO_POINTER(process->pid), process);
}

static void emit_rename(struct process *process)
{
	struct change change = process->start;

	announce_unborn(process->space);
	change.type = CHANGE_PROCESS_RENAME;
	change.space = 0;
	journal_add(process->space->resolver->journal, &change);
}

void handle_process(struct resolver *resolver, const struct process_event *event)
{
	struct process *process = find_process(resolver, event->pid);
	enum process_cause cause = event->head.cause;

	if (event->head.space) {
		start_process(resolver, event);
	} else if (!process) {
		return;
	} else if (cause == PROCESS_MOVE) {
		process->start.identity.cgroup =
			resolver->sink.cgroup(resolver->sink.context, event->cgroup);
		emit_rename(process);
	} else if (cause == PROCESS_OOM) {
		show_all_balances(resolver);
		journal_add(resolver->journal,
			    &(struct change){.type = CHANGE_OOM, .process = process->id});
	} else {
		end_process(resolver, process,
			    cause == PROCESS_EXIT ? event->status : EXIT_UNKNOWN);
	}
}

void handle_thread(struct space *space, const struct thread_event *event, uint32_t stack)
{
	struct process *process = find_process(space->resolver, event->pid);
	struct thread *thread = find_thread(space, event->thread);
	uint32_t name;

	if (!thread)
		return;
	if (event->head.cause == THREAD_EXIT) {
		end_thread(thread);
		return;
	}
	if (process && process->space == space)
		thread->process = process;
	g_strlcpy(thread->comm, event->comm, sizeof(thread->comm));
	name = intern(space->resolver, event->comm);
	space_emit(space, &(struct change){
				  .type = CHANGE_THREAD,
				  .process = thread->process->id,
				  .tid = thread->tid,
				  .stack = stack,
				  .thread = {.name = name, .stack_address = event->stack_address}});
	if (event->head.cause == THREAD_RENAME && thread->tid == thread->process->pid) {
		thread->process->start.identity.comm = name;
		emit_rename(thread->process);
	}
}

void handle_signal(struct thread *thread, const struct signal_event *event, uint32_t stack)
{
	thread->process->crash = (struct change){.type = CHANGE_CRASH,
						 .process = thread->process->id,
						 .tid = thread->tid,
						 .stack = stack,
						 .crash = {.signal = event->signal,
							   .code = event->code,
							   .address = event->address,
							   .stack_pointer = event->stack_pointer}};
}

void resolver_take_census(struct resolver *resolver, GHashTable *pids, uint64_t began)
{
	g_autoptr(GList) processes = g_hash_table_get_values(resolver->processes);

	for (GList *link = processes; link; link = link->next) {
		struct process *process = link->data;

		if (process->known_since < began &&
		    !g_hash_table_contains(pids, GUINT_TO_POINTER(process->pid)))
			end_process(resolver, process, EXIT_UNKNOWN);
	}
}
