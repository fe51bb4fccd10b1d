#include "report/history/writers.h"

#include <sys/wait.h>

#include "query/metrics.h"
#include "report/encode/json.h"
#include "text/call_text.h"
#include "text/escape.h"
#include "text/region_mode.h"

struct json_printer {
	const struct trace *trace;
	const struct history_query *query;
	struct stack_texts *sites, *stacks; /* the latter is NULL unless they are wanted */
	struct json json;
};

static void write_call(struct json *json, const struct change *change)
{
	g_auto(GStrv) arguments = call_text_arguments(change);
	g_autofree char *result = call_text_result(change);
	const char *error = call_text_error(change);

	json_string(json, "call", call_text_name(change->call.name));
	json_begin_array(json, "arguments");
	for (char **argument = arguments; *argument; argument++)
		json_string(json, NULL, *argument);
	json_end_array(json);
	json_string(json, "result", error ? "-1" : result);
	json_string(json, "error", error);
}

static void write_pages(struct json *json, const struct history_entry *entry)
{
	const struct change *change = &entry->change;

	json_int(json, "bytes", ABS(entry->bytes));
	if (change->type != CHANGE_DROP)
		json_string(json, "kind", kind_names[change->kind]);
	json_bool(json, "huge", change->flags & PAGES_HUGE);
	json_bool(json, "audited", change->flags & (PAGES_AUDITED | PAGES_SETTLED));
	json_seconds(json, "last_time", entry->last_time);
}

static void write_exit(struct json *json, int32_t status)
{
	if (status == EXIT_UNKNOWN)
		return;
	if (WIFSIGNALED(status))
		json_string(json, "signal", signal_text(WTERMSIG(status)).text);
	else
		json_int(json, "status", WEXITSTATUS(status));
}

static void write_details(struct json *json, const struct trace *trace,
			  const struct history_entry *entry)
{
	const struct change *change = &entry->change;

	switch (change->type) {
	case CHANGE_CALL:
		write_call(json, change);
		break;
	case CHANGE_FILL:
	case CHANGE_DROP:
	case CHANGE_UNPLACED:
	case CHANGE_IN_SWAP:
		write_pages(json, entry);
		break;
	case CHANGE_MAP:
	case CHANGE_ALTER:
		json_string(json, "mode", region_mode(change->region.flags).text);
		break;
	case CHANGE_MOVE:
		json_address(json, "to", change->move.to);
		break;
	case CHANGE_PROCESS_START:
	case CHANGE_PROCESS_EXEC:
	case CHANGE_PROCESS_RENAME:
		json_string(json, "name", trace_string(trace, change->identity.comm));
		json_string(json, "command", trace_string(trace, change->identity.command));
		json_string(json, "cgroup", trace_string(trace, change->identity.cgroup));
		break;
	case CHANGE_PROCESS_EXIT:
		write_exit(json, change->exit.status);
		break;
	case CHANGE_THREAD:
		json_string(json, "name", trace_string(trace, change->thread.name));
		break;
	case CHANGE_MARK:
		json_string(json, "name", trace_string(trace, change->mark.name));
		break;
	case CHANGE_CRASH:
		json_string(json, "signal", signal_text(change->crash.signal).text);
		json_address(json, "address", change->crash.address);
		break;
	case CHANGE_LOSS:
		json_int(json, "lost_events", (int64_t)change->loss.events);
		json_int(json, "lost_stacks", (int64_t)change->loss.stacks);
		break;
	default:
		break;
	}
}

static void write_effects(struct json *json, const struct impact *impact)
{
	json_begin_array(json, "effects");
	for (unsigned effect = 0; effect < EFFECT_COUNT; effect++)
		if (impact->effects & 1U << effect)
			json_string(json, NULL, effect_names[effect]);
	json_end_array(json);
	if (impact->effects & 1U << EFFECT_MOVED) {
		json_address(json, "moved_from", impact->moved_from);
		json_address(json, "moved_to", impact->moved_to);
	}
}

static void render_site_name(GString *out, const GArray *frames)
{
	append_json_string(out, g_array_index(frames, struct frame, frames_call_site(frames)).name);
}

static void write_entry(void *context, const struct history_entry *entry)
{
	struct json_printer *printer = context;
	struct json *json = &printer->json;
	const struct change *change = &entry->change;

	json_begin_object(json, NULL);
	json_seconds(json, "time", change->time);
	json_string(json, "type", history_entry_type(change));
	if (entry->identity) {
		json_process(json, entry->identity->process);
		json_string(json, "comm", entry->identity->comm);
	}
	if (change->tid)
		json_int(json, "tid", change->tid);
	json_int(json, "rss_change_bytes", entry->impact.rss_change);
	if (change->start < change->end) {
		json_address(json, "start", change->start);
		json_address(json, "end", change->end);
	}
	if (entry->region)
		json_string(json, "region", entry->region);
	write_details(json, printer->trace, entry);
	if (printer->query->watches_address)
		write_effects(json, &entry->impact);
	if (change->stack != STACK_NONE)
		json_ready(json, "site", stack_text(printer->sites, change->stack));
	if (change->stack != STACK_NONE && printer->stacks)
		json_ready(json, "frames", stack_text(printer->stacks, change->stack));
	json_end_object(json);
}

bool history_write_json(struct trace *trace, const struct selection *selection,
			const struct history_query *query, bool stacks, FILE *out, GError **error)
{
	g_autoptr(StackTexts) sites = stack_texts_create(trace, render_site_name);
	g_autoptr(StackTexts) whole = stacks ? stack_texts_create(trace, render_json_frames) : NULL;
	struct json_printer printer = {trace, query, sites, whole, {.out = out}};
	struct left_out left_out;

	json_begin_document(&printer.json, trace);
	json_seconds(&printer.json, "from", query->from.time);
	json_seconds(&printer.json, "to", query->to.time);
	if (query->watches_address)
		json_address(&printer.json, "address", query->address);
	json_begin_array(&printer.json, "events");
	if (!history_visit(trace, selection, query, write_entry, &printer, &left_out, error))
		return false;
	json_end_array(&printer.json);
	if (history_is_filtered(query)) {
		json_begin_object(&printer.json, "left_out");
		json_int(&printer.json, "events", (int64_t)left_out.entries);
		json_int(&printer.json, "rss_change_bytes", left_out.impact.rss_change);
		json_end_object(&printer.json);
	}
	json_end_object(&printer.json);
	return true;
}
