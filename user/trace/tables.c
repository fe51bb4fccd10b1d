#include "trace/tables.h"

#include "containers/id_table.h"

#define FIRST_EVENT_TYPE CHANGE_MARK
#define EVENT_TYPES (CHANGE_LOSS - FIRST_EVENT_TYPE + 1)

struct process_entry {
	struct trace_process process;
	struct trace_identity *identity; /* its latest */
	GQueue *space;			 /* the processes in its space; NULL while it has none */
	GList link;
	char pid_text[24];
};

struct tables {
	const struct catalog *catalog;
	struct trace_summary *summary;
	struct instant before; /* just before the change being added */
	bool is_ready;
	GPtrArray *processes, *identities, *events[EVENT_TYPES];
	GHashTable *by_id, *latest_by_pid; /* to struct process_entry */
	GHashTable *spaces;		   /* to their GQueue, while they have processes */
	GHashTable *thread_names;
};

struct tables *tables_create(const struct catalog *catalog, struct trace_summary *summary)
{
	struct tables *tables = g_new0(struct tables, 1);

	tables->catalog = catalog;
	tables->summary = summary;
	tables->processes = g_ptr_array_new_with_free_func(g_free);
	tables->identities = g_ptr_array_new_with_free_func(g_free);
	for (unsigned i = 0; i < EVENT_TYPES; i++)
		tables->events[i] = g_ptr_array_new_with_free_func(g_free);
	tables->by_id = id_table_create(NULL);
	tables->latest_by_pid = id_table_create(NULL);
	tables->spaces = id_table_create(g_free);
	tables->thread_names = id_table_create(NULL);
	return tables;
}

void tables_destroy(struct tables *tables)
{
	if (!tables)
		return;
	g_ptr_array_unref(tables->processes);
	g_ptr_array_unref(tables->identities);
	for (unsigned i = 0; i < EVENT_TYPES; i++)
		g_ptr_array_unref(tables->events[i]);
	g_hash_table_destroy(tables->by_id);
	g_hash_table_destroy(tables->latest_by_pid);
	g_hash_table_destroy(tables->spaces);
	g_hash_table_destroy(tables->thread_names);
	g_free(tables);
}

static void leave_space(struct tables *tables, struct process_entry *entry)
{
	if (!entry->space)
		return;
	entry->identity->last = tables->before;
	g_queue_unlink(g_steal_pointer(&entry->space), &entry->link);
}

static void enter_space(struct tables *tables, struct process_entry *entry, uint32_t space)
{
	entry->space = id_table_get(tables->spaces, space);
	if (!entry->space) {
		entry->space = g_new0(GQueue, 1);
		g_hash_table_insert(tables->spaces, id_key(space), entry->space);
	}
	g_queue_push_tail_link(entry->space, &entry->link);
}

static void end_space(struct tables *tables, uint32_t id)
{
	GQueue *space = id_table_get(tables->spaces, id);

	while (space && space->head)
		leave_space(tables, space->head->data);
	g_hash_table_remove(tables->spaces, id_key(id));
}

static const char *string_or(const struct tables *tables, uint32_t id, const char *earlier)
{
	return id ? catalog_string(tables->catalog, id) : earlier;
}

static void add_identity(struct tables *tables, struct process_entry *entry,
			 const struct change *change)
{
	struct trace_identity *earlier = entry->identity;
	struct trace_identity identity = {
		.process = &entry->process,
		.index = tables->identities->len,
		.cause = change->type,
		.comm = catalog_string(tables->catalog, change->identity.comm),
		.command = string_or(tables, change->identity.command,
				     earlier ? earlier->command : ""),
		.cgroup =
			string_or(tables, change->identity.cgroup, earlier ? earlier->cgroup : ""),
		.first = tables->summary->last,
		.last = tables->summary->last,
	};

	entry->process.latest = entry->identity = g_memdup2(&identity, sizeof(identity));
	g_ptr_array_add(tables->identities, entry->identity);
	if (earlier)
		earlier->next = entry->identity;
	else
		entry->process.first = entry->identity;
}

static void start_process(struct tables *tables, const struct change *change)
{
	uint32_t pid = change->identity.pid;
	const struct process_entry *namesake = id_table_get(tables->latest_by_pid, pid);
	struct process_entry *entry = g_new0(struct process_entry, 1);

	entry->process = (struct trace_process){
		.id = change->process,
		.pid = pid,
		.ordinal = namesake ? namesake->process.ordinal + 1 : 1,
		.pid_text = entry->pid_text,
		.parent = tables_process(tables, change->identity.parent),
		.status = EXIT_UNKNOWN,
	};
	if (namesake)
		g_snprintf(entry->pid_text, sizeof(entry->pid_text), "%u#%u", pid,
			   entry->process.ordinal);
	else
		g_snprintf(entry->pid_text, sizeof(entry->pid_text), "%u", pid);
	entry->link.data = entry;
	g_ptr_array_add(tables->processes, entry);
	g_hash_table_insert(tables->by_id, id_key(change->process), entry);
	g_hash_table_insert(tables->latest_by_pid, id_key(pid), entry);
	add_identity(tables, entry, change);
	enter_space(tables, entry, change->space);
}

static void change_process(struct tables *tables, const struct change *change)
{
	struct process_entry *entry = id_table_get(tables->by_id, change->process);

	if (change->type == CHANGE_PROCESS_START && !entry && change->process)
		start_process(tables, change);
	if (!entry || entry->process.exited)
		return;
	if (change->type == CHANGE_PROCESS_EXEC) {
		leave_space(tables, entry);
		add_identity(tables, entry, change);
		enter_space(tables, entry, change->space);
	} else if (change->type == CHANGE_PROCESS_RENAME && entry->space) {
		entry->identity->last = tables->before;
		add_identity(tables, entry, change);
	} else if (change->type == CHANGE_PROCESS_EXIT) {
		leave_space(tables, entry);
		entry->process.exited = true;
		entry->process.status = change->exit.status;
	}
}

static uint64_t thread_key(uint32_t process, uint32_t tid)
{
	return (uint64_t)process << 32 | tid;
}

static void name_thread(struct tables *tables, const struct change *change)
{
	if (change->thread.name)
		g_hash_table_insert(tables->thread_names,
				    id_key(thread_key(change->process, change->tid)),
				    (void *)catalog_string(tables->catalog, change->thread.name));
}

/* Stops where JSON and printf() still show it as it is. */
static void add_capped(uint64_t *sum, uint64_t amount)
{
	*sum += MIN(amount, INT64_MAX - *sum);
}

static void add_event(struct tables *tables, const struct change *change)
{
	struct process_entry *entry = id_table_get(tables->by_id, change->process);
	struct trace_event event = {tables->summary->last, entry ? entry->identity : NULL, *change};

	if (change->type == CHANGE_LOSS) {
		add_capped(&tables->summary->lost_events, change->loss.events);
		add_capped(&tables->summary->lost_stacks, change->loss.stacks);
		add_capped(&tables->summary->received_events, change->loss.received);
		add_capped(&tables->summary->dropped_marks,
			   MIN(change->loss.marks, change->loss.events));
	} else if (!entry && (change->process || change->type != CHANGE_MARK)) {
		return; /* only a mark can come from outside the trace */
	} else if (change->type == CHANGE_OOM) {
		entry->process.oom_killed = true;
	}
	if (event.change.stack >= tables->catalog->stacks->len)
		event.change.stack = STACK_LOST;
	g_ptr_array_add(tables->events[change->type - FIRST_EVENT_TYPE],
			g_memdup2(&event, sizeof(event)));
}

void tables_add(struct tables *tables, const struct change *change)
{
	struct trace_summary *summary = tables->summary;

	tables->before = summary->last;
	summary->last = (struct instant){summary->last.position + 1, change->time};
	/* The process lived until now, however long ago the previous change was. */
	tables->before.time = change->time;
	switch (change->type) {
	case CHANGE_FILL:
	case CHANGE_DROP:
		if (change->flags & PAGES_AUDITED)
			add_capped(&summary->audit_corrected_bytes, change->end - change->start);
		break;
	case CHANGE_READY:
		if (!tables->is_ready)
			summary->start = summary->last;
		tables->is_ready = true;
		break;
	case CHANGE_SPACE_END:
		end_space(tables, change->space);
		break;
	case CHANGE_PROCESS_START ... CHANGE_PROCESS_EXIT:
		/* Also where the tables ignore the change: a cursor still gives it. */
		if (change->type != CHANGE_PROCESS_EXIT)
			catalog_command(tables->catalog, change->identity.command);
		change_process(tables, change);
		break;
	case CHANGE_THREAD:
		name_thread(tables, change);
		break;
	case FIRST_EVENT_TYPE ... CHANGE_LOSS:
		add_event(tables, change);
		break;
	default:
		break;
	}
}

void tables_settle(struct tables *tables)
{
	GHashTableIter spaces;
	void *space;

	g_hash_table_iter_init(&spaces, tables->spaces);
	while (g_hash_table_iter_next(&spaces, NULL, &space))
		for (GList *link = ((GQueue *)space)->head; link; link = link->next)
			((struct process_entry *)link->data)->identity->last =
				tables->summary->last;
}

const GPtrArray *tables_processes(const struct tables *tables)
{
	return tables->processes;
}

const struct trace_process *tables_process(const struct tables *tables, uint32_t id)
{
	return id_table_get(tables->by_id, id);
}

const GPtrArray *tables_events(const struct tables *tables, enum change_type type)
{
	return tables->events[type - FIRST_EVENT_TYPE];
}

const char *tables_thread_name(const struct tables *tables, uint32_t process, uint32_t tid)
{
	return id_table_get(tables->thread_names, thread_key(process, tid));
}
