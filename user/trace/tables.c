/* The tables of processes, threads and events, which are built from the changes. */
#include <string.h>

#include "containers/id_table.h"
#include "trace/state.h"

#define MAX_ANCESTORS_SEARCHED 32

struct process_entry {
	struct trace_process process;
	struct trace_identity *identity; /* its latest */
	struct program_entry *program;
	GQueue *space; /* the processes in its space; NULL while it has none */
	GList link;
	GSList *allocations; /* its identities and programs */
	char pid_text[24];
};

void process_entry_destroy(void *entry)
{
	g_slist_free_full(((struct process_entry *)entry)->allocations, g_free);
	g_free(entry);
}

static void leave_space(struct trace *trace, struct process_entry *entry)
{
	if (!entry->space)
		return;
	entry->identity->last = trace->before;
	g_queue_unlink(g_steal_pointer(&entry->space), &entry->link);
}

static void enter_space(struct trace *trace, struct process_entry *entry, uint32_t space)
{
	entry->space = id_table_get(trace->spaces, space);
	if (!entry->space) {
		entry->space = g_new0(GQueue, 1);
		g_hash_table_insert(trace->spaces, id_key(space), entry->space);
	}
	g_queue_push_tail_link(entry->space, &entry->link);
}

static void end_space(struct trace *trace, uint32_t id)
{
	GQueue *space = id_table_get(trace->spaces, id);

	while (space && space->head)
		leave_space(trace, space->head->data);
	g_hash_table_remove(trace->spaces, id_key(id));
}

static const char *string_or(const struct trace *trace, uint32_t id, const char *earlier)
{
	return id ? trace_string(trace, id) : earlier;
}

static void unsettle(struct trace *trace, struct program_entry *program)
{
	if (!program->is_unsettled)
		g_ptr_array_add(trace->unsettled, program);
	program->is_unsettled = true;
}

static void enter_program(struct trace *trace, struct process_entry *entry,
			  const struct change *change)
{
	const struct process_entry *parent = (const struct process_entry *)entry->process.parent;
	bool is_forked = parent && change->type == CHANGE_PROCESS_START &&
			 (g_hash_table_remove(trace->forked_spaces, id_key(change->space)) ||
			  id_table_get(trace->spaces, change->space));

	entry->program = g_new(struct program_entry, 1);
	*entry->program = (struct program_entry){entry->identity, parent ? parent->identity : NULL,
						 .is_forked = is_forked};
	entry->allocations = g_slist_prepend(entry->allocations, entry->program);
	entry->identity->program = is_forked ? parent->program->first->program : "";
}

/* A new space's regions come in the order of their addresses, and libraries may lie lower. */
static void note_program(struct trace *trace, const struct change *change)
{
	const GQueue *space = id_table_get(trace->spaces, change->space);
	const struct process_entry *entry = space && space->head ? space->head->data : NULL;
	const char *path = trace_file(trace, change->region.file).path;

	if (!entry || *entry->program->first->program || !*path || g_str_has_suffix(path, ".so") ||
	    strstr(path, ".so."))
		return;
	entry->program->first->program = path;
	unsettle(trace, entry->program);
}

static void add_identity(struct trace *trace, struct process_entry *entry,
			 const struct change *change)
{
	struct trace_identity *earlier = entry->identity;
	struct trace_identity identity = {
		.process = &entry->process,
		.cause = change->type,
		.comm = trace_string(trace, change->identity.comm),
		.command =
			string_or(trace, change->identity.command, earlier ? earlier->command : ""),
		.cgroup = string_or(trace, change->identity.cgroup, earlier ? earlier->cgroup : ""),
		.first = trace->summary.last,
		.last = trace->summary.last,
	};

	entry->process.latest = entry->identity = g_memdup2(&identity, sizeof(identity));
	entry->allocations = g_slist_prepend(entry->allocations, entry->identity);
	if (earlier)
		earlier->next = entry->identity;
	else
		entry->process.first = entry->identity;
	if (change->type != CHANGE_PROCESS_RENAME)
		enter_program(trace, entry, change);
	unsettle(trace, entry->program);
}

static void start_process(struct trace *trace, const struct change *change)
{
	uint32_t pid = change->identity.pid;
	const struct process_entry *namesake = id_table_get(trace->latest_by_pid, pid);
	struct process_entry *entry = g_new0(struct process_entry, 1);

	entry->process = (struct trace_process){
		.id = change->process,
		.pid = pid,
		.ordinal = namesake ? namesake->process.ordinal + 1 : 1,
		.pid_text = entry->pid_text,
		.parent = trace_process(trace, change->identity.parent),
		.status = EXIT_UNKNOWN,
	};
	if (namesake)
		g_snprintf(entry->pid_text, sizeof(entry->pid_text), "%u#%u", pid,
			   entry->process.ordinal);
	else
		g_snprintf(entry->pid_text, sizeof(entry->pid_text), "%u", pid);
	entry->link.data = entry;
	g_ptr_array_add(trace->processes, entry);
	g_hash_table_insert(trace->by_id, id_key(change->process), entry);
	g_hash_table_insert(trace->latest_by_pid, id_key(pid), entry);
	add_identity(trace, entry, change);
	enter_space(trace, entry, change->space);
}

static void change_process(struct trace *trace, const struct change *change)
{
	struct process_entry *entry = id_table_get(trace->by_id, change->process);

	if (change->type == CHANGE_PROCESS_START && !entry && change->process)
		start_process(trace, change);
	if (!entry || entry->process.exited)
		return;
	if (change->type == CHANGE_PROCESS_EXEC) {
		leave_space(trace, entry);
		entry->process.title = NULL;
		add_identity(trace, entry, change);
		enter_space(trace, entry, change->space);
	} else if (change->type == CHANGE_PROCESS_RENAME && entry->space) {
		entry->identity->last = trace->before;
		add_identity(trace, entry, change);
	} else if (change->type == CHANGE_PROCESS_EXIT) {
		leave_space(trace, entry);
		entry->process.exited = true;
		entry->process.status = change->exit.status;
	} else if (change->type == CHANGE_TITLE) {
		const char *title = catalog_command(trace, change->title.text);

		entry->process.title = *title ? title : NULL;
	}
}

static uint64_t thread_key(uint32_t process, uint32_t tid)
{
	return (uint64_t)process << 32 | tid;
}

static void name_thread(struct trace *trace, const struct change *change)
{
	if (change->thread.name)
		g_hash_table_insert(trace->thread_names,
				    id_key(thread_key(change->process, change->tid)),
				    (void *)trace_string(trace, change->thread.name));
}

/* Stops where JSON and printf() still show it as it is. */
static void add_capped(uint64_t *sum, uint64_t amount)
{
	*sum += MIN(amount, INT64_MAX - *sum);
}

static void add_event(struct trace *trace, const struct change *change)
{
	struct process_entry *entry = id_table_get(trace->by_id, change->process);
	struct trace_event event = {trace->summary.last, entry ? entry->identity : NULL, *change,
				    false};

	if (change->type == CHANGE_LOSS) {
		add_capped(&trace->summary.lost_events, change->loss.events);
		add_capped(&trace->summary.lost_stacks, change->loss.stacks);
		add_capped(&trace->summary.received_events, change->loss.received);
		add_capped(&trace->summary.dropped_marks,
			   MIN(change->loss.marks, change->loss.events));
	} else if (!entry && (change->process || change->type != CHANGE_MARK)) {
		return; /* only a mark can come from outside the trace */
	} else if (change->type == CHANGE_OOM) {
		/* The kernel marks threads, so it can choose one process twice. */
		if (entry->process.oom_killed)
			return;
		entry->process.oom_killed = true;
		/* It may also choose one that has begun to exit. */
		if (!entry->space)
			event.at = entry->identity->last;
	}
	if (event.change.stack >= trace->stacks->len)
		event.change.stack = STACK_LOST;
	g_ptr_array_add(trace->events[change->type - FIRST_EVENT_TYPE],
			g_memdup2(&event, sizeof(event)));
}

static void add_sample(struct trace *trace, const struct change *change)
{
	const GQueue *space = id_table_get(trace->spaces, change->space);

	trace->summary.samples++;
	if (space && space->head)
		((struct process_entry *)space->head->data)->identity->samples++;
	catalog_note_allocation(trace, change->stack);
}

static void note_tie(struct trace *trace, uint64_t time)
{
	const GPtrArray *marks = trace_events(trace, CHANGE_MARK);
	struct trace_event *mark = marks->len ? marks->pdata[marks->len - 1] : NULL;

	if (mark && mark->at.time == time)
		mark->is_tied = true;
}

void tables_add(struct trace *trace, const struct change *change)
{
	struct trace_summary *summary = &trace->summary;

	note_tie(trace, change->time);
	trace->before = summary->last;
	summary->last = (struct instant){summary->last.position + 1, change->time};
	/* The process lived until now, however long ago the previous change was. */
	trace->before.time = change->time;
	switch (change->type) {
	case CHANGE_FILL:
	case CHANGE_DROP:
		if (change->flags & PAGES_AUDITED)
			add_capped(&summary->audit_corrected_bytes, change->end - change->start);
		break;
	case CHANGE_READY:
		if (!summary->start.position)
			summary->start = summary->last;
		break;
	case CHANGE_SPACE_START:
		if (change->birth.parent)
			g_hash_table_add(trace->forked_spaces, id_key(change->space));
		break;
	case CHANGE_MAP:
		if (change->region.flags & REGION_EXEC)
			note_program(trace, change);
		break;
	case CHANGE_SPACE_END:
		end_space(trace, change->space);
		break;
	case CHANGE_PROCESS_START ... CHANGE_PROCESS_EXIT:
		/* Also where the tables ignore the change: a cursor still gives it. */
		if (change->type != CHANGE_PROCESS_EXIT)
			catalog_command(trace, change->identity.command);
		change_process(trace, change);
		break;
	case CHANGE_TITLE:
		change_process(trace, change);
		break;
	case CHANGE_THREAD:
		name_thread(trace, change);
		break;
	case CHANGE_SAMPLING:
		summary->has_sampler = true;
		summary->sample_mean = MAX(summary->sample_mean, change->sampler.mean);
		break;
	case CHANGE_GAP:
		g_array_append_vals(trace->gaps,
				    &(struct trace_gap){change->time - change->gap.length,
							change->time,
							MIN(change->flags, GAP_RESTART)},
				    1);
		break;
	case CHANGE_FIGURE:
		summary->has_figures = true;
		break;
	case CHANGE_BLOCK:
		add_sample(trace, change);
		break;
	case FIRST_EVENT_TYPE ... CHANGE_LOSS:
		add_event(trace, change);
		break;
	default:
		break;
	}
}

void tables_settle(struct trace *trace)
{
	GHashTableIter spaces;
	void *space;

	for (guint i = 0; i < trace->unsettled->len; i++) {
		struct program_entry *program = trace->unsettled->pdata[i];

		services_assign(trace, program);
		program->is_unsettled = false;
	}
	g_ptr_array_set_size(trace->unsettled, 0);
	g_hash_table_iter_init(&spaces, trace->spaces);
	while (g_hash_table_iter_next(&spaces, NULL, &space))
		for (GList *link = ((GQueue *)space)->head; link; link = link->next)
			((struct process_entry *)link->data)->identity->last = trace->summary.last;
}

void trace_forget(struct trace *trace, GHashTable *kept)
{
	g_autoptr(GHashTable) parents = g_hash_table_new(NULL, NULL);
	struct process_entry **all = (struct process_entry **)trace->processes->pdata;
	guint count = 0;

	for (guint i = 0; i < trace->processes->len; i++)
		if (!all[i]->process.exited || g_hash_table_contains(kept, all[i]))
			g_hash_table_add(parents, (void *)all[i]->process.parent);
		else
			all[i]->process.parent = NULL;
	for (guint i = 0; i < trace->processes->len; i++) {
		struct process_entry *entry = all[i];

		if (!entry->process.exited || g_hash_table_contains(kept, entry) ||
		    g_hash_table_contains(parents, entry)) {
			all[i] = all[count];
			all[count++] = entry;
			continue;
		}
		g_hash_table_remove(trace->by_id, id_key(entry->process.id));
		if (id_table_get(trace->latest_by_pid, entry->process.pid) == entry)
			g_hash_table_remove(trace->latest_by_pid, id_key(entry->process.pid));
	}
	g_ptr_array_set_size(trace->processes, (gint)count);
	for (unsigned i = 0; i < EVENT_TYPES; i++)
		g_ptr_array_set_size(trace->events[i], 0);
	g_hash_table_remove_all(trace->thread_names);
}

const GPtrArray *trace_processes(const struct trace *trace)
{
	return trace->processes;
}

const struct trace_process *trace_process(const struct trace *trace, uint32_t id)
{
	return id_table_get(trace->by_id, id);
}

const GPtrArray *trace_events(const struct trace *trace, enum change_type type)
{
	return trace->events[type - FIRST_EVENT_TYPE];
}

const GArray *trace_gaps(const struct trace *trace)
{
	return trace->gaps;
}

const struct trace_gap *trace_last_gap(const struct trace *trace, uint64_t from, uint64_t to)
{
	for (guint i = trace->gaps->len; i--;) {
		const struct trace_gap *gap = &g_array_index(trace->gaps, struct trace_gap, i);

		if (gap->from < to && from < gap->to)
			return gap;
	}
	return NULL;
}

const char *trace_thread_name(const struct trace *trace, const struct trace_process *process,
			      uint32_t tid)
{
	const char *name = NULL;

	for (unsigned i = 0; process && !name && i < MAX_ANCESTORS_SEARCHED; i++) {
		name = id_table_get(trace->thread_names, thread_key(process->id, tid));
		process = process->parent;
	}
	return name;
}
