#include "report/page/roster.h"

#include "report/page/stops.h"
#include "report/replay/peaks.h"
#include "report/text/escape.h"
#include "report/text/process_text.h"

#define MOST_LISTED 2000
#define MOST_EXECS_EACH 4
#define LONGEST_COMMAND 240

static struct listed_process *entry_at(const struct roster *roster, uint32_t index)
{
	return &g_array_index(roster->listed, struct listed_process, index);
}

uint32_t roster_index(const struct roster *roster, const struct trace_process *process)
{
	void *index;

	return g_hash_table_lookup_extended(roster->indexes, process, NULL, &index)
		       ? GPOINTER_TO_UINT(index)
		       : roster->listed->len;
}

static void index_entries(struct roster *roster)
{
	for (guint i = 0; i < roster->listed->len; i++)
		g_hash_table_insert(roster->indexes, (void *)entry_at(roster, i)->process,
				    GUINT_TO_POINTER(i));
}

static void list_if_selected(struct roster *roster, const struct selection *selection,
			     const struct trace_process *process)
{
	struct listed_process entry = {.process = process, .peak = -1};

	for (const struct trace_identity *at = process->first; at; at = at->next) {
		if (!selection_has(selection, at))
			continue;
		entry.first = entry.first ? entry.first : at;
		entry.last = at;
	}
	if (entry.first)
		g_array_append_val(roster->listed, entry);
}

static bool add_peaks(struct roster *roster, struct trace *trace, const struct selection *selection,
		      GError **error)
{
	g_autoptr(GHashTable) peaks = peaks_find(trace, selection, error);

	for (guint i = 0; peaks && i < roster->listed->len; i++) {
		struct listed_process *entry = entry_at(roster, i);
		const struct peak *peak = g_hash_table_lookup(peaks, entry->process);

		if (peak) {
			entry->peak = peak->bytes;
			entry->peak_at = peak->at;
		}
	}
	return peaks;
}

static int higher_peak_first(const void *one, const void *other)
{
	const struct listed_process *a = one, *b = other;

	return (a->peak < b->peak) - (a->peak > b->peak);
}

struct roster *roster_create(struct trace *trace, const struct selection *selection, GError **error)
{
	const GPtrArray *processes = trace_processes(trace);
	struct roster *roster = g_new(struct roster, 1);

	roster->listed = g_array_new(FALSE, FALSE, sizeof(struct listed_process));
	roster->indexes = g_hash_table_new(NULL, NULL);
	for (guint i = 0; i < processes->len; i++)
		list_if_selected(roster, selection, processes->pdata[i]);
	roster->selected_count = roster->listed->len;
	if (!add_peaks(roster, trace, selection, error)) {
		roster_destroy(roster);
		return NULL;
	}
	g_array_sort(roster->listed, higher_peak_first);
	g_array_set_size(roster->listed, MIN(roster->selected_count, MOST_LISTED));
	index_entries(roster);
	return roster;
}

void roster_destroy(struct roster *roster)
{
	if (!roster)
		return;
	g_array_unref(roster->listed);
	g_hash_table_unref(roster->indexes);
	g_free(roster);
}

static void write_process(struct json *json, const struct listed_process *entry,
			  const GArray *stops)
{
	const struct trace_process *process = entry->process;
	g_autoptr(GString) command = g_string_new(NULL);
	g_autofree char *comm = plain_text(entry->last->comm);
	g_autofree char *fate = fate_text(process);

	append_fitted(command, entry->last->command, LONGEST_COMMAND, FALSE);
	json_begin_object(json, NULL);
	json_string(json, "pid", process->pid_text);
	json_string(json, "parent", process->parent ? process->parent->pid_text : "");
	json_string(json, "comm", comm);
	json_string(json, "command", command->str);
	json_string(json, "fate", fate);
	json_int(json, "start", entry->first->first.time);
	json_int(json, "end", entry->last->last.time);
	json_int(json, "firstStop", stops_first_from(stops, entry->first->first));
	json_int(json, "lastStop", stops_first_from(stops, entry->last->last));
	json_int(json, "peak", MAX(entry->peak, 0));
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

void roster_write(const struct roster *roster, const struct selection *selection,
		  const GArray *stops, struct json *json)
{
	g_autoptr(GPtrArray) kills = selection_events(selection, CHANGE_OOM);

	json_begin_array(json, "processes");
	for (guint i = 0; i < roster->listed->len; i++)
		write_process(json, entry_at(roster, i), stops);
	json_end_array(json);
	json_begin_array(json, "events");
	for (guint i = 0; i < roster->listed->len; i++)
		write_life_events(json, entry_at(roster, i), i);
	for (guint i = 0; i < MIN(kills->len, MOST_LISTED); i++) {
		const struct trace_event *kill = kills->pdata[i];
		uint32_t index = roster_index(roster, kill->identity->process);

		if (index < roster->listed->len)
			write_event(json, "oom", kill->at.time, index);
	}
	json_end_array(json);
}
