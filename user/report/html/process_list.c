#include "report/html/process_list.h"

#include "containers/id_table.h"
#include "text/escape.h"
#include "text/process_text.h"

#define MOST_PROGRAMS 200
#define MOST_SERVICES 1000
#define MOST_KILLS 2000
#define MOST_EXECS_EACH 4
#define LONGEST_COMMAND 240

static struct listed_process *entry_at(const GArray *entries, uint32_t index)
{
	return &g_array_index(entries, struct listed_process, index);
}

uint32_t process_list_index(const struct process_list *list, const struct trace_process *process)
{
	return GPOINTER_TO_UINT(id_table_get(list->indexes, process->id));
}

uint32_t process_list_service(const struct process_list *list, const struct trace_service *service)
{
	return g_hash_table_contains(list->services, id_key(service->id)) ? service->id + 1 : 0;
}

static void add_services(struct process_list *list, const struct listed_process *entry)
{
	for (const struct trace_identity *at = entry->first; at != entry->last->next; at = at->next)
		if (g_hash_table_size(list->services) < MOST_SERVICES)
			g_hash_table_add(list->services, id_key(at->service->id));
}

static void add_if_selected(GArray *entries, const struct instants *instants,
			    const struct trace_process *process)
{
	const struct peak_pair *peaks = g_hash_table_lookup(instants->peaks.by_process, process);
	struct listed_process entry = {.process = process, .count = 1};

	for (const struct trace_identity *at = process->first; at; at = at->next) {
		if (!selection_has(instants->selection, at))
			continue;
		entry.first = entry.first ? entry.first : at;
		entry.last = at;
	}
	if (!entry.first)
		return;
	entry.peaks =
		peaks ? *peaks : (struct peak_pair){{0, entry.last->last}, {0, entry.last->last}};
	g_array_append_val(entries, entry);
}

static int higher_peak_first(const void *one, const void *other)
{
	int64_t a = ((const struct listed_process *)one)->peaks.resident.bytes;
	int64_t b = ((const struct listed_process *)other)->peaks.resident.bytes;

	return (a < b) - (a > b);
}

static uint64_t lifetime(const struct listed_process *entry)
{
	return entry->last->last.time - entry->first->first.time;
}

static int longer_life_first(const void *one, const void *other)
{
	return (lifetime(one) < lifetime(other)) - (lifetime(one) > lifetime(other));
}

/* `programs` leads from a name to its entry's index. The largest process must come first. */
static uint32_t add_to_program(struct process_list *list, GHashTable *programs,
			       struct listed_process member)
{
	const char *name = member.last->comm;
	struct listed_process *entry;
	void *index;

	if (!g_hash_table_contains(programs, name) && g_hash_table_size(programs) >= MOST_PROGRAMS)
		name = "[other programs]";
	if (!g_hash_table_lookup_extended(programs, name, NULL, &index)) {
		member.program = name;
		g_hash_table_insert(programs, (void *)name, GUINT_TO_POINTER(list->entries->len));
		return g_array_append_val(list->entries, member)->len - 1;
	}
	entry = entry_at(list->entries, GPOINTER_TO_UINT(index));
	entry->count++;
	if (member.first->first.position < entry->first->first.position)
		entry->first = member.first;
	if (member.last->last.position > entry->last->last.position)
		entry->last = member.last;
	return GPOINTER_TO_UINT(index);
}

/* Half of those that are listed by themselves are the largest, and half the longest-lived. */
static void fill_list(struct process_list *list, GArray *all, uint32_t most)
{
	g_autoptr(GHashTable) programs = g_hash_table_new(g_str_hash, g_str_equal);

	g_array_sort(all, higher_peak_first);
	if (all->len > most)
		qsort(entry_at(all, most / 2), all->len - most / 2, sizeof(struct listed_process),
		      longer_life_first);
	for (guint i = most; i < all->len; i++)
		entry_at(all, i)->program = "";
	g_array_sort(all, higher_peak_first);
	for (guint i = 0; i < all->len; i++) {
		const struct listed_process *entry = entry_at(all, i);
		uint32_t index = entry->program
					 ? add_to_program(list, programs, *entry)
					 : g_array_append_vals(list->entries, entry, 1)->len - 1;

		g_hash_table_insert(list->indexes, id_key(entry->process->id),
				    GUINT_TO_POINTER(index));
		add_services(list, entry);
	}
}

struct process_list *process_list_create(struct replay *replay, const struct instants *instants,
					 uint32_t most)
{
	const GPtrArray *processes = trace_processes(instants->trace);
	const GArray *ends = instants->ends.programs;
	g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct listed_process));
	struct process_list *list = replay_new(replay, struct process_list);

	for (guint i = 0; i < processes->len; i++)
		add_if_selected(all, instants, processes->pdata[i]);
	/* Once some are grouped, nobody expects to find a certain one. */
	if (all->len > most)
		most /= 4;
	*list = (struct process_list){replay_array(replay, sizeof(struct listed_process)), all->len,
				      all->len - MIN(all->len, most), replay_id_table(replay, NULL),
				      replay_id_table(replay, NULL)};
	fill_list(list, all, most);
	for (guint i = 0; i < ends->len; i++) {
		const struct program_end *end = &g_array_index(ends, struct program_end, i);

		entry_at(list->entries, process_list_index(list, end->identity->process))->end =
			end->at;
	}
	return list;
}

static void write_process(struct json *json, const struct listed_process *entry)
{
	const struct trace_process *process = entry->process;
	g_autoptr(GString) command = g_string_new(NULL);
	g_autofree char *comm = plain_text(entry->program ? entry->program : entry->last->comm);
	g_autofree char *fate = fate_text(process);

	if (entry->program)
		g_string_printf(command, "%u short-lived; the peak is that of PID %s", entry->count,
				process->pid_text);
	else
		append_fitted(command, entry->last->command, LONGEST_COMMAND, FALSE);
	json_begin_object(json, NULL);
	json_string(json, "pid", entry->program ? "" : process->pid_text);
	json_string(json, "parent",
		    process->parent && !entry->program ? process->parent->pid_text : "");
	json_int(json, "count", entry->count);
	json_string(json, "comm", comm);
	json_string(json, "command", command->str);
	json_string(json, "fate", entry->program ? "" : fate);
	json_int(json, "start", entry->first->first.time);
	json_int(json, "end", entry->last->last.time);
	json_int(json, "peak", entry->peaks.resident.bytes);
	json_end_object(json);
}

static void write_event(struct json *json, const char *type, uint64_t time, uint32_t process)
{
	json_begin_object(json, NULL);
	json_string(json, "type", type);
	json_int(json, "time", time);
	json_int(json, "process", process);
	json_end_object(json);
}

static void write_life_events(struct json *json, const struct listed_process *entry, uint32_t index)
{
	unsigned execs = 0;

	for (const struct trace_identity *at = entry->first; at != entry->last->next; at = at->next)
		if (at->cause == CHANGE_PROCESS_EXEC && execs++ < MOST_EXECS_EACH)
			write_event(json, "exec", at->first.time, index);
	if (entry->process->exited && !entry->last->next)
		write_event(json, "exit", entry->last->last.time, index);
}

void process_list_write(const struct process_list *list, const struct selection *selection,
			struct json *json)
{
	g_autoptr(GPtrArray) kills = selection_events(selection, CHANGE_OOM);

	json_begin_array(json, "processes");
	for (guint i = 0; i < list->entries->len; i++)
		write_process(json, process_list_at(list, i));
	json_end_array(json);
	json_begin_array(json, "events");
	for (guint i = 0; i < list->entries->len; i++)
		if (!process_list_at(list, i)->program)
			write_life_events(json, process_list_at(list, i), i);
	for (guint i = 0; i < MIN(kills->len, MOST_KILLS); i++) {
		const struct trace_event *kill = kills->pdata[i];

		write_event(json, "oom", kill->at.time,
			    process_list_index(list, kill->identity->process));
	}
	json_end_array(json);
}
